import type { OperatorTask } from "../api/work-list.ts";
import { placeholderPattern } from "../config/connections.ts";
import type { DestinationDefinition } from "../config/destinations.ts";
import { maskUrlTokens } from "../config/url-secrets.ts";
import { supportsReconciliation } from "../execution/corrected-destination.ts";
import type { OperatorNeed } from "../execution/operator-need.ts";
import { getAttemptSchedule } from "../execution/schedule.ts";
import { toWallTime } from "../review/clock.ts";
import type { ObservationResult, ObservationSource } from "../review/events.ts";
import { getClaimedDestination, type ReviewInputs } from "../review/inputs.ts";
import type { Reason } from "../review/reason.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import type { Attempt, ReviewState } from "../review/state.ts";
import { parseTarget } from "../target-pattern.ts";
import { formatIsoTime, type Json } from "../values.ts";
import { summarizeEvidence } from "./evidence.ts";

export interface RecordedObservation {
  at: string;
  source: ObservationSource;
  result: ObservationResult;
  evidence?: Json;
}

/** The latest result of a send, and the latest of a call that asked about it. */
export interface LatestObservations {
  send?: RecordedObservation;
  lookup?: RecordedObservation;
}

const adviceByKind = {
  unknown:
    "Find out whether it took effect, then settle it. Until then, the same action cannot run again.",
  failed:
    "Nothing took effect. Fix the cause, then retry it or have it approved again; or withdraw it.",
  unsent: "Nothing has taken effect. It is sent by itself once the destination accepts requests.",
};

export function buildOperatorTask(
  { state, schedule }: ReviewSnapshot,
  need: OperatorNeed,
  { send, lookup }: LatestObservations,
  inputs: ReviewInputs,
): OperatorTask {
  const { kind } = need;
  const { attempt, round } = state;
  const destination = attempt?.destination ?? round.destination.name;
  const advice = need.kind === "blocked" ? getBlockedAdvice(need.cause) : adviceByKind[need.kind];
  if (!attempt?.lastSendAt) return { kind, destination, advice };
  const lastSend = { at: attempt.lastSendAt, evidence: summarizeEvidence(send?.evidence) };
  if (kind !== "unknown") return { kind, destination, advice, lastSend };

  const { nextAt, reconciledAt, job } = getAttemptSchedule(schedule, attempt);
  const toTime = (time: number): string => formatIsoTime(toWallTime(time, inputs));
  const definition = getClaimedDestination(attempt, inputs);
  return {
    kind,
    destination,
    advice,
    lastSend,
    ...describeSearch(definition, attempt, state),
    ...(job && { lookFor: `The job ${job.reference}, of operation ${attempt.operationId}` }),
    lastLookup: lookup && {
      at: reconciledAt ? toTime(reconciledAt) : lookup.at,
      finding: describeFinding(lookup),
    },
    nextLookupAt:
      nextAt !== undefined && supportsReconciliation(attempt, inputs) ? toTime(nextAt) : undefined,
    settlementWarning: getSettlementWarning(attempt, send),
  };
}

function describeSearch(
  definition: DestinationDefinition,
  { operationId, claimant }: Attempt,
  { id: reviewId, heading, round }: ReviewState,
): Pick<OperatorTask, "lookAt" | "lookFor"> {
  const target = heading?.target ?? "";
  switch (definition.type) {
    case "http": {
      const values: Record<string, string> = {
        ...parseTarget(round.targetPattern, target),
        target,
        operationId,
        reviewId,
      };
      const url = maskUrlTokens(definition.url.replace(/\?.*/, "")).replace(
        placeholderPattern,
        (_, name: string) => encodeURIComponent(values[name] ?? ""),
      );
      return {
        lookAt: `The service behind ${definition.method} ${url}`,
        lookFor: `A request with the header Idempotency-Key: ${operationId}, or its effect`,
      };
    }
    case "smtp":
      return {
        lookAt: `The log of the mail server ${definition.host}`,
        lookFor: `A Message-ID that starts with <${operationId}@`,
      };
    case "postgres":
      return {
        lookAt: `The table ${definition.table} in ${definition.url.replace(/\?.*/, "")}`,
        lookFor: `A row whose operation_id is ${operationId} and whose state is applied`,
      };
    case "module":
      return {
        lookAt: `The service that ${definition.path} calls`,
        lookFor: `The operation ID ${operationId}, or its effect`,
      };
    case "caller":
      return {
        lookAt: `The logs of ${claimant}, which ran it, and the system that it acts on`,
        lookFor: `The operation ID ${operationId}, or its effect`,
      };
  }
}

function describeFinding({ result, evidence }: RecordedObservation): string {
  if (result === "absent") return "Not found, but it may still arrive";
  const summary = summarizeEvidence(evidence);
  return summary ? `Inconclusive (${summary})` : "Inconclusive";
}

function getSettlementWarning(attempt: Attempt, send: RecordedObservation | undefined): string {
  const { status } = Object(send?.evidence);
  const isAccepted = attempt.acceptedAt || (status >= 200 && status < 300);
  const risk = isAccepted
    ? "The destination accepted this request, and may still carry it out. Cancel it there first."
    : "The action may still be under way.";
  return `${risk} If it takes effect later, correct the outcome on the review's page.`;
}

function getBlockedAdvice(cause: Reason): string {
  switch (cause.code) {
    case "context-deleted":
    case "context-missing":
    case "awaits-version":
      return `Write the current facts of ${cause.key}, or withdraw the review.`;
    case "awaits-source":
      return `Fix the source of ${cause.key}. The review then goes on by itself.`;
    case "awaits-precondition":
      return `Correct the facts of ${cause.key}, their source or the expression. With new facts, the review goes on by itself.`;
    case "proposer-forbidden":
    case "relay-forbidden":
    case "reopening-forbidden":
      return "Grant the permission again, or withdraw the review.";
    case "seats-unfillable":
      return `Nobody who is assigned as ${cause.roles.join(" or ")} can decide. Correct the facts or the principals that name them, or withdraw the review.`;
    case "duplicate-succeeded":
    case "duplicate-incomplete":
    case "record-full":
      return "Withdraw the review. If the action is still needed, it must be proposed again.";
    default:
      return "Correct the configuration or the facts, or withdraw the review.";
  }
}
