import { buildScope, evaluateExpression } from "./expressions.ts";
import { findOverride } from "./policy.ts";
import type { Precondition } from "./rule-types.ts";
import type { ModelState, Review } from "./types.ts";

function getPreconditionStatus(
  model: ModelState,
  review: Review,
  { context, expression, overridable }: Precondition,
) {
  const { draft } = review.round;
  const scope = buildScope(model, review, draft, [context]);
  if (!model.getContext(context).isUnreadable && evaluateExpression(expression, scope))
    return "met";
  return overridable && findOverride(model.listValidVotes(review.round)) ? "overridden" : "unmet";
}

export const listPreconditionStatuses = (model: ModelState, review: Review) =>
  (review.round.terms.preconditions ?? []).map((precondition) =>
    getPreconditionStatus(model, review, precondition),
  );
