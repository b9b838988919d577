import { setTimeout as sleep } from "node:timers/promises";
import type { Tables } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { buildWatchTag } from "../search/tags.ts";
import { advanceReviews } from "./fan-out-batches.ts";
import { type SignalSender, sendSignalPage, signalRanks } from "./fan-out-signals.ts";
import { deleteFinishedFanOut } from "./fan-outs.ts";

const batchSize = 50;
/** Other processes poll for SQLite's write lock, so it must stay free for a time between batches. */
const sqliteIdleMs = 5;

/**
 * Does the next page of a fan-out's work, and returns whether more remains. A pass advances every
 * dependent of `subject` in the ledger, in batches. Only urgent signals are sent during a pass;
 * the others follow it.
 */
export async function processFanOutPage(
  ledger: Ledger,
  subject: string,
  sendSignals: SignalSender,
): Promise<boolean> {
  const fanOut = await ledger.db
    .selectFrom("fan_outs")
    .selectAll()
    .where("subject", "=", subject)
    .executeTakeFirst();
  if (!fanOut) return false;
  const isPassDue = fanOut.after > 0 || fanOut.serving < fanOut.requested;
  const isPassRunning = isPassDue && (await advanceNextBatch(ledger, fanOut));
  const maxRank = isPassRunning ? signalRanks.urgent : signalRanks.deferrable;
  await sendSignalPage(ledger, subject, maxRank, sendSignals);
  if (isPassRunning && ledger.engine === "sqlite") await sleep(sqliteIdleMs);
  return isPassRunning || !(await deleteFinishedFanOut(ledger, subject));
}

/**
 * Returns whether the pass has more batches. A change during a pass waits for the next pass, so
 * that frequent changes cannot starve the last dependents. `advance` is idempotent, so a batch may
 * be repeated after a crash or by another worker.
 */
async function advanceNextBatch(ledger: Ledger, fanOut: Tables["fan_outs"]): Promise<boolean> {
  const { db } = ledger;
  const { subject } = fanOut;
  const serving = fanOut.after === 0 ? fanOut.requested : fanOut.serving;
  const tags = await db
    .selectFrom("tags")
    .select("review")
    .where("tag", "=", buildWatchTag(subject))
    .where("review", ">", fanOut.after)
    .orderBy("review")
    .limit(batchSize)
    .execute();
  const numbers = tags.map(({ review }) => review);
  const advancedCount =
    numbers.length > 0 ? await advanceReviews(ledger, { subject, request: serving }, numbers) : 0;
  const isLastBatch = numbers.length < batchSize && advancedCount === numbers.length;
  await db
    .updateTable("fan_outs")
    .set({ serving, after: isLastBatch ? 0 : numbers[advancedCount - 1] })
    .where("subject", "=", subject)
    .where("after", "=", fanOut.after)
    .where("serving", "=", fanOut.serving)
    .execute();
  return !isLastBatch;
}
