import { type Draft, isJsonEqual } from "./types.ts";

const flattenDraft = ({ payload, ...fields }: Draft): Record<string, unknown> => ({
  ...fields,
  ...payload,
});
const listWords = (value: unknown): string[] =>
  typeof value === "string" ? (value.toLowerCase().match(/[a-z0-9]+/g) ?? []) : [];

/** Whether `current` keeps any part of the edit from `before` to `after`. */
export function keepsEdit(before: Draft, after: Draft, current: Draft) {
  const [old, edited, latest] = [before, after, current].map(flattenDraft);
  return Object.keys({ ...old, ...edited }).some((name) => {
    const [oldValue, editedValue, latestValue] = [old![name], edited![name], latest![name]];
    if (isJsonEqual(oldValue, editedValue) || isJsonEqual(oldValue, latestValue)) return false;
    if (typeof editedValue !== typeof latestValue || Array.isArray(editedValue)) return true;
    if (typeof editedValue !== "string") return editedValue === latestValue;
    return listWords(editedValue).some((word) => listWords(latestValue).includes(word));
  });
}
