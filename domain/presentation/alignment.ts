import { diffArrays } from "diff";

/** A run of items that is the same on both sides, or that was replaced. Ends are exclusive. */
export interface AlignedRange {
  isSame: boolean;
  before: [start: number, end: number];
  after: [start: number, end: number];
}

type AppendRange = (isSame: boolean, beforeCount: number, afterCount: number) => void;

/** Aligns two sequences. The ranges cover both, in order, and same and replaced ones alternate. */
export function alignSequences(before: string[], after: string[]): AlignedRange[] {
  const ranges: AlignedRange[] = [];
  const appendRange: AppendRange = (isSame, beforeCount, afterCount) => {
    if (beforeCount + afterCount === 0) return;
    const last = ranges.at(-1);
    const [beforeStart, afterStart] = [last?.before[1] ?? 0, last?.after[1] ?? 0];
    const range: AlignedRange =
      last?.isSame === isSame ? last : { isSame, before: [beforeStart, 0], after: [afterStart, 0] };
    range.before[1] = beforeStart + beforeCount;
    range.after[1] = afterStart + afterCount;
    if (range !== last) ranges.push(range);
  };
  alignWithinBound(before, after, appendRange, (beforeMiddle, afterMiddle) =>
    alignOnUniqueItems(beforeMiddle, afterMiddle, appendRange),
  );
  return ranges;
}

/** Myers' algorithm, whose cost is the square of the edits. Past a bound, it calls `onTooManyEdits`. */
function alignWithinBound(
  before: string[],
  after: string[],
  appendRange: AppendRange,
  onTooManyEdits: (before: string[], after: string[]) => void,
): void {
  const minLength = Math.min(before.length, after.length);
  let head = 0;
  while (head < minLength && before[head] === after[head]) head += 1;
  let tail = 0;
  while (head + tail < minLength && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const beforeMiddle = before.slice(head, before.length - tail);
  const afterMiddle = after.slice(head, after.length - tail);
  const maxEditLength = Math.min(
    1000,
    Math.ceil(4 * Math.sqrt(beforeMiddle.length + afterMiddle.length)),
  );
  const isOneSided = beforeMiddle.length === 0 || afterMiddle.length === 0;
  const parts = isOneSided
    ? []
    : diffArrays(beforeMiddle, afterMiddle, { maxEditLength, timeout: 2000 });
  appendRange(true, head, head);
  if (isOneSided) appendRange(false, beforeMiddle.length, afterMiddle.length);
  if (!parts) onTooManyEdits(beforeMiddle, afterMiddle);
  for (const { added, removed, count } of parts ?? [])
    appendRange(!added && !removed, added ? 0 : count, removed ? 0 : count);
  appendRange(true, tail, tail);
}

/** Patience diff: anchors on the items that occur once on each side, and aligns the gaps. */
function alignOnUniqueItems(before: string[], after: string[], appendRange: AppendRange): void {
  const indexUniqueItems = (items: string[]): Map<string, number> => {
    const indexes = new Map<string, number>();
    for (const [index, item] of items.entries()) indexes.set(item, indexes.has(item) ? -1 : index);
    return indexes;
  };
  const beforeIndexes = indexUniqueItems(before);
  const anchors = [...indexUniqueItems(after)]
    .map(([item, afterIndex]) => ({ beforeIndex: beforeIndexes.get(item) ?? -1, afterIndex }))
    .filter(({ beforeIndex, afterIndex }) => beforeIndex >= 0 && afterIndex >= 0);
  const end = { beforeIndex: before.length, afterIndex: after.length };
  let [beforeStart, afterStart] = [0, 0];
  for (const anchor of [...findLongestIncreasing(anchors), end]) {
    const beforeGap = before.slice(beforeStart, anchor.beforeIndex);
    const afterGap = after.slice(afterStart, anchor.afterIndex);
    const replaceGap = (removed: string[], added: string[]): void =>
      appendRange(false, removed.length, added.length);
    if (anchors.length === 0) replaceGap(beforeGap, afterGap);
    else alignWithinBound(beforeGap, afterGap, appendRange, replaceGap);
    if (anchor !== end) appendRange(true, 1, 1);
    [beforeStart, afterStart] = [anchor.beforeIndex + 1, anchor.afterIndex + 1];
  }
}

/** The longest subsequence of `pairs` in which `beforeIndex` increases. */
export function findLongestIncreasing<Pair extends { beforeIndex: number }>(pairs: Pair[]): Pair[] {
  interface Link {
    pair: Pair;
    previous?: Link;
  }
  const tails: Link[] = [];
  for (const pair of pairs) {
    let [low, high] = [0, tails.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((tails[middle] as Link).pair.beforeIndex < pair.beforeIndex) low = middle + 1;
      else high = middle;
    }
    tails[low] = { pair, previous: tails[low - 1] };
  }
  const result: Pair[] = [];
  for (let link = tails.at(-1); link; link = link.previous) result.push(link.pair);
  return result.reverse();
}
