import type { FieldFormat, FieldFormats } from "../config/display.ts";
import { parsePointer } from "../pointers.ts";
import type { Json } from "../values.ts";
import type { JsonObject, Path } from "./json.ts";

interface Rule {
  segments: string[];
  format: FieldFormat;
}

/** A value, with its ancestors and the rules of `display` that can still match at or below it. */
export interface Cursor {
  value: Json;
  key?: string | number;
  parent?: Cursor;
  depth: number;
  rules: Rule[];
}

export function createCursor(value: Json, formats: FieldFormats = {}): Cursor {
  const countWildcards = ({ segments }: Rule): number =>
    segments.filter((segment) => segment === "*").length;
  const rules = Object.entries(formats)
    .map(([pointer, format]) => ({ segments: parsePointer(pointer), format }))
    .sort((a, b) => countWildcards(a) - countWildcards(b));
  return { value, depth: 0, rules };
}

/** The value of the result is undefined if `parent` has no member `key`. */
export function getChildCursor(parent: Cursor, key: string | number): Cursor {
  const { value, depth, rules } = parent;
  const isMatch = ({ segments }: Rule): boolean =>
    segments[depth] === "*" || segments[depth] === String(key);
  const hasMember = typeof value === "object" && value !== null && Object.hasOwn(value, key);
  return {
    value: (hasMember ? (value as JsonObject)[key] : undefined) as Json,
    key,
    parent,
    depth: depth + 1,
    rules: rules.length > 0 ? rules.filter(isMatch) : rules,
  };
}

export function getDescendantCursor(cursor: Cursor, path: Path): Cursor {
  return path.reduce(getChildCursor, cursor);
}

/** The format of the matching rule with the fewest wildcards. */
export function getFormat({ rules, depth }: Cursor): FieldFormat | undefined {
  return rules.find(({ segments }) => segments.length === depth)?.format;
}

/** Resolves `pointer` from the root. Each `*` in it takes the key that the same `*` of the rule matched. */
export function resolveRelatedPointer(cursor: Cursor, pointer: string): Json | undefined {
  const path: Path = [];
  let root = cursor;
  for (; root.parent; root = root.parent) path.unshift(root.key as string | number);
  const rule = cursor.rules.find(({ segments }) => segments.length === cursor.depth);
  const wildcardKeys = path.filter((_, index) => rule?.segments[index] === "*");
  const relatedPath = parsePointer(pointer).map((segment) =>
    segment === "*" ? (wildcardKeys.shift() ?? segment) : segment,
  );
  return getDescendantCursor(root, relatedPath).value;
}

/** The configured key of the table at `cursor`, as JSON Pointers into a row. */
export function getTableKey(cursor: Cursor): string[] | undefined {
  const format = getFormat(cursor);
  return format?.type === "table" && format.key !== undefined ? [format.key].flat() : undefined;
}

/** The same, for the table at `path` in a payload. */
export function getRowKey(formats: FieldFormats | undefined, path: Path): string[] | undefined {
  return getTableKey(getDescendantCursor(createCursor(null, formats), path));
}
