import type { ContextHead } from "./api/context.ts";
import { formatPointer } from "./pointers.ts";
import type { Json } from "./values.ts";

/** JSON Pointers into a context's facts. Undefined selects all of the facts. */
export type FieldSelection = string[] | undefined;

/** Bounds the selection that a head stores. A larger one is replaced by all of the facts. */
export const maxSelectedFields = 1000;

/** Returns `pointer` and each of its ancestors, starting with the root. */
export function listPointerPrefixes(pointer: string): string[] {
  const segments = pointer.split("/");
  return segments.map((_, index) => segments.slice(0, index + 1).join("/"));
}

export function mergeFields(a: FieldSelection, b: FieldSelection): FieldSelection {
  const fields = a && b && [...new Set([...a, ...b])];
  return fields && fields.length <= maxSelectedFields ? fields : undefined;
}

/** Whether `head` has facts, and they were stored with all of `fields`. */
export function coversFields(head: ContextHead | undefined, fields: FieldSelection): boolean {
  if (!head?.facts) return false;
  if (!head.fields) return true;
  const storedFields = new Set(head.fields);
  return (fields ?? [""]).every((field) =>
    listPointerPrefixes(field).some((prefix) => storedFields.has(prefix)),
  );
}

/** Removes all but `fields` from `facts`. Array items keep their index, with `null` in the gaps. */
export function projectFacts(facts: Json, fields: FieldSelection): Json {
  if (!fields) return facts;
  const selectedPointers = new Set(fields);
  const ancestorPointers = new Set(fields.flatMap(listPointerPrefixes));
  const projectValue = (value: Json, pointer: string): Json | undefined => {
    if (selectedPointers.has(pointer)) return value;
    if (!ancestorPointers.has(pointer) || typeof value !== "object" || value === null)
      return undefined;
    const entries = Object.entries(value).map(
      ([key, child]) => [key, projectValue(child, pointer + formatPointer([key]))] as const,
    );
    if (!Array.isArray(value))
      return Object.fromEntries(entries.filter(([, child]) => child !== undefined)) as Json;
    const length = entries.findLastIndex(([, item]) => item !== undefined) + 1;
    return entries.slice(0, length).map(([, item]) => item ?? null);
  };
  return projectValue(facts, "") ?? null;
}
