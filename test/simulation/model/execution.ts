import type { Model } from "./model.ts";
import { getExclusiveKey } from "./target-pattern.ts";
import {
  destinationLimits,
  extractAction,
  hasEffect,
  isJsonEqual,
  isUnsettled,
  jobTiming,
  parseDurationMs,
  type Review,
  type Run,
} from "./types.ts";

const sendLeaseMs = 2 * parseDurationMs(destinationLimits.timeout) + 2000;

/** Whether a worker may start a send now. The model does not constrain retry backoff. */
export function maySend(model: Model, review: Review) {
  const { run, round } = review;
  if (round.destination === "caller" || !model.mayExecute(review)) return false;
  if (!run) return true;
  if (!isUnsettled(run) || run.leaseEndsAt || run.acceptedAt) return false;
  const wouldBeDeduplicated =
    run.destination.includes("deduplicating") &&
    model.now + parseDurationMs(destinationLimits.timeout) <=
      run.claimedAt + parseDurationMs(destinationLimits.deduplicatesFor);
  return run.unresolvedSends.length === 0 || wouldBeDeduplicated;
}

/** Claims the approval if there is no run yet, and returns the send number. */
export function startSend(model: Model, review: Review, operationId: string, claimant?: string) {
  const { round } = review;
  if (!review.run) round.claimCount += 1;
  review.run ??= {
    operationId,
    round: round.number,
    action: extractAction(round.draft),
    destination: round.destination,
    targetPattern: round.terms.targetPattern,
    exclusiveKey: getExclusiveKey(model.configuration, round.draft),
    claimedAt: model.now,
    claimant,
    status: "running",
    sends: 0,
    unresolvedSends: [],
  };
  const { run } = review;
  run.sends += 1;
  run.isProbe = model.breakers.has(run.destination);
  run.unresolvedSends = [...run.unresolvedSends, run.sends];
  run.leaseEndsAt = model.now + (claimant ? parseDurationMs(destinationLimits.lease) : sendLeaseMs);
  return run.sends;
}

export function setRunStatus(model: Model, review: Review, run: Run, status: Run["status"]) {
  const { operationId, action } = run;
  const isIncomplete = status === "incomplete";
  const isUnexpected = run.status !== "running" || model.wasIncomplete(review.id, action);
  const isAnnounced = isIncomplete || (status === "succeeded" && isUnexpected);
  if (isAnnounced && status !== run.status && !review.erased) {
    const outcome = { reviewId: review.id, operationId, action, isIncomplete };
    for (const { id, round } of model.reviews.values()) {
      const isNew =
        id !== review.id && !isJsonEqual(model.findAnnouncedOutcome(id, action), outcome);
      if (isNew && isJsonEqual(extractAction(round.draft), action)) round.duplicateSucceeded = true;
    }
    model.announcedOutcomes.push(outcome);
  }
  run.status = status;
  run.settled = false;
  run.leaseEndsAt = undefined;
}

/** Only a poll at or after the deadline makes an accepted job unknown. */
function applyJobObservation(model: Model, run: Run, result: string, sendNumber?: number) {
  if (sendNumber === run.sends) run.leaseEndsAt = undefined;
  if (result === "polled" && model.now >= run.acceptedAt! + parseDurationMs(jobTiming.deadline))
    run.status = "unknown";
}

/** Updates `run` from an observed `result`, following the outcome table of the design. */
export function applyObservation(
  model: Model,
  review: Review,
  run: Run,
  result: string,
  sendNumber?: number,
) {
  if (hasEffect(run) && !run.settled) return;
  if (result === "applied") return setRunStatus(model, review, run, "succeeded");
  if (result === "incomplete") return setRunStatus(model, review, run, "incomplete");
  if (result === "accepted" && isUnsettled(run) && !run.acceptedAt) {
    run.acceptedAt = model.now;
    run.status = "running";
  }
  if (run.acceptedAt && isUnsettled(run))
    return applyJobObservation(model, run, result, sendNumber);
  if (run.unresolvedSends.length === 0 || result === "accepted" || result === "polled") return;
  if (result === "refused" || result === "fenced") run.refused = true;
  if (result === "fenced") run.unresolvedSends = [];
  else if (result !== "unknown")
    run.unresolvedSends = run.unresolvedSends.filter((other) => other !== sendNumber);

  if (run.unresolvedSends.length === 0) {
    const mayRetry = isUnsettled(run) && !run.refused && run.sends < destinationLimits.maxSends;
    setRunStatus(model, review, run, mayRetry ? "running" : "failed");
  } else if (sendNumber === run.sends && run.leaseEndsAt) {
    setRunStatus(model, review, run, "unknown");
  }
}
