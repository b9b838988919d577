import type { Json } from "./values.ts";

type Container = { [key: string]: Json };

function isContainer(value: Json | undefined): value is Container {
  return typeof value === "object" && value !== null;
}

function getChild(value: Json | undefined, key: string): Json | undefined {
  if (!isContainer(value) || !Object.hasOwn(value, key)) return undefined;
  return Array.isArray(value) && key === "length" ? undefined : value[key];
}

export function formatPointer(path: readonly PropertyKey[]): string {
  return path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function parsePointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** Returns the value at `pointer` (RFC 6901), or undefined if there is none. */
export function resolvePointer(value: Json, pointer: string): Json | undefined {
  return parsePointer(pointer).reduce<Json | undefined>(getChild, value);
}

/**
 * The difference between two values: `false` if equal, `true` if replaced entirely, or a difference
 * per key. A tree is smaller than a list of pointers.
 */
export type Difference = boolean | { [key: string]: Difference };

export function diffJson(a: Json | undefined, b: Json | undefined): Difference {
  if (a === b) return false;
  if (!isContainer(a) || !isContainer(b) || Array.isArray(a) !== Array.isArray(b)) return true;
  const changedEntries: [string | number, Difference][] = [];
  const addDifference = (key: string | number, difference: Difference): void => {
    if (difference) changedEntries.push([key, difference]);
  };
  if (Array.isArray(a) && Array.isArray(b)) {
    for (let index = 0; index < a.length || index < b.length; index += 1)
      addDifference(index, diffJson(a[index], b[index]));
  } else {
    for (const key of Object.keys(a)) addDifference(key, diffJson(a[key], getChild(b, key)));
    for (const key of Object.keys(b))
      if (!Object.hasOwn(a, key)) addDifference(key, b[key] !== undefined);
  }
  return changedEntries.length > 0 && Object.fromEntries(changedEntries);
}

export function affectsPointer(difference: Difference, pointer: string): boolean {
  const getChildDifference = (parent: Json | undefined, key: string): Json | undefined =>
    parent === true || getChild(parent, key);
  return Boolean(parsePointer(pointer).reduce<Json | undefined>(getChildDifference, difference));
}

export function isConfinedTo(
  difference: Difference,
  pointers: string[],
  currentPointer = "",
): boolean {
  if (difference === false || pointers.includes(currentPointer)) return true;
  if (difference === true) return false;
  return Object.entries(difference).every(([key, childDifference]) =>
    isConfinedTo(childDifference, pointers, currentPointer + formatPointer([key])),
  );
}

/** Turns values keyed by JSON Pointer into nested objects. */
export function nestFields(entries: [string, Json][]): Json {
  const root = entries.find(([pointer]) => pointer === "");
  if (root) return root[1];
  const groups = [...Map.groupBy(entries, ([pointer]) => parsePointer(pointer)[0])];
  return Object.fromEntries(
    groups.map(([key, group]) => [
      key,
      nestFields(group.map(([pointer, value]) => [pointer.replace(/^\/[^/]*/, ""), value])),
    ]),
  );
}

/** Whether `pointer` is one of `fields`, or inside one. In a field, `*` matches any key or index. */
export function isWithinFields(fields: string[], pointer: string): boolean {
  const segments = pointer.split("/");
  return fields.some((field) =>
    field
      .split("/")
      .every((key, index) => key === segments[index] || (key === "*" && index < segments.length)),
  );
}

/** Returns a copy of `root` with `value` at the path, whose parent must exist. */
export function setValueAtPath(root: Json, [key, ...rest]: (string | number)[], value: Json): Json {
  if (key === undefined) return value;
  const child = setValueAtPath((root as Record<string, Json>)[key] as Json, rest, value);
  return Array.isArray(root)
    ? root.with(Number(key), child)
    : { ...(root as object), [key]: child };
}
