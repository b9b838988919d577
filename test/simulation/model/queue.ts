import { getExclusiveKey } from "./target-pattern.ts";
import {
  destinationLimits,
  extractAction,
  isJsonEqual,
  isUnsettled,
  listTruthyKeys,
  type ModelState,
  parseDurationMs,
  type Review,
  type Run,
} from "./types.ts";

/** The delay that a throttling destination asks for. */
export const retryAfterMs = parseDurationMs("2m");
export const unorderedOperation = "refund";
export const getConcurrency = (destination: string) => (destination.includes("lookup") ? 2 : 1);

const isInFlight = ({ run }: Review) => Boolean(run?.leaseEndsAt && !run.claimant);
const isJobRunning = ({ run }: Review) => run?.status === "running" && Boolean(run.acceptedAt);

const mayBeResent = (model: ModelState, { destination, claimedAt, acceptedAt }: Run) =>
  destination.includes("deduplicating") &&
  !acceptedAt &&
  model.now + parseDurationMs(destinationLimits.timeout) <
    claimedAt + parseDurationMs(destinationLimits.deduplicatesFor);

/** Whether the action is approved, and has a send or a claim ahead of it or in flight. */
function isQueued(model: ModelState, review: Review) {
  const { run, status } = review;
  if (!run) return status === "approved";
  if (run.claimant || !isUnsettled(run)) return false;
  return run.status === "running" || isInFlight(review) || mayBeResent(model, run);
}

/** Numbers each approval, once a change to `review` has committed. */
export function updateApprovalNumber(model: ModelState, review: Review) {
  const { approval, round, run } = review;
  if (!isQueued(model, review)) review.approval = undefined;
  // An outcome that was unknown gave up its position, so the order of its resend is unspecified.
  else if (approval?.revision !== round.revision && !run)
    review.approval = { revision: round.revision, number: ++model.approvalCount };
}

const hasSameDestination = (first: Review, second: Review) =>
  first.round.destination === second.round.destination;

const sharesTargetQueue = (first: Review, second: Review) =>
  hasSameDestination(first, second) &&
  first.round.destination !== "caller" &&
  first.round.draft.target === second.round.draft.target &&
  [first, second].every(({ round }) => round.draft.operation !== unorderedOperation);

const isApprovedEarlier = (first: Review, second: Review) =>
  first.approval!.number < second.approval!.number;

const listOtherReviews = (model: ModelState, { id }: Review) =>
  [...model.reviews.values()].filter((other) => other.id !== id);

/** Every rule of order and backpressure that a send of `review` would break now. */
export function listQueueViolations(model: ModelState, review: Review) {
  const others = listOtherReviews(model, review).map(({ id }) => model.projectReview(id));
  const { destination } = review.round;
  const breaker = model.breakers.get(destination);
  const inFlight = others.filter((other) => isInFlight(other) && hasSameDestination(other, review));
  // The next round of a stale review has the same `notBefore`.
  const isReopening = (other: Review) =>
    !other.run &&
    model.getStaleness(other) === "stale" &&
    !(Date.parse(other.round.draft.notBefore ?? "") > model.now);
  const isReady = (other: Review) =>
    isQueued(model, other) && (model.mayExecute(other) || isReopening(other));
  return listTruthyKeys({
    "Effect out of order": others.some(
      (other) =>
        sharesTargetQueue(other, review) &&
        (isInFlight(other) ||
          isJobRunning(other) ||
          (other.approval &&
            review.approval &&
            isApprovedEarlier(other, review) &&
            isReady(other))),
    ),
    "Over the concurrency limit": inFlight.length >= getConcurrency(destination),
    "Second probe": breaker && inFlight.length > 0,
    "Before Retry-After": breaker && model.now < breaker.retryAt,
  });
}

/**
 * Whether the ledger may keep `review` waiting. It errs towards yes, since a review keeps its
 * position until its workflow records that it has left. `runUntilQuiescent` allows no such wait.
 */
export function mayBeQueued(model: ModelState, review: Review) {
  const { draft, destination } = review.round;
  if (!review.approval || model.breakers.has(destination)) return true;
  const others = listOtherReviews(model, review).filter(
    (other) => other.approval || isUnsettled(other.run),
  );
  const exclusiveKey = getExclusiveKey(model.configuration, draft);
  // A caller gets its position when it joins a queue, which may be after its approval.
  const blocksReview = (other: Review) =>
    (destination === "caller" ||
      !other.approval ||
      isInFlight(other) ||
      isJobRunning(other) ||
      isApprovedEarlier(other, review)) &&
    (sharesTargetQueue(other, review) ||
      (exclusiveKey && other.round.draft.target.startsWith(exclusiveKey)) ||
      isJsonEqual(extractAction(other.round.draft), extractAction(draft)));
  const competitors = others.filter((other) => hasSameDestination(other, review));
  return (
    others.some(blocksReview) ||
    (destination !== "caller" && competitors.length >= getConcurrency(destination))
  );
}

/** Applies the result of the send in flight to its destination's circuit breaker. */
export function updateBreaker(model: ModelState, run: Run, result: string, isThrottled: boolean) {
  const { breakers, configuration, now } = model;
  const { destination, isProbe } = run;
  const operations = Object.values(configuration.operations);
  if (!operations.some((operation) => operation?.destination === destination)) return;
  if (result === "unsent" || isThrottled) {
    const retryAt = now + (isThrottled ? retryAfterMs : 0);
    breakers.set(destination, {
      retryAt: Math.max(retryAt, breakers.get(destination)?.retryAt ?? 0),
    });
  } else if (isProbe && result !== "unknown") breakers.delete(destination);
}
