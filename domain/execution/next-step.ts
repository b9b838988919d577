import type { SendingDefinition } from "../config/destinations.ts";
import {
  getDecisionDeadline,
  getEscalationTime,
  getLapseTime,
  getWindowEndTime,
} from "../policy/deadlines.ts";
import { evaluatePolicy } from "../policy/evaluation.ts";
import { toWallTime } from "../review/clock.ts";
import { getClaimedDestination, type ReviewInputs } from "../review/inputs.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { findStaleness } from "../review/staleness.ts";
import { type Attempt, isLive, isOpen, type ReviewState } from "../review/state.ts";
import { addDuration, parseDurationMs } from "../values.ts";
import { findExecutionBlocker } from "./blockers.ts";
import { type ExecutionSchedule, getAttemptSchedule } from "./schedule.ts";

/** What the review's workflow must do next. `limit` is the activity's timeout in milliseconds. */
export type Step =
  | { step: "publish" | "poll" | "reconcile"; limit: number }
  | { step: "reopen" | "reply" | "done" }
  | { step: "wait"; until?: { at: number; reason: string } };

/** Time for the transactions before and after a send. */
const commitMarginMs = 2000;
const maxReplyBackoffMs = 3_600_000;

/** Long enough for a send and the lookup that follows a refusal. */
export function getLeaseDurationMs({ timeout }: SendingDefinition): number {
  return 2 * parseDurationMs(timeout) + commitMarginMs;
}

/** Whether a send that starts now would end within the destination's `deduplicatesFor`. */
export function mayStillDeduplicate(attempt: Attempt, inputs: ReviewInputs): boolean {
  const destination = getClaimedDestination(attempt, inputs);
  if (!("deduplicatesFor" in destination) || !destination.deduplicatesFor) return false;
  const sendEndsAt = inputs.now + parseDurationMs(destination.timeout);
  return sendEndsAt < addDuration(attempt.claimedAt, destination.deduplicatesFor);
}

/** Whether an attempt with an unknown outcome may be sent again once it has been reconciled. */
export function mayResend(state: ReviewState, attempt: Attempt, inputs: ReviewInputs): boolean {
  return mayStillDeduplicate(attempt, inputs) && !findExecutionBlocker(state, inputs);
}

/** Identifies the result to signal to the `replyTo` workflow. Undefined while there is none. */
export function getResultKey(
  { state, schedule }: ReviewSnapshot,
  inputs: ReviewInputs,
): string | undefined {
  const { status, attempt, round } = state;
  const hasResult = isOpen(state)
    ? round.destination.type === "caller" &&
      !schedule.ticket?.waitsOn &&
      !findExecutionBlocker(state, inputs)
    : attempt?.status !== "running";
  return hasResult
    ? [round.round, round.attempts, status, attempt?.status, state.updatedAt].join("/")
    : undefined;
}

export function getNextReplyRetry(
  { replyRetry }: ExecutionSchedule,
  now: number,
): ExecutionSchedule["replyRetry"] {
  const { failureCount = 0 } = replyRetry ?? {};
  const backoffMs = Math.min(1000 * 2 ** failureCount, maxReplyBackoffMs);
  return { nextAt: now + backoffMs, failureCount: failureCount + 1 };
}

/** A reply runs only when no other step is due, so one that keeps failing holds up none. */
export function getNextStep(snapshot: ReviewSnapshot, inputs: ReviewInputs): Step {
  const { state, schedule } = snapshot;
  const next = getReviewStep(snapshot, inputs);
  if (next.step !== "wait" && next.step !== "done") return next;
  const resultKey = state.replyTo && getResultKey(snapshot, inputs);
  if (!resultKey || resultKey === schedule.signaledResultKey) return next;
  const { nextAt = -Infinity } = schedule.replyRetry ?? {};
  if (inputs.now >= nextAt) return { step: "reply" };
  const at = toWallTime(nextAt, inputs);
  return next.step === "wait" && next.until && next.until.at <= at
    ? next
    : { step: "wait", until: { at, reason: "the workflow in replyTo is signaled again" } };
}

function getReviewStep(snapshot: ReviewSnapshot, inputs: ReviewInputs): Step {
  const { state } = snapshot;
  if (!isLive(state)) return { step: "done" };
  return state.attempt
    ? getAttemptStep(snapshot, state.attempt, inputs)
    : getRoundStep(snapshot, inputs);
}

function getRoundStep({ state, schedule }: ReviewSnapshot, inputs: ReviewInputs): Step {
  const { round } = state;
  const staleness = findStaleness(state, inputs);
  if (staleness && !staleness.isBlocked) return { step: "reopen" };
  const lapseTime = getFirstLapseTime(state);
  if (state.status === "pending") {
    return createWaitStep(inputs, {
      "the round expires": getDecisionDeadline(round),
      "an approval lapses": lapseTime,
      "it escalates": getEscalationTime(round, evaluatePolicy(round)),
    });
  }
  const destination = inputs.configuration.destinations[round.destination.name];
  const maySend = !schedule.ticket?.waitsOn && !findExecutionBlocker(state, inputs);
  if (destination && destination.type !== "caller" && maySend)
    return { step: "publish", limit: getLeaseDurationMs(destination) };
  const startDelayMs = round.notBefore ? Date.parse(round.notBefore) - inputs.wallTime : 0;
  return createWaitStep(inputs, {
    "the action may start": startDelayMs > 0 ? inputs.now + startDelayMs : Infinity,
    "the action's time is over": getWindowEndTime(round),
    "an approval lapses": lapseTime,
    "its queue is checked again": getQueueTime(schedule, inputs),
    "the facts are tried again": staleness?.blockedUntil ?? Infinity,
  });
}

function getAttemptStep(
  { state, schedule }: ReviewSnapshot,
  attempt: Attempt,
  inputs: ReviewInputs,
): Step {
  const { lease, nextAt = Infinity, isReconciled, job } = getAttemptSchedule(schedule, attempt);
  if (lease) return createWaitStep(inputs, { "the lease ends": lease.endsAt });
  const destination = getClaimedDestination(attempt, inputs);
  if (destination.type === "caller") return { step: "wait" };
  const limit = getLeaseDurationMs(destination);
  if (job) {
    const isWaiting = inputs.now < nextAt && nextAt !== Infinity;
    return isWaiting
      ? createWaitStep(inputs, { "the next poll of the job": nextAt })
      : { step: "poll", limit };
  }

  const isQueued = Boolean(schedule.ticket?.waitsOn);
  const queueTime = getQueueTime(schedule, inputs);
  if (attempt.status === "running") {
    const isDue = inputs.now >= nextAt;
    if (isDue && !isQueued && !findExecutionBlocker(state, inputs))
      return { step: "publish", limit };
    const lapseTime = getFirstLapseTime(state, inputs.now);
    return createWaitStep(inputs, {
      "the next send": isDue ? queueTime : nextAt,
      "the action's time is over": getWindowEndTime(state.round),
      "an approval lapses": lapseTime,
    });
  }
  if (isReconciled && !isQueued && mayResend(state, attempt, inputs))
    return { step: "publish", limit };
  // A reconciliation makes up to three calls: lookup, fence, lookup.
  if (inputs.now >= nextAt) return { step: "reconcile", limit: 2 * limit };
  return createWaitStep(inputs, { "the next reconciliation": nextAt, "the next send": queueTime });
}

function getFirstLapseTime({ round }: ReviewState, after = -Infinity): number {
  const approvals = round.decisions.filter(({ verdict }) => verdict === "approve");
  const lapseTimes = approvals.map((approval) => getLapseTime(round, approval));
  return Math.min(...lapseTimes.filter((time) => time > after));
}

/** Only the first review in a queue has a timer. The ledger wakes the others. */
function getQueueTime({ ticket }: ExecutionSchedule, { now, wallTime }: ReviewInputs): number {
  return (ticket?.until ?? Infinity) - wallTime + now;
}

/** Waits until the earliest of `deadlines`. Its key labels the timer in Temporal UI. */
function createWaitStep(inputs: ReviewInputs, deadlines: Record<string, number>): Step {
  const [reason, at] = Object.entries(deadlines).reduce((earliest, other) =>
    other[1] < earliest[1] ? other : earliest,
  );
  return at === Infinity
    ? { step: "wait" }
    : { step: "wait", until: { at: toWallTime(at, inputs), reason } };
}
