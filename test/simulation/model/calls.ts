import type { Model } from "./model.ts";
import { parseTarget } from "./target-pattern.ts";
import {
  type Action,
  extractAction,
  isJsonEqual,
  isOpen,
  isUnsettled,
  minuteMs,
  type Review,
} from "./types.ts";

/** What `action` acts on: its target, or the part of it that `exclusive` names. */
const getSubject = ({ round: { terms } }: Review, { target }: Action) =>
  terms.exclusiveTemplate ? parseTarget(terms.targetPattern, target)?.service : target;

export const isFinished = (review: Review) => !isOpen(review) && !isUnsettled(review.run);

/** The reviews that have run a different action on the same subject since `review` was claimed. */
export function listLaterRuns(model: Model, review: Review, requested: Action) {
  const action = extractAction(review.erased ? requested : review.round.draft);
  const laterIds = model.claimOrder.slice(model.claimOrder.lastIndexOf(review.id) + 1);
  return laterIds
    .map((id) => model.reviews.get(id)!)
    .filter((other) => {
      const { draft } = other.round;
      return (
        other.run &&
        other.run.status !== "failed" &&
        getSubject(other, draft) === getSubject(review, action) &&
        !isJsonEqual(extractAction(draft), action)
      );
    });
}

/** Why a repeat of the call of `review` opens a new review. The last two need a policy with reviewers. */
export function findRepeatCause(
  model: Model,
  review: Review,
  action: Action,
  isDeliberate: boolean,
  updatedAt: number,
) {
  if (!isFinished(review)) return undefined;
  if (isDeliberate) return "again";
  if (review.run && listLaterRuns(model, review, action).length > 0) return "another action";
  if (review.run?.status === "incomplete") return "an incomplete run";
  return model.now >= updatedAt + 60 * minuteMs ? "an hour" : undefined;
}

/** The status of a call that has joined `review`, before any queue. */
export function getCallStatus(model: Model, review: Review, { operation }: Action) {
  const { run, round, status } = review;
  if (round.destination !== "caller" && !review.erased) return "refused";
  if (run?.status === "succeeded") return "already-ran";
  if (run) return run.status === "running" ? "pending" : run.status;
  if (!isOpen(review)) return status;
  if (!model.mayExecute(review)) return "pending";
  return round.draft.operation === operation ? "claimed" : "refused";
}
