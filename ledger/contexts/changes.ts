import { listPointerPrefixes } from "../../domain/context-fields.ts";
import { hashText } from "../../domain/digest.ts";
import { type Difference, formatPointer } from "../../domain/pointers.ts";
import type { ContextDependency } from "../../domain/review/inputs.ts";
import type { Queries } from "../database/tables.ts";

/*
 * `context_changes` holds each revision's difference. `context_paths` indexes it: for each pointer,
 * the last revision that replaced its value, and the last that changed anything below it. The index
 * has false positives but no false negatives, so the differences are read only after a match.
 */

/** Bounds the index rows that one revision writes. */
const maxPathsPerRevision = 200;

/** Hashed, because a pointer may be too long to index or hold a NUL, which PostgreSQL refuses. */
function toPath(kind: "at" | "below", pointer: string): string {
  return `${kind}:${pointer && hashText(pointer).slice(-32)}`;
}

/** Breadth first. A value whose changed children exceed the bound is indexed as replaced. */
function listChangedPaths(difference: Difference): string[] {
  const paths = new Set<string>();
  const queue: [string, Difference][] = difference ? [["", difference]] : [];
  for (const [pointer, node] of queue) {
    const children = Object.entries(node);
    const isReplaced = node === true || queue.length + children.length > maxPathsPerRevision;
    paths.add(toPath(isReplaced ? "at" : "below", pointer));
    if (isReplaced) continue;
    for (const [key, child] of children) queue.push([pointer + formatPointer([key]), child]);
  }
  return [...paths];
}

async function indexChange(
  transaction: Queries,
  key: string,
  revision: number,
  difference: Difference,
): Promise<void> {
  const rows = listChangedPaths(difference).map((path) => ({ key, path, revision }));
  if (rows.length === 0) return;
  await transaction
    .insertInto("context_paths")
    .values(rows)
    .onConflict((conflict) => conflict.columns(["key", "path"]).doUpdateSet({ revision }))
    .execute();
}

export async function recordContextChange(
  transaction: Queries,
  key: string,
  revision: number,
  difference: Difference,
): Promise<void> {
  await transaction
    .insertInto("context_changes")
    .values({ key, revision, difference: JSON.stringify(difference) })
    .execute();
  await indexChange(transaction, key, revision, difference);
}

/** Differences name the facts' keys. `true` means that everything changed, which is always safe. */
export async function eraseContextChanges(
  transaction: Queries,
  key: string,
  currentRevision: number,
): Promise<void> {
  await transaction
    .updateTable("context_changes")
    .set({ difference: "true" })
    .where("key", "=", key)
    .execute();
  await transaction.deleteFrom("context_paths").where("key", "=", key).execute();
  await indexChange(transaction, key, currentRevision, true);
}

/** Returns differences that together cover every change to `fields` of `key` after `revision`. */
export async function readContextChanges(
  db: Queries,
  { key, revision, fields = [""] }: ContextDependency,
): Promise<Difference[]> {
  const paths = fields.flatMap((field) => [
    toPath("below", field),
    ...listPointerPrefixes(field).map((prefix) => toPath("at", prefix)),
  ]);
  const match = await db
    .selectFrom("context_paths")
    .select("revision")
    .where("key", "=", key)
    .where("path", "in", [...new Set(paths)])
    .where("revision", ">", revision)
    .limit(1)
    .executeTakeFirst();
  if (!match) return [];
  const rows = await db
    .selectFrom("context_changes")
    .select("difference")
    .distinct()
    .where("key", "=", key)
    .where("revision", ">", revision)
    .execute();
  return rows.map(({ difference }) => JSON.parse(difference));
}
