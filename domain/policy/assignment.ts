import type { Policy } from "../config/policy.ts";
import { toCanonicalJson } from "../digest.ts";
import { matchesName, type Principal } from "../principal.ts";
import { getOwnValue } from "../values.ts";
import type { Decider } from "./decider.ts";
import type { Assignment } from "./stored-reviewers.ts";

// A round keeps the names that its expressions gave. They are matched with a principal when it acts,
// so a person who signs in for the first time after the round opened is still assigned or excluded.

export type AssignedRound = Assignment & { policy: Policy };

export function hasAssignment({ assignees, excludedReviewers }: Policy): boolean {
  return Boolean(assignees ?? excludedReviewers);
}

/** Holding such a role gives nothing in a round of `policy`: only its assignees have it. */
export function isAssignedRole({ assignees }: Policy, role: string): boolean {
  return getOwnValue(assignees, role) !== undefined;
}

export function listAssignees({ assignees }: Assignment, role: string): string[] {
  return getOwnValue(assignees, role) ?? [];
}

export function listAllAssignees({ assignees = {} }: Assignment): string[] {
  return [...new Set(Object.values(assignees).flat())];
}

export function selectAssignment(source: Assignment): Assignment {
  const { assignees, excludedReviewers, reviewerErrors } = source;
  return {
    ...(assignees && { assignees }),
    ...(excludedReviewers && { excludedReviewers }),
    ...(reviewerErrors && { reviewerErrors }),
  };
}

export function isSameAssignment(a: Assignment, b: Assignment): boolean {
  return toCanonicalJson(selectAssignment(a)) === toCanonicalJson(selectAssignment(b));
}

/** The aliases and addresses by which `round` names `principal`. A decision records them. */
export function findMatchingNames(round: Assignment, principal: Principal): string[] | undefined {
  const names = [...listAllAssignees(round), ...(round.excludedReviewers ?? [])].filter(
    (name) => name !== principal.id && matchesName(principal, name),
  );
  return names.length > 0 ? [...new Set(names)] : undefined;
}

type NamedPerson = Pick<Decider, "principal" | "names">;

function includesPerson(list: string[], { principal, names = [] }: NamedPerson): boolean {
  return [principal, ...names].some((name) => list.includes(name));
}

export function isAssignee(round: Assignment, role: string, person: NamedPerson): boolean {
  return includesPerson(listAssignees(round, role), person);
}

export function isExcluded({ excludedReviewers = [] }: Assignment, person: NamedPerson): boolean {
  return includesPerson(excludedReviewers, person);
}

/** The person whose role a decision is given in: the delegator, if there is one. */
export function getRoleHolder(decider: Decider): NamedPerson {
  const { delegation } = decider;
  return delegation ? { principal: delegation.delegator, names: delegation.names } : decider;
}
