import type { Json } from "../../client/index.ts";
import {
  collectKeys,
  getOwnProperty,
  isObject,
  type JsonObject,
  type Path,
  serializeSorted,
} from "../../domain/presentation/json.ts";
import { matchRows } from "../../domain/presentation/row-matching.ts";

type OptionalJson = Json | undefined;

/** The JSON Pointers that identify a row of the array at `path`, if the operation configures them. */
export type RowKeyResolver = (path: Path) => string[] | undefined;

export function isJsonEqual(left: OptionalJson, right: OptionalJson): boolean {
  return left === right || serializeSorted(left) === serializeSorted(right);
}

function isRowList(value: OptionalJson): value is JsonObject[] {
  return Array.isArray(value) && value.every(isObject);
}

/** For each row of `rows`, its index in `base`. An added row has none. */
function findBaseIndexes(base: Json[], rows: Json[], key?: string[]): (number | undefined)[] {
  return matchRows(base, rows, key)
    .filter(({ afterIndex }) => afterIndex !== undefined)
    .map(({ beforeIndex }) => beforeIndex);
}

/** Whether the rows were only changed or removed, and not added or reordered. */
function keepsOrder(baseIndexes: (number | undefined)[]): boolean {
  return baseIndexes.every(
    (baseIndex, index) => baseIndex !== undefined && baseIndex > (baseIndexes[index - 1] ?? -1),
  );
}

/** Applies the changes from `base` to `ours` onto `theirs`. Where both changed a value, ours wins. */
export function mergeThreeWay(
  [base, ours, theirs]: OptionalJson[],
  getRowKey: RowKeyResolver,
  path: Path = [],
): OptionalJson {
  if (isJsonEqual(base, ours)) return theirs;
  if (isJsonEqual(base, theirs)) return ours;
  if (isRowList(base) && isRowList(ours) && isRowList(theirs))
    return mergeRows(base, ours, theirs, getRowKey, path);
  if (!isObject(base) || !isObject(ours) || !isObject(theirs)) return ours;
  return Object.fromEntries(
    collectKeys(theirs, ours).flatMap((key) => {
      const versions = [base, ours, theirs].map((object) => getOwnProperty(object, key));
      const value = mergeThreeWay(versions, getRowKey, [...path, key]);
      return value === undefined ? [] : [[key, value]];
    }),
  );
}

/** The side that added or reordered rows gives the order. If both did, the list is not merged. */
function mergeRows(
  base: Json[],
  ours: Json[],
  theirs: Json[],
  getRowKey: RowKeyResolver,
  path: Path,
): Json[] {
  const ourIndexes = findBaseIndexes(base, ours, getRowKey(path));
  const theirIndexes = findBaseIndexes(base, theirs, getRowKey(path));
  const usesTheirOrder = keepsOrder(ourIndexes);
  if (!usesTheirOrder && !keepsOrder(theirIndexes)) return ours;
  const ourRows = new Map(ourIndexes.map((baseIndex, index) => [baseIndex, ours[index]]));
  const theirRows = new Map(theirIndexes.map((baseIndex, index) => [baseIndex, theirs[index]]));
  const mergeRow = (baseIndex: number): OptionalJson =>
    mergeThreeWay([base[baseIndex], ourRows.get(baseIndex), theirRows.get(baseIndex)], getRowKey, [
      ...path,
      baseIndex,
    ]);
  const [rows, baseIndexes] = usesTheirOrder ? [theirs, theirIndexes] : [ours, ourIndexes];
  const removedIndexes = new Set(base.keys()).difference(new Set(baseIndexes));
  return [
    ...baseIndexes.map((baseIndex, index) =>
      baseIndex === undefined ? rows[index] : mergeRow(baseIndex),
    ),
    ...Array.from(removedIndexes, mergeRow),
  ].filter((row) => row !== undefined);
}

/** The paths where `current` differs from `origin`, and `edited` would replace that change. */
export function listOverwrites(
  [origin, current, edited]: OptionalJson[],
  getRowKey: RowKeyResolver,
  path: Path = [],
): Path[] {
  if (isJsonEqual(origin, current) || isJsonEqual(current, edited)) return [];
  if (isObject(origin) && isObject(current) && isObject(edited))
    return collectKeys(edited, current).flatMap((key) => {
      const versions = [origin, current, edited].map((object) => getOwnProperty(object, key));
      return listOverwrites(versions, getRowKey, [...path, key]);
    });
  if (!isRowList(origin) || !isRowList(current) || !isRowList(edited)) return [path];

  const key = getRowKey(path);
  const originIndexes = findBaseIndexes(origin, current, key);
  const editedOriginIndexes = findBaseIndexes(origin, edited, key);
  return matchRows(current, edited, key).flatMap(({ beforeIndex, afterIndex }) => {
    const originIndex =
      beforeIndex === undefined
        ? editedOriginIndexes[afterIndex ?? -1]
        : originIndexes[beforeIndex];
    const versions = [
      origin[originIndex ?? -1],
      current[beforeIndex ?? -1],
      edited[afterIndex ?? -1],
    ];
    // A removed row has no index in `edited`, so its list stands for it.
    if (afterIndex === undefined) return isJsonEqual(versions[0], versions[1]) ? [] : [path];
    return listOverwrites(versions, getRowKey, [...path, afterIndex]);
  });
}
