import type { Policy } from "../config/policy.ts";
import { type ExpressionScope, evaluateExpression } from "../expressions/evaluation.ts";
import type { Assignment } from "./stored-reviewers.ts";

/** Each name is stored in the review's state and in its index. */
const maxNames = 200;
/** Not the request schema of an alias: `verify` must give an old record's result after that changes. */
const namePattern = /^\P{Cc}{1,320}$/u;

export function listAssignmentExpressions({ assignees = {}, excludedReviewers }: Policy): string[] {
  return [...Object.values(assignees), ...(excludedReviewers ? [excludedReviewers] : [])];
}

/** The rules and the verifier share it. `scope` has no payload, so a proposer cannot pick its reviewer. */
export function evaluateAssignment(
  { assignees, excludedReviewers }: Policy,
  scope: Pick<ExpressionScope, "facts" | "factErrors" | "proposer">,
): Assignment {
  const reviewerErrors: NonNullable<Assignment["reviewerErrors"]> = [];
  const evaluateNames = (expression: string): string[] => {
    const result = evaluateExpression(expression, scope, "strings");
    const names = [...new Set(result.value?.map(extractAddress))]
      .filter((name) => name !== "")
      .sort();
    const cause = result.cause ?? findNamesError(names);
    if (cause === undefined) return names;
    reviewerErrors.push({ expression, cause });
    return [];
  };
  return {
    ...(assignees && {
      assignees: Object.fromEntries(
        // Sorted, because a stored policy's keys are.
        Object.keys(assignees)
          .sort()
          .map((role) => [role, evaluateNames(assignees[role] as string)]),
      ),
    }),
    ...(excludedReviewers && { excludedReviewers: evaluateNames(excludedReviewers) }),
    ...(reviewerErrors.length > 0 && { reviewerErrors }),
  };
}

/** Git and mail write a person as `Name <address>`, which would match no principal. */
function extractAddress(name: string): string {
  return /^[^<>]*<([^\s<>@]+@[^\s<>@]+)>$/.exec(name)?.[1] ?? name;
}

function findNamesError(names: string[]): string | undefined {
  if (names.length > maxNames) return `it gives ${names.length} names; the limit is ${maxNames}`;
  const isValid = names.every((name) => namePattern.test(name) && name === name.trim());
  return isValid ? undefined : "its result has an item that is not an ID, alias or email address";
}
