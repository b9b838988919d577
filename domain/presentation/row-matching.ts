import { resolvePointer } from "../pointers.ts";
import type { Json } from "../values.ts";
import { type Column, isIdColumn, isIdentifying, isNameColumn, listColumns } from "./columns.ts";
import { serializeSorted } from "./json.ts";

/** The index of one row in each list. An added row has no `beforeIndex`, a removed one no `afterIndex`. */
export interface RowMatch {
  beforeIndex?: number;
  afterIndex?: number;
}

/** The index in `before` of each matched row, by its index in `after`. */
type Pairs = Map<number, number>;

/**
 * Finds each row of `before` in `after`, in any order. Equal rows match first; then rows with the
 * same values at the JSON Pointers in `key`; and, where no key tells them apart, rows that agree in
 * the columns that identify them.
 * Returns the removed rows, then all rows of `after` in order.
 */
export function matchRows(before: Json[], after: Json[], key?: string[]): RowMatch[] {
  const pairs: Pairs = new Map();
  const getKey = (row: Json | undefined): string | undefined => {
    const values = key?.map((pointer) => resolvePointer(row as Json, pointer));
    return values?.includes(undefined) ? undefined : serializeSorted(values as Json);
  };
  pairByIdentity(before, after, pairs, serializeSorted);
  if (key) {
    const repeatedKeys = new Set([
      ...listRepeats(listUnmatched(before, pairs.values()).map((index) => getKey(before[index]))),
      ...listRepeats(listUnmatched(after, pairs.keys()).map((index) => getKey(after[index]))),
    ]);
    pairByIdentity(before, after, pairs, (row) =>
      repeatedKeys.has(getKey(row)) ? undefined : getKey(row),
    );
  } else if (before.length === 1 && after.length === 1) pairs.set(0, 0);
  if (pairs.size < Math.min(before.length, after.length))
    pairBySimilarity(before, after, pairs, [before.map(getKey), after.map(getKey)]);
  return [
    ...listUnmatched(before, pairs.values()).map((beforeIndex) => ({ beforeIndex })),
    ...after.map((_, afterIndex) => ({ beforeIndex: pairs.get(afterIndex), afterIndex })),
  ];
}

function listUnmatched(rows: Json[], matchedIndexes: Iterable<number>): number[] {
  const matched = new Set(matchedIndexes);
  return [...rows.keys()].filter((index) => !matched.has(index));
}

function listRepeats<Item>(items: Item[]): Item[] {
  const seen = new Set<Item>();
  return items.filter((item) => seen.has(item) || !seen.add(item));
}

/** Rows that share an identity are paired in order. */
function pairByIdentity(
  before: Json[],
  after: Json[],
  pairs: Pairs,
  getIdentity: (row: Json) => string | undefined,
): void {
  const candidates = Map.groupBy(listUnmatched(before, pairs.values()).reverse(), (index) =>
    getIdentity(before[index] as Json),
  );
  candidates.delete(undefined);
  for (const afterIndex of listUnmatched(after, pairs.keys())) {
    const beforeIndex = candidates.get(getIdentity(after[afterIndex] as Json))?.pop();
    if (beforeIndex !== undefined) pairs.set(afterIndex, beforeIndex);
  }
}

/** Bounds the cost of scoring a pair of rows. */
const maxIdentifyingColumns = 16;

/** The closest pairs match first, so a column of line numbers does not pair one payee with the next. */
function pairBySimilarity(
  before: Json[],
  after: Json[],
  pairs: Pairs,
  [beforeKeys, afterKeys]: [unknown[], unknown[]],
): void {
  const listIdentifying = (rows: Json[]): Column[] => listColumns(rows).filter(isIdentifying);
  const isLabel = (column: Column): boolean => isIdColumn(column) || isNameColumn(column);
  // Names rank above IDs, which may be line numbers, and so win a tie.
  const rankColumn = (column: Column): number =>
    Number(isLabel(column)) + Number(isNameColumn(column));
  const afterColumns = new Map(listIdentifying(after).map((column) => [column.pointer, column]));
  const columns = listIdentifying(before)
    .filter(({ pointer }) => afterColumns.has(pointer))
    .sort((a, b) => rankColumn(b) - rankColumn(a) || b.values.size - a.values.size)
    .slice(0, maxIdentifyingColumns)
    .map((column) => ({
      isLabel: isLabel(column),
      beforeValues: column.values,
      afterValues: (afterColumns.get(column.pointer) as Column).values,
    }));
  const matchedBefore = new Set(pairs.values());
  const [removed, added] = [
    listUnmatched(before, matchedBefore),
    listUnmatched(after, pairs.keys()),
  ];

  const candidates = columns.flatMap(({ beforeValues, afterValues }) => {
    const removedByValue = Map.groupBy(removed.toReversed(), (index) => beforeValues.get(index));
    removedByValue.delete(undefined);
    return added.flatMap((afterIndex) => {
      const beforeIndex = removedByValue.get(afterValues.get(afterIndex))?.pop();
      if (beforeIndex === undefined || beforeKeys[beforeIndex] !== afterKeys[afterIndex]) return [];
      const present = columns.filter((column) => column.beforeValues.has(beforeIndex));
      const equal = present.filter(
        (column) => column.beforeValues.get(beforeIndex) === column.afterValues.get(afterIndex),
      );
      const isSameRow = equal.length * 2 > present.length || equal.some((column) => column.isLabel);
      return isSameRow ? [{ beforeIndex, afterIndex, score: equal.length }] : [];
    });
  });
  for (const { beforeIndex, afterIndex } of candidates.sort((a, b) => b.score - a.score)) {
    if (matchedBefore.has(beforeIndex) || pairs.has(afterIndex)) continue;
    matchedBefore.add(beforeIndex);
    pairs.set(afterIndex, beforeIndex);
  }
}
