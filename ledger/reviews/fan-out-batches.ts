import { sql } from "kysely";
import { listDependencies } from "../../domain/review/input-phases.ts";
import { generateSalt } from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { buildNumberCondition } from "../search/tag-queries.ts";
import { runInTransaction } from "./command-transactions.ts";
import { enqueueSignals, type PendingSignal, signalRanks } from "./fan-out-signals.ts";
import { decodeReviewRow, type ReviewRow } from "./persistence.ts";
import { type CommittedCommand, PullRequiredError, type UnitOfWork } from "./unit-of-work.ts";

/**
 * A batch holds the event loop, and SQLite's write lock or its reviews' row locks. A limit on elapsed
 * time would shrink the batches of a busy machine, which makes them cost more.
 */
const maxBatchCpuMs = 40;
/** A review's record is at least as large as the content that a command loads for it. */
const maxBatchRecordBytes = 2 * 1024 * 1024;
const command = { type: "advance" } as const;

type FanOutPass = Pick<PendingSignal, "subject" | "request">;

/**
 * Runs `advance` on a prefix of the reviews `numbers`, which ascend, and enqueues their signals in
 * the same transaction. Returns the length of the prefix. A review whose command throws is left to
 * its workflow, which reports the error.
 */
export async function advanceReviews(
  ledger: Ledger,
  pass: FanOutPass,
  numbers: number[],
): Promise<number> {
  try {
    return await runInTransaction(ledger, (unit) => advanceBatch(unit, pass, numbers));
  } catch {
    for (const review of numbers) {
      if (numbers.length > 1) await advanceReviews(ledger, pass, [review]);
      else await enqueueSignals(ledger.db, [{ ...pass, review, rank: signalRanks.unadvanced }]);
    }
    return numbers.length;
  }
}

async function advanceBatch(
  unit: UnitOfWork,
  pass: FanOutPass,
  numbers: number[],
): Promise<number> {
  const rows = await lockReviewRows(unit.ledger, numbers);
  const inputs = await unit.loadInputs(rows.map((snapshot) => ({ snapshot, command })));
  const cpuLimitMs = getCpuTimeMs() + maxBatchCpuMs;
  const signals: PendingSignal[] = [];
  const sharedContexts: PullRequiredError["contexts"] = [];
  let processedCount = 0;
  for (const row of rows) {
    if (processedCount > 0 && getCpuTimeMs() > cpuLimitMs) break;
    processedCount += 1;
    // Its caller is running the action, and the report records the change.
    if (row.schedule.hasNoWorkflow) continue;
    const rank = await unit
      .applyCommand(row.state.id, command, row, { ...inputs, salt: generateSalt() })
      .then(getSignalRank, (error) => {
        if (!(error instanceof PullRequiredError)) throw error;
        // The batch reads only a source that its reviews share, so a hung one delays no other review.
        sharedContexts.push(...error.contexts.filter(({ key }) => isSharedContext(key, rows)));
        return signalRanks.unadvanced;
      });
    signals.push({ ...pass, review: row.number, rank });
  }
  // All at once, so that the reads are concurrent and the batch is rolled back only once.
  if (sharedContexts.length > 0) throw new PullRequiredError(sharedContexts);
  if (signals.length > 0) await enqueueSignals(unit.ledger.db, signals);
  return processedCount;
}

/** Takes all its locks in one order, and before any head's, as a single command does. */
async function lockReviewRows(
  { db, engine }: Ledger,
  numbers: number[],
): Promise<Required<ReviewRow>[]> {
  const storedRows = await db
    .selectFrom("reviews")
    .selectAll()
    .where(sql<boolean>`number ${buildNumberCondition(engine, numbers)}`)
    .orderBy("number")
    .$if(engine === "postgres", (query) => query.forUpdate())
    .execute();
  const rows: Required<ReviewRow>[] = [];
  let recordBytes = 0;
  for (const storedRow of storedRows) {
    const row = decodeReviewRow(storedRow);
    rows.push(row);
    // Release 0.1.0 kept no count.
    recordBytes += row.schedule.recordBytes ?? maxBatchRecordBytes / 8;
    if (recordBytes > maxBatchRecordBytes) break;
  }
  return rows;
}

function getCpuTimeMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

function isSharedContext(key: string, rows: ReviewRow[]): boolean {
  return rows.filter((row) => listDependencies(row).includes(`context/${key}`)).length > 1;
}

/** A `replyTo` workflow that has been told a result may have to be told again. */
function getSignalRank({ next, schedule }: CommittedCommand): number {
  const isUrgent = next?.step !== "wait" || schedule.signaledResultKey;
  return isUrgent ? signalRanks.urgent : signalRanks.deferrable;
}
