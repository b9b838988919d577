import type { Json } from "../../client/index.ts";
import { isGroup, type Path } from "../../domain/presentation/json.ts";

/** A value without members. */
export interface Leaf {
  path: Path;
  value: Json;
}

/** The leaves of `value` in reading order. A scalar is its own only leaf. */
export function listLeaves(value: Json, path: Path, leaves: Leaf[] = []): Leaf[] {
  if (!isGroup(value)) leaves.push({ path, value });
  else
    for (const [key, child] of Array.isArray(value)
      ? value.entries()
      : Object.entries(value as object))
      listLeaves(child, [...path, key], leaves);
  return leaves;
}
