import { isDeepStrictEqual } from "node:util";
import type { Review } from "../../domain/api/review.ts";
import type { ReviewEvent } from "../../domain/review/events.ts";
import type { Effect } from "./destination-server.ts";
import type { ClientLog } from "./scenarios.ts";

/** One review as observed by its clients, the ledger and the destination. */
export interface Evidence {
  clientLog: ClientLog;
  review?: Pick<Review, "status" | "execution" | "updatedAt">;
  events: ReviewEvent[];
  effects: Effect[];
}

/** Whether nothing more should happen unless a person acts. */
export function isQuiescent(
  { destination, expectedStatus, scenario }: ClientLog,
  { status, execution }: NonNullable<Evidence["review"]>,
  hasApplied: boolean,
) {
  if (execution.status === "none") return status !== "stale" && status !== "approved";
  if (execution.status !== "unknown") return execution.status !== "running";
  // Nothing is resent under an approval that is no longer valid.
  if (destination === "deduplicating") return expectedStatus === "either";
  // A job cannot be polled if the response that named it was lost.
  if (destination === "job") return !execution.acceptedAt;
  // The check of call results says whether a call may be unknown.
  if (scenario.startsWith("call")) return true;
  return destination === "plain" || (destination === "lookup" && !hasApplied);
}

const checks = {
  "duplicate effects": ({ effects }: Evidence) =>
    effects.length > 1 && `it took effect ${effects.length} times`,

  "unapproved effects"({ clientLog: { approved }, events, effects }: Evidence) {
    for (const { payload, at, operationId } of effects) {
      if (!approved) return `operation ${operationId} ran without an approval`;
      if (!isDeepStrictEqual(payload, approved.payload))
        return `operation ${operationId} sent a payload other than the approved one`;
      if (at < approved.at)
        return `the effect at ${at} precedes the earliest allowed time ${approved.at}`;
      if (!events.some((event) => event.type === "claimed" && event.operationId === operationId))
        return `the record has no claimed event for operation ${operationId}`;
    }
  },

  "effects out of order"({ clientLog, events, effects }: Evidence, allEvidence: Evidence[]) {
    const { destination, sharedTarget, approvalNumber } = clientLog;
    const wasUnknown = events.some(
      (event) => event.type === "outcome-changed" && event.status === "unknown",
    );
    // Later actions pass an unknown outcome, unless it will be resent.
    if (!approvalNumber || !effects[0] || (wasUnknown && destination !== "deduplicating")) return;
    const endsAt = effects[0].job?.endsAt ?? effects[0].at;
    const overtaker = allEvidence.find(
      (other) =>
        other.clientLog.sharedTarget === sharedTarget &&
        other.clientLog.approvalNumber! > approvalNumber &&
        other.effects.some(({ at }) => at < endsAt),
    );
    return overtaker && `${overtaker.clientLog.id} was approved later, and took effect earlier`;
  },

  "lost acknowledged decisions"({ clientLog, events }: Evidence) {
    for (const { id, counted } of clientLog.decisions) {
      const matchingEvents = events.filter((event) => event.type === "decided" && event.id === id);
      if (matchingEvents.length !== 1)
        return `${id} is in the record ${matchingEvents.length} times`;
      if ("notCounted" in matchingEvents[0]! === counted)
        return `the record and the response disagree on whether decision ${id} counted`;
    }
  },

  "wrong outcomes"({ clientLog, review, events, effects }: Evidence) {
    if (clientLog.unexpectedError || !review)
      return clientLog.unexpectedError ?? "the ledger has no such review";
    const { status, execution } = review;
    const hasApplied = effects.length > 0;
    const wasReportedFailed = events.some(
      (event) => event.type === "outcome-changed" && event.status === "failed",
    );
    if (hasApplied && (wasReportedFailed || ["none", "failed"].includes(execution.status)))
      return "the destination applied it, but the ledger reported execution failed or none";
    if (execution.status === "succeeded" || execution.status === "incomplete") {
      if (!hasApplied) return `execution is ${execution.status}, but the destination has no effect`;
      const { endsAt = -Infinity, status: jobStatus = "succeeded" } = effects[0]!.job ?? {};
      if ((execution.status === "succeeded") !== (jobStatus === "succeeded"))
        return `execution is ${execution.status}, but at the destination it ${jobStatus}`;
      if (Date.parse(review.updatedAt) < endsAt)
        return `execution was ${execution.status} before its job ended`;
    }
    const acceptedIndex = events.findIndex(
      (event) => event.type === "observed" && event.result === "accepted",
    );
    const isUnknownOutcome = (event: ReviewEvent) =>
      event.type === "outcome-changed" && event.status === "unknown";
    if (acceptedIndex >= 0 && events.slice(acceptedIndex).some(isUnknownOutcome))
      return "execution became unknown while its job was within the deadline";
    if (
      clientLog.expectedStatus !== "either" &&
      status !== "stale" &&
      status !== clientLog.expectedStatus
    )
      return `status is ${status}; expected ${clientLog.expectedStatus}`;
  },

  "wrong call results"({ clientLog: { callStatuses = [], scenario }, review, effects }: Evidence) {
    const countStatus = (expected: string) =>
      callStatuses.filter((status) => status === expected).length;
    const reportedCount = scenario === "call that is never reported" ? 0 : effects.length;
    if (callStatuses.length === 0) return;
    if (countStatus("succeeded") !== reportedCount)
      return `the calls were told ${callStatuses}, and they had ${reportedCount} effects`;
    if (reportedCount > 0 && review?.execution.status !== "succeeded")
      return `a call succeeded, but execution is ${review?.execution.status}`;
    if (reportedCount === 0 && countStatus("unknown") < callStatuses.length)
      return `the calls were told ${callStatuses}; expected unknown, since none of them ran`;
  },

  "stuck reviews": ({ clientLog, review, effects }: Evidence) =>
    review &&
    !isQuiescent(clientLog, review, effects.length > 0) &&
    `stuck in status ${review.status}, execution ${review.execution.status}`,
};

export type Findings = Record<keyof typeof checks, string[]>;

export function checkInvariants(allEvidence: Evidence[]) {
  const findings = Object.entries(checks).map(([name, findViolation]) => [
    name,
    allEvidence.flatMap((evidence) => {
      const { id, scenario, destination } = evidence.clientLog;
      const violation = findViolation(evidence, allEvidence);
      return violation ? [`${id} (${scenario}, ${destination}): ${violation}`] : [];
    }),
  ]);
  return Object.fromEntries(findings) as Findings;
}
