import { formatPointer } from "../../domain/pointers.ts";
import type { Path } from "../../domain/presentation/json.ts";
import { type EditableFields, requestKeys } from "./draft.ts";
import { listLeaves } from "./leaves.ts";

/** Why the server refuses an edit. `path` is absent if the message names no field of the editor. */
export interface Refusal {
  path?: Path;
  message: string;
}

/** Rewrites the wording of JSON Schema's errors. */
const rewrites: [RegExp, string][] = [
  [/^must be <= /, "must be at most "],
  [/^must be >= /, "must be at least "],
  [/^must be < /, "must be less than "],
  [/^must be > /, "must be more than "],
  [/^must be integer/, "must be a whole number"],
  [/^must be number/, "must be a number"],
  [/^must be string/, "must be text"],
  [/^must be multiple of/, "must be a multiple of"],
  [/^must be equal to one of the allowed values/, "is not one of the allowed values"],
  [/^must match format "(.*)"/, "must be a valid $1"],
  [/^must match pattern "(.*)"/s, "does not have the required form, $1"],
  [/^must have required property '(.*)'/s, "needs the field $1"],
  [/^must NOT have additional properties/, "has a field that is not allowed"],
  [/^must NOT/, "must not"],
  [/\bnotBefore\b/, '"Not before"'],
];

/** Finds the field whose pointer starts `errorMessage`, as in "/payload/amount: must be <= 5." */
export function parseRefusal(errorMessage: string, edited: EditableFields): Refusal {
  for (const [name, requestKey] of Object.entries(requestKeys)) {
    if (!errorMessage.startsWith(`/${requestKey}`)) continue;
    for (const { path } of listLeaves(edited[name as keyof EditableFields], [name])) {
      let prefix = "";
      for (const [depth, key] of path.entries()) {
        prefix += formatPointer([depth === 0 ? requestKey : key]);
        if (!errorMessage.startsWith(`${prefix}: `)) continue;
        const text = rewrites.reduce(
          (rewritten, [pattern, replacement]) => rewritten.replace(pattern, replacement),
          errorMessage.slice(prefix.length + 2),
        );
        return {
          path: path.slice(0, depth + 1),
          message: text.charAt(0).toUpperCase() + text.slice(1),
        };
      }
    }
  }
  return { message: errorMessage };
}
