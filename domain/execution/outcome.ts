import type { SendingDefinition } from "../config/destinations.ts";
import type { ReviewChange } from "../review/change.ts";
import type { Observation } from "../review/commands/command.ts";
import { getClaimedDestination, getHead } from "../review/inputs.ts";
import type { OutcomeReason } from "../review/reason.ts";
import { type Attempt, hasTakenEffect, isUnsettled } from "../review/state.ts";
import { parseDurationMs } from "../values.ts";
import { findIncompleteAttempt } from "./hold.ts";
import { getNextPollTime } from "./job-timing.ts";
import { getAttemptSchedule } from "./schedule.ts";

const maxBackoffMs = 3_600_000;
/** Lower, because later actions for the same target wait for the resend. */
const maxResendBackoffMs = 300_000;
const maxBackoffExponent = 32;

/** Whether the destination or the claimant reported an effect. That is final, whatever follows it. */
export function isConfirmed(attempt: Attempt): boolean {
  return hasTakenEffect(attempt) && !attempt.settledBy;
}

/** Records `observation`, and changes the outcome only as far as it proves. */
export function recordObservation(
  change: ReviewChange,
  attempt: Attempt,
  { source, result, sendId, evidence, job, jobError }: Observation,
): undefined {
  const { operationId } = attempt;
  const hadOpenSends = attempt.openSends.length > 0;
  const content = change.state.erased ? undefined : change.storeContent(evidence);
  change.appendEvent({ type: "observed", operationId, sendId, source, result, content });
  const { lease } = getAttemptSchedule(change.schedule, attempt);
  const wasInFlight = sendId !== undefined && lease?.sendId === sendId;
  if (wasInFlight) change.updateSchedule(attempt, { lease: undefined });

  if (isConfirmed(attempt)) return;
  const reporter = source === "claimant" ? "claimant" : "destination";
  if (result === "applied") {
    const code = source === "lookup" ? "found-by-lookup" : source === "job" && "job-succeeded";
    const reason: OutcomeReason = code ? { code } : { code: "confirmed", reporter };
    recordOutcome(change, attempt, "succeeded", reason, content);
  } else if (result === "incomplete") {
    const reason: OutcomeReason =
      source === "job" ? { code: "job-failed" } : { code: "reported-incomplete", reporter };
    recordOutcome(change, attempt, "incomplete", reason, content);
  } else if (result === "accepted") {
    startJob(change, attempt, job ?? "", content);
  } else if (hadOpenSends && attempt.openSends.length === 0) {
    const reason: OutcomeReason =
      result === "fenced" ? { code: "fenced" } : { code: "refused", reporter };
    handleNoEffect(change, attempt, reason, content);
  } else if (wasInFlight) {
    const reason: OutcomeReason = jobError
      ? { code: "job-unusable", error: jobError }
      : { code: "inconclusive", reporter };
    markOutcomeUnknown(change, attempt, reason, content);
  }
}

/** Only the first acceptance counts: a deduplicated resend names the same job. */
function startJob(
  change: ReviewChange,
  attempt: Attempt,
  reference: string,
  content?: string,
): void {
  if (!isUnsettled(attempt) || getAttemptSchedule(change.schedule, attempt).job) return;
  const nextAt = getNextPollTime(attempt, change.inputs);
  change.updateSchedule(attempt, { job: { reference }, nextAt, needsOperator: undefined });
  if (attempt.status === "unknown")
    recordOutcome(change, attempt, "running", { code: "job-accepted" }, content);
}

/** Every send so far is proved to have had no effect: fails the attempt, or schedules a resend. */
function handleNoEffect(
  change: ReviewChange,
  attempt: Attempt,
  refusalReason: OutcomeReason,
  content?: string,
): void {
  if (attempt.status === "failed" && !attempt.settledBy) return;
  const { maxSends } = getClaimedDestination(attempt, change.inputs) as SendingDefinition;
  if (attempt.refused) {
    recordOutcome(change, attempt, "failed", refusalReason, content);
  } else if (attempt.sends >= maxSends || !isUnsettled(attempt)) {
    recordOutcome(
      change,
      attempt,
      "failed",
      { code: "unreachable", sendCount: attempt.sends },
      content,
    );
  } else {
    if (attempt.status !== "running")
      recordOutcome(change, attempt, "running", { code: "unsent" }, content);
    scheduleBackoff(change, attempt);
  }
}

/** A send ended or timed out without proof of its effect. */
export function markOutcomeUnknown(
  change: ReviewChange,
  attempt: Attempt,
  reason: OutcomeReason,
  content?: string,
): void {
  change.updateSchedule(attempt, { lease: undefined });
  // Once another send has been accepted, its job decides the outcome.
  if (!isUnsettled(attempt) || attempt.acceptedAt) return;
  if (attempt.status === "running") recordOutcome(change, attempt, "unknown", reason, content);
  if (!attempt.claimant) scheduleBackoff(change, attempt);
}

export function scheduleBackoff(change: ReviewChange, attempt: Attempt): void {
  const { backoff } = getClaimedDestination(attempt, change.inputs) as SendingDefinition;
  const { backoffCount = 0 } = getAttemptSchedule(change.schedule, attempt);
  const backoffMs = parseDurationMs(backoff);
  const limitMs = attempt.status === "running" ? maxResendBackoffMs : maxBackoffMs;
  const delayMs = Math.min(
    backoffMs * 2 ** backoffCount,
    Math.max(backoffMs, limitMs),
    maxBackoffMs,
  );
  change.updateSchedule(attempt, {
    nextAt: change.inputs.now + delayMs,
    backoffCount: Math.min(backoffCount + 1, maxBackoffExponent),
  });
}

export function recordOutcome(
  change: ReviewChange,
  attempt: Attempt,
  status: Attempt["status"],
  why: OutcomeReason,
  content?: string,
): void {
  const { operationId, holds = [], status: previousStatus } = attempt;
  const wasUnsettled = isUnsettled(attempt);
  const settledBy = why.code === "settled" ? why.principal : undefined;
  change.appendEvent({ type: "outcome-changed", operationId, status, why, settledBy, content });
  if (isUnsettled(attempt)) return;

  change.updateSchedule(attempt, { lease: undefined, nextAt: undefined, job: undefined });
  announceOutcome(change, attempt, previousStatus);
  if (wasUnsettled) for (const key of holds) change.holdChanges.push({ type: "release", key });
}

/** Notes on the action's hold an outcome that other reviews of the same action must be shown. */
function announceOutcome(
  change: ReviewChange,
  attempt: Attempt,
  previousStatus: Attempt["status"],
): void {
  const { operationId, claimedAt, status, holds: [key] = [] } = attempt;
  if (!key || !hasTakenEffect(attempt) || status === previousStatus) return;
  const review = change.state.id;
  const isIncomplete = status === "incomplete";
  const isUnexpected =
    isIncomplete ||
    previousStatus !== "running" ||
    findIncompleteAttempt(getHead(change.inputs, "hold", key), review);
  if (!isUnexpected) return;
  const success = { review, operationId, claimedAt, ...(isIncomplete && { isIncomplete }) };
  change.holdChanges.push({ type: "late-success", key, success });
}
