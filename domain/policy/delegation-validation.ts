import type { Configuration } from "../config/configuration.ts";
import { toProblem } from "../presentation/reasons.ts";
import type { Principal } from "../principal.ts";
import { Problem } from "../problem.ts";
import type { ReviewState } from "../review/state.ts";
import { assertAllowed } from "./access.ts";
import { assertAccessUnexpired, hasAccessExpired } from "./access-expiry.ts";
import { findDisqualification } from "./conflicts.ts";
import { mayTakePartInDelegation } from "./delegation.ts";
import { findDelegateRole, getReviewerRoles, listSeats } from "./reviewers.ts";
import type { Delegation } from "./stored-reviewers.ts";

interface DelegationInputs {
  delegator?: Principal;
  delegate?: Principal;
  /** Of the delegation's review, if that exists. */
  state?: ReviewState;
  configuration: Configuration;
  now: number;
}

/** Throws if `delegation` could never apply. Warns if it applies nowhere yet, or may end early. */
export function validateDelegation(delegation: Delegation, inputs: DelegationInputs): string[] {
  const { from, until, review } = delegation;
  if (Date.parse(until) <= inputs.now) throw new Problem("invalid", "/until: has already passed.");
  if (from && Date.parse(until) <= Date.parse(from))
    throw new Problem("invalid", "/until: must be later than from.");
  const [delegator, delegate] = (["delegator", "delegate"] as const).map((key) => {
    const principal = inputs[key];
    if (principal && mayTakePartInDelegation(principal)) return principal;
    throw new Problem("invalid", `/${key}: ${delegation[key]} is not a person who can review.`);
  }) as [Principal, Principal];
  if (delegator.id === delegate.id)
    throw new Problem("invalid", "/delegate: must be someone other than the delegator.");
  assertAccessUnexpired(delegator, inputs.now, "forbidden");
  const warnings = hasAccessExpired(delegator, Date.parse(until))
    ? [
        `This stops at ${delegator.providerAccess?.expiresAt}, when the access of ${delegator.id} expires, unless ${delegator.id} signs in again before then.`,
      ]
    : [];
  if (review) {
    validateForReview(delegation, delegator, delegate, inputs.state);
    return warnings;
  }
  const policies = Object.values(inputs.configuration.policies);
  if (!policies.some((policy) => findDelegateRole(policy, delegate)))
    warnings.push(
      `${delegate.id} holds no role in any policy's delegateRoles, so this has no effect yet.`,
    );
  return warnings;
}

function validateForReview(
  delegation: Delegation,
  delegator: Principal,
  delegate: Principal,
  state: ReviewState | undefined,
): void {
  // The same message for a review that does not exist, which the delegator must not be able to tell.
  const ownRoles = state ? getReviewerRoles(state.round, delegator) : [];
  if (!state || ownRoles.length === 0)
    throw new Problem(
      "forbidden",
      `${delegator.id} has no role of their own in review ${delegation.review}, and a delegation cannot be passed on.`,
    );
  const { policy } = state.round;
  assertAllowed(
    policy.delegateRoles !== undefined,
    `The policy ${policy.name} has no delegateRoles, so it allows no delegation.`,
  );
  assertAllowed(
    findDelegateRole(policy, delegate) !== undefined,
    `${delegate.id} holds none of the policy's delegateRoles: ${policy.delegateRoles?.join(", ")}.`,
  );
  const viewer = { ...delegate, delegators: [{ delegation, principal: delegator }] };
  const seat = listSeats(state, viewer).find(({ role }) => ownRoles.includes(role));
  const refusal = seat && findDisqualification(state, seat);
  if (refusal) throw toProblem(refusal);
}
