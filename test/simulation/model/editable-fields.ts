import { type Draft, isJsonEqual, type ModelState, type Round } from "./types.ts";

/** The `editableFields` of the round's policy, and of that policy's current definition. */
export const listEditLimits = ({ configuration }: ModelState, { policy, policyName }: Round) =>
  [policy, configuration.policies[policyName]].flatMap(({ editableFields }) =>
    editableFields ? [editableFields] : [],
  );

/** Whether `draft` differs from the round's in anything that reviewers may not edit. */
export function exceedsEditableFields(model: ModelState, round: Round, draft: Draft) {
  return listEditLimits(model, round).some((editableFields) => {
    const omitEditableFields = ({ payload, ...fields }: Draft) => [
      fields,
      Object.entries(payload).filter(([name]) => !editableFields.includes(`/${name}`)),
    ];
    return !isJsonEqual(omitEditableFields(round.draft), omitEditableFields(draft));
  });
}
