import type { Explanation } from "../api/review.ts";
import { checkPreconditions } from "../execution/preconditions.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import { isLive, type ReviewState } from "../review/state.ts";

export function explainPreconditions(
  state: ReviewState,
  inputs: ReviewInputs,
): Explanation["preconditions"] {
  if (!state.round.preconditions || !isLive(state)) return undefined;
  return checkPreconditions(state, inputs).map(({ precondition, status, cause }) => {
    const { key: context, expression, message, overridable } = precondition;
    const why = cause ? `Its expression failed: ${cause}.` : message;
    return { context, expression, status, overridable, why: status === "met" ? undefined : why };
  });
}
