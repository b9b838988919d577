import { sql } from "kysely";
import { decodeReviewState, type ReviewSnapshot } from "../../domain/review/snapshot.ts";
import { isLive } from "../../domain/review/state.ts";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";

// `fan_out_signals` is an outbox: one row for each workflow that a fan-out has yet to signal.

/** The order in which workflows are signaled. */
export const signalRanks = {
  /** The workflow has a step to run. */
  urgent: 0,
  /** The fan-out could not advance the review, so its workflow must. */
  unadvanced: 1,
  /** The workflow only has to catch up with the ledger. */
  deferrable: 2,
} as const;

export type PendingSignal = Tables["fan_out_signals"];

/** Sends one page of signals. It rejects if any may be lost, and the page is then repeated. */
export type SignalSender = (reviewIds: string[], snapshots: ReviewSnapshot[]) => Promise<void>;

/** Bounds the workflow tasks that one fan-out can queue ahead of another review's. */
const pageSize = 10;
/** Nothing waits for these signals, and each restart in progress slows Temporal for other reviews. */
const deferrablePageSize = 2;
/** If a signaled workflow has not run within this timeout, the sweep treats the signal as lost. */
const signalTimeoutMs = 60_000;

/** A review that is already in the outbox keeps its position, unless its rank improves. */
export async function enqueueSignals(db: Queries, signals: PendingSignal[]): Promise<void> {
  await db
    .insertInto("fan_out_signals")
    .values(signals)
    .onConflict((conflict) =>
      conflict
        .columns(["subject", "review"])
        .doUpdateSet({ rank: sql`excluded.rank` })
        .where(sql<boolean>`excluded.rank < fan_out_signals.rank`),
    )
    .execute();
}

/** Passes the first page of the outbox, up to `maxRank`, to `sendSignals`, and then deletes it. */
export async function sendSignalPage(
  ledger: Ledger,
  subject: string,
  maxRank: number,
  sendSignals: SignalSender,
): Promise<void> {
  const { db } = ledger;
  const page = await db
    .selectFrom("fan_out_signals")
    .select(["review", "rank"])
    .select(sql<string>`(select snapshot from reviews where number = review)`.as("snapshot"))
    .where("subject", "=", subject)
    .where("rank", "<=", maxRank)
    .orderBy("rank")
    .orderBy("request")
    .orderBy("review")
    .limit(pageSize)
    .execute();
  if (page.length === 0) return;
  if (page[0]?.rank === signalRanks.deferrable) page.splice(deferrablePageSize);
  // If another command has finished the review, a signal would only start a needless run.
  const snapshots = page.flatMap(({ rank, snapshot }) => {
    const decoded = decodeReviewState(snapshot);
    return rank === signalRanks.urgent || isLive(decoded.state) ? decoded : [];
  });
  const reviewIds = snapshots.map(({ state }) => state.id);
  if (reviewIds.length > 0) {
    await scheduleSweep(ledger, reviewIds);
    await sendSignals(reviewIds, snapshots);
  }
  await db
    .deleteFrom("fan_out_signals")
    .where("subject", "=", subject)
    .where(
      "review",
      "in",
      page.map(({ review }) => review),
    )
    .execute();
}

async function scheduleSweep(ledger: Ledger, reviewIds: string[]): Promise<void> {
  const now = ledger.now();
  await runTransaction(ledger.db, (transaction) =>
    transaction
      .updateTable("reviews")
      .set({ due_at: now, sweep_at: now + signalTimeoutMs })
      .where("id", "in", reviewIds)
      .where("sweep_at", ">", now + signalTimeoutMs)
      .execute(),
  );
}

/** Whether a fan-out has signaled one of `reviewIds` whose workflow has not read the ledger since. */
export async function hasUnrecordedSignal({ db }: Ledger, reviewIds: string[]): Promise<boolean> {
  const row = await db
    .selectFrom("reviews")
    .select("id")
    .where("id", "in", reviewIds)
    .where(sql<boolean>`sweep_at - due_at = ${sql.lit(signalTimeoutMs)}`)
    .limit(1)
    .executeTakeFirst();
  return row !== undefined;
}
