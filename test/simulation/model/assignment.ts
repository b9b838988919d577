import { evaluateExpression, type Scope } from "./expressions.ts";
import { listParties, listPolicyRoles } from "./policy.ts";
import { getRoles, isNamed } from "./principals.ts";
import type { Assignment } from "./rule-types.ts";
import type { Decider, ModelState, Policy, Round } from "./types.ts";

export type RoundReviewers = Pick<Round, "policy" | "assignment">;

export function evaluateAssignment(policy: Policy, scope: Scope): Assignment {
  let hasFailed: true | undefined;
  const listNames = (source: string) => {
    const names = [evaluateExpression(source, scope)].flat();
    if (names.every((name) => typeof name === "string")) return names.toSorted();
    hasFailed = true;
    return [];
  };
  const assignees =
    policy.assignees &&
    Object.fromEntries(
      Object.entries(policy.assignees).map(([role, source]) => [role, listNames(source)]),
    );
  const excludedReviewers = policy.excludedReviewers
    ? listNames(policy.excludedReviewers)
    : undefined;
  return { assignees, excludedReviewers, hasFailed };
}

/** Whether `person` has `role` in their own right: as an assignee if it is assigned, else by grant. */
export function holdsRole(
  model: ModelState,
  { policy, assignment }: RoundReviewers,
  person: string,
  role: string,
) {
  const assignees = assignment.assignees?.[role];
  if (assignees) return !model.revoked.has(person) && isNamed(model, assignees, person);
  return listPolicyRoles(policy).includes(role) && getRoles(model, person).includes(role);
}

export const isDeciderExcluded = (
  model: ModelState,
  { assignment }: RoundReviewers,
  decider: Decider,
) => listParties(decider).some((name) => isNamed(model, assignment.excludedReviewers, name));
