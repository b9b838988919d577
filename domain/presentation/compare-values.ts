import type { FieldFormats } from "../config/display.ts";
import type { Json } from "../values.ts";
import { alignSequences, findLongestIncreasing } from "./alignment.ts";
import { createRowNamer } from "./columns.ts";
import { type Cursor, createCursor, getChildCursor, getTableKey } from "./display-rules.ts";
import {
  collectKeys,
  formatCount,
  formatKey,
  formatPath,
  isGroup,
  isObject,
  type JsonObject,
  serializeSorted,
  truncateText,
} from "./json.ts";
import { presentCursor } from "./present-value.ts";
import { matchRows, type RowMatch } from "./row-matching.ts";
import type { View } from "./view.ts";

export interface LocationSegment {
  label: string;
  /** The API's name for a part of a packet, such as `payload`. */
  key?: string;
  /** The label is the name of a row, such as a payee, and not a key. */
  isRowName?: boolean;
}

export type Change =
  | { kind: "added" | "removed"; view: View }
  | { kind: "replaced"; before: View; after: View }
  /** Draw `text` with `diffWords`, and the others with `diffLines`. */
  | { kind: "text" | "code" | "sql"; before: string; after: string }
  | { kind: "reordered"; description: string };

export type Difference = Change & { location: LocationSegment[] };

/** Text up to this long is one value, such as a name or an IBAN, and is replaced whole. */
const maxWholeTextLength = 60;
const maxWholeListLength = 3;
const maxListedMoves = 5;
/** An array of scalars with more edits than this is also tried as a list that was sorted again. */
const maxSequenceEdits = 20;
const fieldOrderDescription = "The order of fields changed.";

/** Lists every difference between two values. Changes of order come last. */
export function compareValues(before: Json, after: Json, formats?: FieldFormats): Difference[] {
  return sortDifferences(
    compareCursors(createCursor(before, formats), createCursor(after, formats), []),
  );
}

/** Moves changes of order to the end, and merges those of objects' fields into one. */
export function sortDifferences(differences: Difference[]): Difference[] {
  const {
    values = [],
    rows = [],
    fields = [],
  } = Object.groupBy(differences, (difference) => {
    if (difference.kind !== "reordered") return "values";
    return difference.description === fieldOrderDescription ? "fields" : "rows";
  });
  const description = `The order of fields changed, here and in ${formatCount(fields.length - 1, "other object")}.`;
  const [first, second] = fields;
  return [
    ...values,
    ...rows,
    ...(first && second
      ? [{ kind: "reordered" as const, description, location: first.location }]
      : fields),
  ];
}

/** The value of a cursor is undefined on the side that lacks it. */
export function compareCursors(
  before: Cursor,
  after: Cursor,
  location: LocationSegment[],
): Difference[] {
  if (before.value === after.value) return [];
  if (before.value === undefined) return [{ kind: "added", view: presentCursor(after), location }];
  if (after.value === undefined)
    return [{ kind: "removed", view: presentCursor(before), location }];
  if (Array.isArray(before.value) && Array.isArray(after.value))
    return compareArrays(before, after, location);
  if (isObject(before.value) && isObject(after.value))
    return compareObjects(before, after, location);
  return [{ ...describeReplacement(presentCursor(before), presentCursor(after)), location }];
}

function describeReplacement(before: View, after: View): Change {
  const getText = (view: View): string | undefined =>
    "value" in view && typeof view.value === "string" && view.value ? view.value : undefined;
  const [beforeText, afterText] = [getText(before), getText(after)];
  if (!beforeText || !afterText) return { kind: "replaced", before, after };
  const texts = { before: beforeText, after: afterText };
  if (before.kind === "sql" && after.kind === "sql") return { kind: "sql", ...texts };
  if ([before.kind, after.kind].some((kind) => kind === "code" || kind === "sql"))
    return { kind: "code", ...texts };
  const isOneValue = (view: View, text: string): boolean =>
    view.kind === "scalar" && (text.length <= maxWholeTextLength || !text.includes(" "));
  return isOneValue(before, beforeText) && isOneValue(after, afterText)
    ? { kind: "replaced", before, after }
    : { kind: "text", ...texts };
}

function compareObjects(before: Cursor, after: Cursor, location: LocationSegment[]): Difference[] {
  const [beforeObject, afterObject] = [before.value, after.value] as [JsonObject, JsonObject];
  const differences = collectKeys(afterObject, beforeObject).flatMap((key) => {
    const [beforeChild, afterChild] = [getChildCursor(before, key), getChildCursor(after, key)];
    if (beforeChild.value === afterChild.value) return [];
    return compareCursors(beforeChild, afterChild, [...location, { label: formatPath([key]) }]);
  });
  const afterKeys = Object.keys(afterObject).filter((key) => Object.hasOwn(beforeObject, key));
  const isReordered = Object.keys(beforeObject)
    .filter((key) => Object.hasOwn(afterObject, key))
    .some((key, index) => key !== afterKeys[index]);
  if (isReordered)
    differences.push({ kind: "reordered", description: fieldOrderDescription, location });
  return differences;
}

function compareArrays(before: Cursor, after: Cursor, location: LocationSegment[]): Difference[] {
  const [beforeItems, afterItems] = [before.value, after.value] as [Json[], Json[]];
  if (JSON.stringify(beforeItems) === JSON.stringify(afterItems)) return [];
  const isShortList = (items: Json[]): boolean =>
    items.length <= maxWholeListLength && !items.some(isGroup);
  if (isShortList(beforeItems) && isShortList(afterItems))
    return [
      { kind: "replaced", before: presentCursor(before), after: presentCursor(after), location },
    ];
  const key = getTableKey(after);
  const hasRows = beforeItems.some(isGroup) || afterItems.some(isGroup);
  const matches = hasRows
    ? matchRows(beforeItems, afterItems, key)
    : matchItems(beforeItems, afterItems);
  const [beforeLabels, afterLabels] = [
    listRowLabels(beforeItems, key),
    listRowLabels(afterItems, key),
  ];
  const locateRow = ({ beforeIndex = -1, afterIndex }: RowMatch): LocationSegment[] => {
    const label = afterIndex === undefined ? beforeLabels[beforeIndex] : afterLabels[afterIndex];
    return [...location, { label: label as string, isRowName: true }];
  };

  const differences = matches.flatMap((match) => {
    const beforeRow = getChildCursor(before, match.beforeIndex ?? -1);
    const afterRow = getChildCursor(after, match.afterIndex ?? -1);
    return beforeRow.value === afterRow.value
      ? []
      : compareCursors(beforeRow, afterRow, locateRow(match));
  });
  const pairs = matches.filter(
    (match): match is Required<RowMatch> =>
      match.beforeIndex !== undefined && match.afterIndex !== undefined,
  );
  const unmoved = new Set(findLongestIncreasing(pairs));
  const moves = pairs.filter((pair) => !unmoved.has(pair));
  if (moves.length > maxListedMoves) {
    const description = `The ${formatCount(pairs.length, hasRows ? "row" : "item")} in both versions are in a different order.`;
    return [...differences, { kind: "reordered", description, location }];
  }
  return differences.concat(
    moves.map((move) => {
      const item = afterItems[move.afterIndex] as Json;
      const subject = isGroup(item) ? "Moved" : `${truncateText(JSON.stringify(item), 80)} moved`;
      const description = `${subject} from position ${move.beforeIndex + 1} to ${move.afterIndex + 1}.`;
      return { kind: "reordered", description, location: locateRow(move) };
    }),
  );
}

/** Each row's name, with its position if it has no name of its own. */
function listRowLabels(rows: Json[], key: string[] | undefined): string[] {
  const getRowName = createRowNamer(rows, key);
  const names = rows.map((_, index) => getRowName(index));
  const groups = Map.groupBy(names, (name) => name);
  return names.map((name, index) => {
    if (name === undefined) return formatKey(index);
    return groups.get(name)?.length === 1 ? name : `${name} (${formatKey(index)})`;
  });
}

/** Aligns items in order, as the arguments of a command need, unless the list was sorted again. */
function matchItems(before: Json[], after: Json[]): RowMatch[] {
  const ranges = alignSequences(before.map(serializeSorted), after.map(serializeSorted));
  let editCount = 0;
  const aligned = ranges.flatMap(({ isSame, before: [from, beforeEnd], after: [to, afterEnd] }) => {
    if (!isSame) editCount += beforeEnd - from + afterEnd - to;
    // Pairing by position would mislead where the replacement has another length.
    const pairCount = beforeEnd - from === afterEnd - to ? beforeEnd - from : 0;
    const listMatches = (length: number, getMatch: (offset: number) => RowMatch): RowMatch[] =>
      Array.from({ length }, (_, offset) => getMatch(offset));
    return pairCount > 0
      ? listMatches(pairCount, (offset) => ({
          beforeIndex: from + offset,
          afterIndex: to + offset,
        }))
      : [
          ...listMatches(beforeEnd - from, (offset) => ({ beforeIndex: from + offset })),
          ...listMatches(afterEnd - to, (offset) => ({ afterIndex: to + offset })),
        ];
  });
  if (editCount <= maxSequenceEdits) return aligned;
  const unordered = matchRows(before, after);
  const unmatchedCount = 2 * unordered.length - before.length - after.length;
  return unmatchedCount * 2 < editCount ? unordered : aligned;
}
