import { isAssignedRole, listAssignees } from "../policy/assignment.ts";
import type { ReviewState } from "../review/state.ts";
import { formatReason } from "./reasons.ts";

const maxListedNames = 5;

/** Names each expression that failed, or whose result leaves a seat that nobody can fill. */
export function listAssignmentWarnings({ status, round }: ReviewState): string[] {
  const { policy, reviewerErrors, unfillableRoles = [] } = round;
  if (status !== "pending") return [];
  if (reviewerErrors)
    return reviewerErrors.map((error) => formatReason({ code: "reviewers-unresolved", ...error }));
  return unfillableRoles.map((role) => {
    const problem = formatReason({ code: "seats-unfillable", roles: [role] });
    if (!isAssignedRole(policy, role)) return problem;
    const names = listAssignees(round, role);
    const list = names.slice(0, maxListedNames).join(", ") || "nobody";
    const suffix = names.length > maxListedNames ? " and others" : "";
    return `${problem} The expression ${policy.assignees?.[role]} names ${list}${suffix}.`;
  });
}
