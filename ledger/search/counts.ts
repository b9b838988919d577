import { sql } from "kysely";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import { formatIsoTime } from "../../domain/values.ts";
import type { Ledger } from "../ledger.ts";

// Each query scans an index range of live or recent reviews only, so older reviews add no cost.

export async function countTaggedReviews({ db }: Ledger, tag: string): Promise<number> {
  const { count } = await db
    .selectFrom("tags")
    .select(db.fn.countAll<number>().as("count"))
    .where("tag", "=", tag)
    .executeTakeFirstOrThrow();
  return count;
}

/** The condition repeats that of the partial index `events_of_incomplete_outcomes`. */
export async function countIncompleteOutcomes(
  { db, now }: Ledger,
  periodMs: number,
): Promise<number> {
  const { rows } = await sql<{ count: number }>`select count(*) as count from events
    where type = 'outcome-changed' and event like '%"status":"incomplete"%'
    and at > ${formatIsoTime(now() - periodMs)}`.execute(db);
  return rows[0]?.count ?? 0;
}

export async function findOldestPendingTime({ db }: Ledger): Promise<number | undefined> {
  const oldest = db
    .selectFrom("tags")
    .select("review")
    .where("tag", "=", "status:pending")
    .orderBy("review")
    .limit(1);
  const row = await db
    .selectFrom("reviews")
    .select("snapshot")
    .where("number", "=", oldest)
    .executeTakeFirst();
  return row && Date.parse(decodeReviewState(row.snapshot).state.proposedAt);
}

/** A review that is overdue is swept at least every ten minutes, which bounds the search. */
export async function countOverdueReviews(
  { db, now }: Ledger,
  minDelayMs: number,
): Promise<number> {
  const { count } = await db
    .selectFrom("reviews")
    .select(db.fn.countAll<number>().as("count"))
    .where("sweep_at", "<=", now() + 600_000)
    .where("due_at", "<=", now() - minDelayMs)
    .executeTakeFirstOrThrow();
  return count;
}
