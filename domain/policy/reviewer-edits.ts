import { diffJson } from "../pointers.ts";
import type { Principal } from "../principal.ts";
import { getDraft, type ReviewInputs } from "../review/inputs.ts";
import type { Draft } from "../review/packet.ts";
import type { ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { assertAllowed, isProposer } from "./access.ts";
import { findForbiddenEdit } from "./editable-fields.ts";

/**
 * The lists of `editableFields` that bind `editor`: the round's, and that of the policy's current
 * definition, since a rejected or expired round is not reopened by a new configuration.
 */
export function listEditLimits(
  state: ReviewState,
  editor: Principal,
  { configuration }: ReviewInputs,
): string[][] {
  if (isProposer(state, editor)) return [];
  const { policy } = state.round;
  return [policy, getOwnValue(configuration.policies, policy.name)]
    .map((definition) => definition?.editableFields)
    .filter((fields) => fields !== undefined);
}

export function assertEditable(
  state: ReviewState,
  draft: Draft,
  editor: Principal,
  inputs: ReviewInputs,
): void {
  for (const fields of listEditLimits(state, editor, inputs)) {
    const pointer = diffJson(state.heading?.labels, draft.labels)
      ? "/labels"
      : findForbiddenEdit(fields, getDraft(state.round, inputs), draft);
    assertAllowed(
      pointer === undefined,
      `${pointer}: only the proposer may change it. Reviewers may edit ${fields.length > 0 ? `only ${fields.join(", ")}` : "nothing"}.`,
    );
  }
}
