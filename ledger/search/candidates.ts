import { type RawBuilder, sql } from "kysely";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import type { Engine } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import type { StoredReview } from "../reviews/persistence.ts";
import { buildNumberCondition, buildScanCondition, buildTagCondition } from "./tag-queries.ts";
import { getTextIndex, type TextQuery } from "./text-index.ts";

/** A review matches a group if it has any of its tags, and a filter if it matches every group. */
export type TagGroup = string[];

export interface Candidate extends StoredReview {
  number: number;
}

/** `groups` are in the order of `sortBySelectivity`. */
export interface IndexQuery {
  groups: TagGroup[];
  text?: TextQuery;
}

const maxTextPageSize = 5000;

/** Counting stops at a bound, so choosing where to start costs the same on any size of ledger. */
export async function sortBySelectivity(
  { db, engine }: Ledger,
  groups: TagGroup[],
): Promise<TagGroup[]> {
  if (groups.length < 2) return groups;
  const counts = groups.map(
    (group, index) =>
      sql`(select count(*) from (select 1 from tags where tag ${buildTagCondition(engine, group)} limit 1000) as bounded) as ${sql.id(String(index))}`,
  );
  const [count = {}] = (await sql<Record<number, number>>`select ${sql.join(counts)}`.execute(db))
    .rows;
  return groups
    .map((group, index) => ({ group, size: count[index] ?? 0 }))
    .sort((a, b) => a.size - b.size)
    .map(({ group }) => group);
}

/** The newest `limit` reviews below the number `before` that the indexes select. */
export async function readCandidates(
  ledger: Ledger,
  { groups, text }: IndexQuery,
  before: number,
  limit: number,
): Promise<Candidate[]> {
  if (!text) return readReviewRows(ledger, buildTagScan(ledger, groups, before, limit), limit);
  const candidates: Candidate[] = [];
  for (let pageSize = limit, below = before; ;) {
    const numbers = await getTextIndex(ledger).findReviews(ledger.db, text, below, pageSize);
    if (numbers.length === 0) return candidates;
    const condition = sql<boolean>`number ${buildNumberCondition(ledger.engine, numbers)}
      ${buildTagProbes(ledger.engine, groups, "reviews.number")}`;
    candidates.push(...(await readReviewRows(ledger, condition, limit - candidates.length)));
    if (candidates.length === limit || numbers.length < pageSize) return candidates;
    // Skips to the next review that the tags select, so a common word and a rare tag meet quickly.
    const scan = buildTagScan(ledger, groups, numbers.at(-1) as number, 1);
    const [next] = await readReviewRows(ledger, scan, 1);
    if (!next) return candidates;
    below = next.number + 1;
    // No page could have reached across a longer skip, so that is no reason to read more.
    if ((numbers.at(-1) as number) - below < maxTextPageSize)
      pageSize = Math.min(4 * pageSize, maxTextPageSize);
  }
}

/** The reviews that meet `condition`, newest first. */
export async function readReviewRows(
  { db }: Ledger,
  condition: RawBuilder<boolean>,
  limit: number,
): Promise<Candidate[]> {
  const rows = await db
    .selectFrom("reviews")
    .select(["number", "seq", "snapshot"])
    .where(condition)
    .orderBy("number", "desc")
    .limit(limit)
    .execute();
  return rows.map(({ snapshot, ...row }) => ({ ...row, ...decodeReviewState(snapshot) }));
}

/** Scalar subqueries, where `exists` would let the planner scan a common tag from end to end. */
export function buildTagProbe(
  engine: Engine,
  group: TagGroup,
  column: string,
): RawBuilder<unknown> {
  return sql`(select 1 from tags as other
    where other.tag ${buildTagCondition(engine, group)} and other.review = ${sql.ref(column)} limit 1)`;
}

function buildTagProbes(engine: Engine, groups: TagGroup[], column: string): RawBuilder<unknown> {
  const probes = groups.map((group) => sql`and ${buildTagProbe(engine, group, column)} = 1`);
  return sql.join(probes, sql` `);
}

/** Scans each tag of the first group backwards through its index, and stops after one page. */
function buildTagScan(
  { engine }: Ledger,
  [first, ...others]: TagGroup[],
  before: number,
  limit: number,
): RawBuilder<boolean> {
  if (!first) return sql`number < ${before}`;
  const scan = sql`select review from tags where tag = scanned.value and review < ${before}
    ${buildTagProbes(engine, others, "tags.review")} order by review desc limit ${limit}`;
  return sql`number ${buildScanCondition(engine, first, scan)}`;
}
