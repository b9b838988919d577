import { isActive, type Principal } from "../principal.ts";
import { hasAccessExpired } from "./access-expiry.ts";
import type { Delegation } from "./stored-reviewers.ts";

/** A principal, with the people for whom it may decide at present. */
export interface Viewer extends Principal {
  delegators?: { delegation: Delegation; principal: Principal }[];
}

export function isDelegationInForce({ from, until }: Delegation, now: number): boolean {
  return (from === undefined || now >= Date.parse(from)) && now < Date.parse(until);
}

export function coversReview({ review }: Delegation, reviewId: string): boolean {
  return (review ?? reviewId) === reviewId;
}

export function listReceivedDelegations(principal: Principal | undefined): Delegation[] {
  return principal?.delegations?.filter(({ delegate }) => delegate === principal.id) ?? [];
}

export function listGivenDelegations(principal: Principal | undefined): Delegation[] {
  return principal?.delegations?.filter(({ delegator }) => delegator === principal.id) ?? [];
}

/** The delegators carry no `delegators` of their own, so a delegation cannot be passed on. */
export function attachDelegators(
  delegate: Principal,
  findPrincipal: (id: string) => Principal | undefined,
  now: number,
): Viewer {
  const delegators = listReceivedDelegations(delegate).flatMap((delegation) => {
    const principal = findPrincipal(delegation.delegator);
    // Revoking a principal empties its own list only.
    const isListed = principal?.delegations?.some(({ nonce }) => nonce === delegation.nonce);
    if (!principal || !isListed || hasAccessExpired(principal, now)) return [];
    return isDelegationInForce(delegation, now) ? { delegation, principal } : [];
  });
  return delegators.length > 0 ? { ...delegate, delegators } : delegate;
}

export function mayTakePartInDelegation(principal: Principal): boolean {
  return principal.kind === "human" && isActive(principal);
}
