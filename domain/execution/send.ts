import type { ReviewChange } from "../review/change.ts";
import type { CommandResult, Observation, SendPlan } from "../review/commands/command.ts";
import { findSendPull } from "../review/commands/round.ts";
import { getDraft } from "../review/inputs.ts";
import { type Attempt, requireAttempt } from "../review/state.ts";
import { parseTarget } from "../target-pattern.ts";
import { addDuration, parseDurationMs } from "../values.ts";
import { claimApproval, recordSendStart } from "./claim.ts";
import { getCorrectedDestination } from "./corrected-destination.ts";
import { getLeaseDurationMs, getNextStep, mayResend, mayStillDeduplicate } from "./next-step.ts";
import { markOutcomeUnknown, recordObservation, scheduleBackoff } from "./outcome.ts";
import { getAttemptSchedule } from "./schedule.ts";

/** Claims the approval if needed, and records the start of a send. Only a `sendPlan` permits it. */
export function startSend(change: ReviewChange, sendId: string): CommandResult {
  const { state, inputs } = change;
  if (!change.schedule.ticket || getNextStep(change, inputs).step !== "publish") return {};
  const pull = findSendPull(state.round, inputs);
  if (pull) return pull;
  const attempt = state.attempt ?? claimApproval(change);
  recordSendStart(change, attempt, sendId);
  const sendPlan = buildSendPlan(change, attempt);
  const endsAt = inputs.now + getLeaseDurationMs(sendPlan.destination);
  change.updateSchedule(attempt, {
    lease: { sendId, endsAt },
    isReconciled: false,
    needsOperator: undefined,
  });
  return { sendPlan };
}

/** Ends the backoff before a resend. */
export function skipBackoff(change: ReviewChange): void {
  const { attempt } = change.state;
  if (attempt && getAttemptSchedule(change.schedule, attempt).nextAt)
    change.updateSchedule(attempt, { nextAt: change.inputs.now });
}

/** An attempt that was between two sends in the backup may have been sent since. */
export function markUnknownAfterRestore(change: ReviewChange): void {
  const { attempt } = change.state;
  if (attempt?.status !== "running" || attempt.openSends.length > 0) return;
  change.updateSchedule(attempt, { isReconciled: false });
  markOutcomeUnknown(change, attempt, { code: "ledger-restored" });
}

export function startReconciliation(change: ReviewChange): CommandResult {
  if (getNextStep(change, change.inputs).step !== "reconcile") return {};
  return { sendPlan: buildSendPlan(change, requireAttempt(change.state)) };
}

/** `observations` is empty if the destination has no lookup. */
export function finishReconciliation(
  change: ReviewChange,
  operationId: string,
  observations: Observation[],
): undefined {
  const attempt = requireAttempt(change.state, operationId);
  for (const observation of observations) {
    const { source, result } = observation;
    const { lastResults } = getAttemptSchedule(change.schedule, attempt);
    if (lastResults?.[source] === result) continue;
    change.updateSchedule(attempt, { lastResults: { ...lastResults, [source]: result } });
    recordObservation(change, attempt, observation);
  }
  if (attempt.status !== "unknown" || getAttemptSchedule(change.schedule, attempt).lease) return;
  const needsOperator = isReconciliationExhausted(change, attempt, observations);
  change.updateSchedule(attempt, {
    isReconciled: true,
    reconciledAt: change.inputs.now,
    nextAt: undefined,
    needsOperator,
  });
  if (observations.length > 0 || mayStillDeduplicate(attempt, change.inputs))
    scheduleBackoff(change, attempt);
}

/** Whether lookups have been inconclusive for an hour, or `absent` after `fenceAfter` with no fence. */
function isReconciliationExhausted(
  { state, schedule, inputs }: ReviewChange,
  attempt: Attempt,
  observations: Observation[],
): boolean {
  if (mayResend(state, attempt, inputs)) return false;
  const { lastSendAt = attempt.claimedAt } = attempt;
  // The reconciliation started no earlier than `nextAt`, so a fence would have followed by then.
  const { nextAt = inputs.now } = getAttemptSchedule(schedule, attempt);
  const destination = getCorrectedDestination(attempt, inputs);
  const isUnfenced = observations.at(-1)?.result === "absent" && "fenceAfter" in destination;
  return nextAt >= addDuration(lastSendAt, isUnfenced ? destination.fenceAfter : "1h");
}

export function buildSendPlan({ state, inputs }: ReviewChange, attempt: Attempt): SendPlan {
  const { operation, target, payload } = getDraft(state.round, inputs).action;
  const { targetPattern } = state.round;
  const { operationId, claimedAt, lastSendAt = claimedAt } = attempt;
  const destination = getCorrectedDestination(attempt, inputs);
  const fenceAfter = "fenceAfter" in destination ? destination.fenceAfter : undefined;
  return {
    destination,
    operation: {
      operationId,
      reviewId: state.id,
      action: { operation, target, payload },
      ...(targetPattern && { targetParts: parseTarget(targetPattern, target) }),
      claimedAt,
    },
    endsAt: inputs.wallTime + parseDurationMs(destination.timeout),
    mayFence:
      inputs.now >= addDuration(lastSendAt, fenceAfter) && !mayResend(state, attempt, inputs),
  };
}
