import { diffJson } from "../pointers.ts";
import { isObject } from "../presentation/json.ts";
import type { ContentReader, Draft, PacketOutline } from "../review/packet.ts";
import type { Round } from "../review/state.ts";
import { getOwnValue, type Json } from "../values.ts";

/** Consecutive revisions by one author, with the digests of the drafts before and after them. */
type Edit = { author: string; before: string; after: string };

/** Older edits are presumed to remain, so that a revision loads a bounded number of drafts. */
const maxComparedEdits = 10;

/** Everyone whose edit is in the round's action. Release 0.1.0 recorded only the latest author. */
export function listEditors({ revision, author, editors }: Round): string[] {
  return editors ?? (revision > 1 ? [author] : []);
}

/** `outlines` are the review's rounds so far, in any order. */
export function collectEdits(outlines: PacketOutline[]): { older: Edit[]; recent: Edit[] } {
  const edits: Edit[] = [];
  const sorted = outlines.toSorted((a, b) => a.round - b.round);
  sorted.forEach(({ author, draft }, index) => {
    const before = sorted[index - 1]?.draft;
    if (!before || before === draft) return;
    const last = edits.at(-1);
    if (last?.author === author) last.after = draft;
    else edits.push({ author, before, after: draft });
  });
  return { older: edits.slice(0, -maxComparedEdits), recent: edits.slice(-maxComparedEdits) };
}

/** The authors of the edits of which something remains in `draft`. */
export function findRemainingEditors(
  { older, recent }: ReturnType<typeof collectEdits>,
  draft: Draft,
  readContent: ContentReader,
): string[] {
  const selectReviewed = (source: unknown): Json => {
    const { action, contexts } = source as Draft;
    return { ...action, contexts } as Json;
  };
  const remaining = recent.filter(({ before, after }) =>
    hasRemainingEdit(
      selectReviewed(readContent(before)),
      selectReviewed(readContent(after)),
      selectReviewed(draft),
    ),
  );
  return [...older, ...remaining].map(({ author }) => author);
}

/** Whether part of the change from `before` to `after` is in `current`. True if that is undecidable. */
function hasRemainingEdit(
  before: Json | undefined,
  after: Json | undefined,
  current: Json | undefined,
): boolean {
  if (isObject(before) && isObject(after) && isObject(current)) {
    return [...new Set([...Object.keys(before), ...Object.keys(after)])].some((key) =>
      hasRemainingEdit(
        getOwnValue(before, key),
        getOwnValue(after, key),
        getOwnValue(current, key),
      ),
    );
  }
  if (!diffJson(before, after) || !diffJson(before, current)) return false;
  // Only a scalar can be replaced, by an unrelated one of its type. Anything else may have moved.
  if (typeof after !== typeof current || typeof after === "object") return true;
  if (typeof after !== "string" || typeof current !== "string") return after === current;
  return current.includes(after) || !collectWords(after).isDisjointFrom(collectWords(current));
}

function collectWords(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
}
