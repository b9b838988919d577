import { listRoles, type Policy } from "../config/policy.ts";
import { isActive, matchesName, type Principal } from "../principal.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { ReviewState } from "../review/state.ts";
import {
  type AssignedRound,
  findMatchingNames,
  hasAssignment,
  isAssignedRole,
  listAllAssignees,
  listAssignees,
} from "./assignment.ts";
import { countPersons, type Decider } from "./decider.ts";
import { attachDelegators, coversReview, listGivenDelegations, type Viewer } from "./delegation.ts";
import { isAwaitedReviewer } from "./eligibility.ts";
import { evaluatePolicy } from "./evaluation.ts";
import { listNamedIds } from "./identity.ts";

// The only module that derives who may decide from roles, assignees and delegations.

/** One way for a principal to decide on a round. */
export interface Reviewer extends Decider, Pick<Principal, "kind"> {}

/** The roles that `principal` holds for every round whose policy does not assign them. */
export function listDecidingRoles(principal: Principal): string[] {
  return principal.administrator ? [] : principal.roles;
}

/** The roles in which `principal` may decide on `round` in its own right. */
export function getReviewerRoles(round: AssignedRound, principal: Principal): string[] {
  return listRoles(round.policy).filter((role) =>
    isAssignedRole(round.policy, role)
      ? isActive(principal) &&
        listAssignees(round, role).some((name) => matchesName(principal, name))
      : listDecidingRoles(principal).includes(role),
  );
}

export function findDelegateRole(policy: Policy, principal: Principal): string | undefined {
  return policy.delegateRoles?.find((role) => listDecidingRoles(principal).includes(role));
}

/** The viewer's own seats, then those of its delegators in other roles. It needs no inputs. */
export function listSeats(
  { id, round }: { id: string; round: AssignedRound },
  viewer: Viewer,
): Reviewer[] {
  const ownRoles = getReviewerRoles(round, viewer);
  const person = {
    principal: viewer.id,
    kind: viewer.kind,
    names: findMatchingNames(round, viewer),
  };
  const seats: Reviewer[] = ownRoles.map((role) => ({ ...person, role }));
  const delegateRole = findDelegateRole(round.policy, viewer);
  for (const { delegation: terms, principal: delegator } of viewer.delegators ?? []) {
    if (!delegateRole || !coversReview(terms, id)) continue;
    const names = findMatchingNames(round, delegator);
    const delegation = { ...terms, delegateRole, grants: delegator.version, names };
    for (const role of getReviewerRoles(round, delegator))
      if (!ownRoles.includes(role)) seats.push({ ...person, role, delegation });
  }
  return seats;
}

/** Whether a role's head is not enough to determine who may decide in it. */
function needsReviewerHeads(policy: Policy): boolean {
  return hasAssignment(policy) || policy.delegateRoles !== undefined;
}

export function listHeldRoles(policy: Policy): string[] {
  return listRoles(policy).filter((role) => !isAssignedRole(policy, role));
}

/** The IDs of the holders and assignees of the round's roles. */
export function listCandidateIds(round: AssignedRound, inputs: ReviewInputs): string[] {
  const holderIds = listHeldRoles(round.policy).flatMap((role) =>
    (getHead(inputs, "role", role)?.holders ?? []).map(({ id }) => id),
  );
  const assigneeIds = listAllAssignees(round).flatMap((name) => listNamedIds(inputs, name));
  return [...new Set([...holderIds, ...assigneeIds])];
}

export function listDelegateIds(round: AssignedRound, inputs: ReviewInputs): string[] {
  if (!round.policy.delegateRoles) return [];
  return listCandidateIds(round, inputs)
    .flatMap((id) => listGivenDelegations(getHead(inputs, "principal", id)))
    .map(({ delegate }) => delegate);
}

/** The result of `listSeats` for every principal. */
export function resolveReviewers(state: ReviewState, inputs: ReviewInputs): Reviewer[] {
  const { round } = state;
  if (!needsReviewerHeads(round.policy))
    return listRoles(round.policy).flatMap((role) =>
      (getHead(inputs, "role", role)?.holders ?? []).map(({ id: principal, kind }) => ({
        principal,
        kind,
        role,
      })),
    );
  const candidateIds = new Set(listCandidateIds(round, inputs));
  const findCandidate = (id: string): Principal | undefined =>
    candidateIds.has(id) ? getHead(inputs, "principal", id) : undefined;
  return [...candidateIds.union(new Set(listDelegateIds(round, inputs)))].flatMap((id) => {
    const principal = getHead(inputs, "principal", id) as Principal;
    return listSeats(state, attachDelegators(principal, findCandidate, inputs.now));
  });
}

/** The reviewers whose approval the round is waiting for. */
export function listAwaitedReviewers(state: ReviewState, inputs: ReviewInputs): Reviewer[] {
  if (state.status !== "pending") return [];
  const evaluation = evaluatePolicy(state.round);
  return resolveReviewers(state, inputs).filter((reviewer) =>
    isAwaitedReviewer(state, evaluation, reviewer),
  );
}

/** The awaited roles in which the round's assignment leaves too few people who can approve. */
export function listUnfillableRoles(state: ReviewState, inputs: ReviewInputs): string[] {
  if (state.status !== "pending" || !hasAssignment(state.round.policy)) return [];
  const reviewers = listAwaitedReviewers(state, inputs);
  const unfillableSeats = evaluatePolicy(state.round).missing.filter(
    ({ roles, count }) =>
      countPersons(
        reviewers.filter(({ role, delegation }) => !delegation && roles.includes(role)),
      ) < count,
  );
  return [...new Set(unfillableSeats.flatMap(({ roles }) => roles))];
}
