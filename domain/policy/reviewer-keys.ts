import { listRoles } from "../config/policy.ts";
import { listAddresses, normalizeAddress, type Principal } from "../principal.ts";
import type { ReviewState } from "../review/state.ts";
import { isAssignedRole, listAssignees } from "./assignment.ts";
import type { Viewer } from "./delegation.ts";
import { evaluatePolicy } from "./evaluation.ts";
import { listFollowUpSeats } from "./follow-up.ts";
import { listDecidingRoles } from "./reviewers.ts";

// Lists index a review by keys: a role, `@NAME` for an assignee, `>KEY` for the delegates of whoever
// has KEY, and `#ID` for a delegation of review ID. No role starts with one of those characters.
// A shared key is necessary for a viewer to decide, and not sufficient.

export function toNameKey(name: string): string {
  return `@${normalizeAddress(name) ?? name}`;
}

function listRoleKeys({ id, round }: ReviewState, roles: string[]): string[] {
  const keys = roles.flatMap((role) =>
    isAssignedRole(round.policy, role) ? listAssignees(round, role).map(toNameKey) : role,
  );
  if (!round.policy.delegateRoles || keys.length === 0) return keys;
  return [...keys, ...keys.map((key) => `>${key}`), `#${id}`];
}

/** The keys of those who may decide on or override the current round. */
export function listReviewerKeys(state: ReviewState): string[] {
  const { policy } = state.round;
  return [...listRoleKeys(state, listRoles(policy)), ...(policy.override?.roles ?? [])];
}

/** The keys of those whose decision or follow-up the review is waiting for. */
export function listAwaitedKeys(state: ReviewState): string[] {
  const seats =
    state.status === "pending" ? evaluatePolicy(state.round).missing : listFollowUpSeats(state);
  return listRoleKeys(
    state,
    seats.flatMap(({ roles }) => roles),
  );
}

function listOwnKeys(principal: Principal): string[] {
  if (principal.administrator) return [];
  const names = [principal.id, ...principal.aliases, ...listAddresses(principal)];
  return [...listDecidingRoles(principal), ...names.map(toNameKey)];
}

export function listViewerKeys(viewer: Viewer): string[] {
  const delegatedKeys = (viewer.delegators ?? []).flatMap(
    ({ delegation: { review }, principal }) =>
      review ? `#${review}` : listOwnKeys(principal).map((key) => `>${key}`),
  );
  return [...new Set([...listOwnKeys(viewer), ...delegatedKeys])];
}
