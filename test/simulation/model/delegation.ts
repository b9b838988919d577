import { holdsRole, isDeciderExcluded, type RoundReviewers } from "./assignment.ts";
import { listPolicyRoles } from "./policy.ts";
import { getRoles } from "./principals.ts";
import type { Delegation } from "./rule-types.ts";
import {
  type Decider,
  listTruthyKeys,
  type ModelState,
  type Policy,
  type Review,
} from "./types.ts";

const mayBeDelegate = (model: ModelState, { policy }: RoundReviewers, person: string) =>
  getRoles(model, person).some((role) => policy.delegateRoles?.includes(role));

/** Returns undefined unless `person` may decide in `role`, in their own right or as a delegate. */
export function resolveDecider(
  model: ModelState,
  reviewId: string,
  round: RoundReviewers,
  person: string,
  role: string,
): Decider | undefined {
  if (holdsRole(model, round, person, role)) return { person };
  if (!mayBeDelegate(model, round, person)) return undefined;
  const delegation = model.delegations.find(
    ({ delegator, delegate, from, until, review = reviewId }) =>
      delegate === person &&
      review === reviewId &&
      from <= model.now &&
      model.now < until &&
      holdsRole(model, round, delegator, role),
  );
  return delegation && { person, delegator: delegation.delegator, delegationId: delegation.id };
}

export const listDeciders = (model: ModelState, { id, round }: Review, person: string) =>
  listPolicyRoles(round.policy).flatMap(
    (role) => resolveDecider(model, id, round, person, role) ?? [],
  );

/** Whether `name` proposed or edited the action, and `policy` makes no exception for that. */
const isAuthor = ({ proposer, round }: Review, name: string, policy?: Policy) =>
  (name === proposer && !policy?.proposerMayApprove) ||
  (round.editors.includes(name) && !policy?.editorMayApprove);

/** The policy's exceptions cover the holder of the role, and never a delegate. */
export const isSelfApproval = (review: Review, { person, delegator }: Decider) =>
  isAuthor(review, delegator ?? person, review.round.policy) ||
  Boolean(delegator && isAuthor(review, person));

/** Whether the decider may neither approve, reject nor answer. */
export const isBarred = (model: ModelState, review: Review, decider: Decider) =>
  isDeciderExcluded(model, review.round, decider) ||
  Boolean(decider.delegator && isSelfApproval(review, decider));

/** A delegation for one review is refused unless it could be used there. */
function isUnusable(model: ModelState, { delegator, delegate, review: reviewId }: Delegation) {
  const review = model.projectReview(reviewId!);
  const { round } = review;
  const role = listPolicyRoles(round.policy).find((held) =>
    holdsRole(model, round, delegator, held),
  );
  const sharesRole = listPolicyRoles(round.policy).some((held) =>
    [delegator, delegate].every((name) => holdsRole(model, round, name, held)),
  );
  const decider = { person: delegate, delegator: sharesRole ? undefined : delegator };
  return !role || !mayBeDelegate(model, round, delegate) || isBarred(model, review, decider);
}

const mayManageDelegation = (sender: string, { delegator, review }: Delegation) =>
  sender === "admin" || sender === delegator || (sender === "ops" && review);

export function putDelegation(model: ModelState, sender: string, delegation: Delegation) {
  const refusals = listTruthyKeys({
    forbidden:
      !mayManageDelegation(sender, delegation) ||
      (delegation.review && isUnusable(model, delegation)),
    invalid: delegation.delegator === delegation.delegate,
  });
  if (refusals.length === 0)
    model.delegations = [...model.delegations.filter(({ id }) => id !== delegation.id), delegation];
  return refusals;
}

/** Voids the unclaimed approvals that were given under it. */
export function deleteDelegation(model: ModelState, sender: string, delegation: Delegation) {
  if (sender !== delegation.delegate && !mayManageDelegation(sender, delegation))
    return ["forbidden"];
  model.delegations = model.delegations.filter((other) => other !== delegation);
  for (const { round } of model.reviews.values())
    for (const vote of round.votes) if (vote.delegationId === delegation.id) vote.revoked = true;
  return [];
}
