import type { Status } from "../api/review.ts";
import { findExecutionBlocker } from "../execution/blockers.ts";
import { getAttemptSchedule } from "../execution/schedule.ts";
import { type Difference, formatPointer } from "../pointers.ts";
import { getWindowEndTime } from "../policy/deadlines.ts";
import { evaluatePolicy, type OpenSeats } from "../policy/evaluation.ts";
import { findOverride } from "../policy/override.ts";
import { toWallTime } from "../review/clock.ts";
import { getContextChangesKey, type ReviewInputs } from "../review/inputs.ts";
import type { SummaryReason, WaitReason } from "../review/reason.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { findStaleness, listChangedContexts } from "../review/staleness.ts";
import { type Attempt, isOpen, type ReviewState } from "../review/state.ts";
import { formatIsoTime } from "../values.ts";
import { findQueueWait } from "./queue-wait.ts";

/** A review's status in IDs and codes, with no payload or facts, so Temporal's history may hold it. */
export interface ReviewSummary {
  status: Status;
  reason: SummaryReason & { override?: { principal: string } };
  missing: OpenSeats[];
  claimable?: boolean;
  needsOperator?: boolean;
}

type SummaryDetails = Omit<ReviewSummary, "status" | "missing">;

export function getReviewSummary(snapshot: ReviewSnapshot, inputs: ReviewInputs): ReviewSummary {
  const summary = summarizeReview(snapshot, inputs);
  const principal = findOverride(snapshot.state.round)?.principal;
  return principal
    ? { ...summary, reason: { ...summary.reason, override: { principal } } }
    : summary;
}

function summarizeReview(snapshot: ReviewSnapshot, inputs: ReviewInputs): ReviewSummary {
  const { state } = snapshot;
  const { status, attempt, round } = state;
  if (attempt) return { status, missing: [], ...summarizeAttempt(snapshot, attempt, inputs) };
  if (!isOpen(state)) return { status, missing: [], reason: summarizeClosedReview(state) };

  const staleness = findStaleness(state, inputs);
  if (staleness?.blockedUntil)
    return {
      status: "stale",
      missing: [],
      reason: { code: "summary-unstable", fields: listChangedFields(state, inputs) },
    };
  if (staleness) {
    const { reason: cause, isBlocked = false } = staleness;
    return { status: "stale", missing: [], reason: { code: "summary-stale", cause, isBlocked } };
  }
  if (status === "approved")
    return { status, missing: [], ...summarizeApprovedReview(snapshot, inputs) };
  const { missing, needsFreshApproval } = evaluatePolicy(round);
  const reason: SummaryReason = needsFreshApproval
    ? { code: "summary-fresh-approval", author: round.author }
    : { code: "summary-pending", missing };
  return { status, missing, reason };
}

/** The first changed field of each context. Pointers are shortened, since the source wrote them. */
function listChangedFields(
  { round }: ReviewState,
  inputs: ReviewInputs,
): { key: string; pointer: string }[] {
  const changedKeys = listChangedContexts(round, inputs);
  return round.contexts
    .filter(({ key }) => changedKeys.includes(key))
    .map((dependency) => {
      const { key, fields = [""] } = dependency;
      const differences = inputs.contextChanges.get(getContextChangesKey(dependency));
      const pointer = differences
        .flatMap((difference) => listChangedPointers(difference))
        .find((changed) => fields.some((field) => `${changed}/`.startsWith(`${field}/`)));
      return { key, pointer: (pointer ?? fields[0] ?? "").slice(0, 100) };
    });
}

function listChangedPointers(difference: Difference, parent = ""): string[] {
  if (typeof difference === "boolean") return difference ? [parent] : [];
  return Object.entries(difference).flatMap(([key, child]) =>
    listChangedPointers(child, parent + formatPointer([key])),
  );
}

function summarizeApprovedReview(snapshot: ReviewSnapshot, inputs: ReviewInputs): SummaryDetails {
  const { state } = snapshot;
  const blocker = findExecutionBlocker(state, inputs);
  const queueWait = findQueueWait(snapshot, inputs);
  const claimable = !blocker && !queueWait && state.round.destination.type === "caller";
  let waitingFor: WaitReason = queueWait ?? { code: "awaits-worker" };
  if (claimable) waitingFor = { code: "awaits-claim", principal: state.via ?? state.proposer };
  if (blocker)
    waitingFor = blocker.waitingFor
      ? blocker.waitingFor
      : { code: "awaits-permission", cause: blocker.reason };
  return { claimable, reason: { code: "summary-approved", waitingFor } };
}

function summarizeClosedReview({ status, round, updatedAt, replyTo }: ReviewState): SummaryReason {
  const isFinal = replyTo !== undefined;
  if (status === "withdrawn") return { code: "summary-withdrawn" };
  if (status === "rejected" || status === "answered") {
    const by = round.decisions
      .filter(({ verdict }) => verdict === (status === "rejected" ? "reject" : "answer"))
      .map(({ principal, role }) => ({ principal, role }));
    return { code: `summary-${status}`, by, isFinal };
  }
  const hasWindowEnded = Date.parse(updatedAt) >= getWindowEndTime(round);
  return {
    code: "summary-expired",
    isFinal,
    decideWithin: hasWindowEnded ? undefined : round.policy.decideWithin,
  };
}

function summarizeAttempt(
  snapshot: ReviewSnapshot,
  attempt: Attempt,
  inputs: ReviewInputs,
): SummaryDetails {
  const { status, why: cause, round, claimant } = attempt;
  if (status === "failed") return { reason: { code: "summary-failed", cause } };
  if (status === "succeeded" || status === "incomplete") {
    const earlierRound = round === snapshot.state.round.round ? undefined : round;
    return { reason: { code: `summary-${status}`, cause, earlierRound } };
  }
  const {
    lease,
    nextAt,
    needsOperator: isOverdue = false,
  } = getAttemptSchedule(snapshot.schedule, attempt);
  const needsOperator =
    status === "unknown" && !lease && (Boolean(claimant) || nextAt === undefined || isOverdue);
  const waitingFor = getAttemptWaitReason(snapshot, attempt, inputs);
  if (status === "running") return { reason: { code: "summary-running", waitingFor } };
  return { needsOperator, reason: { code: "summary-unknown", cause, waitingFor } };
}

function getAttemptWaitReason(
  { state, schedule }: ReviewSnapshot,
  attempt: Attempt,
  inputs: ReviewInputs,
): WaitReason {
  const { status, claimant: principal } = attempt;
  const { lease, nextAt, job, needsOperator } = getAttemptSchedule(schedule, attempt);
  if (lease) return principal ? { code: "awaits-report", principal } : { code: "awaits-response" };
  if (job && status === "running") return { code: "awaits-job", error: job.error };
  if (status === "running") {
    const isInBackoff = nextAt !== undefined && nextAt > inputs.now;
    const until = isInBackoff ? formatIsoTime(toWallTime(nextAt, inputs)) : undefined;
    return (
      findExecutionBlocker(state, inputs)?.waitingFor ??
      findQueueWait({ state, schedule }, inputs) ?? { code: "awaits-connection", until }
    );
  }
  if (principal) return { code: "awaits-report-or-operator", principal };
  if (nextAt === undefined) return { code: "awaits-operator" };
  return { code: needsOperator ? "awaits-operator-or-reconciliation" : "awaits-reconciliation" };
}
