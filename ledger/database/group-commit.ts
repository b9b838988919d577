import { CompiledQuery } from "kysely";
import type { Queries } from "./tables.ts";

export type TransactionRunner = <T>(callback: (transaction: Queries) => Promise<T>) => Promise<T>;

interface QueuedTransaction {
  callback(transaction: Queries): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const maxGroupSize = 32;
const [savepointQuery, releaseQuery, rollbackQuery] = ["savepoint", "release", "rollback to"].map(
  (command) => CompiledQuery.raw(`${command} work`),
) as [CompiledQuery, CompiledQuery, CompiledQuery];

/**
 * PostgreSQL shares one fsync among concurrent commits; SQLite needs this to do the same.
 * Transactions queued in one event loop iteration commit together; no promise settles before that.
 */
export function createGroupCommitter(db: Queries): TransactionRunner {
  const queue: QueuedTransaction[] = [];

  async function commitNextGroup(): Promise<void> {
    const group = queue.splice(0, maxGroupSize);
    if (queue.length > 0) setImmediate(commitNextGroup);
    try {
      const settleCallbacks = await db.transaction().execute(async (transaction) => {
        const settleCallbacks: (() => void)[] = [];
        for (const queued of group) settleCallbacks.push(await runInSavepoint(transaction, queued));
        return settleCallbacks;
      });
      for (const settlePromise of settleCallbacks) settlePromise();
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  return <T>(callback: (transaction: Queries) => Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      if (queue.push({ callback, resolve, reject }) === 1) setImmediate(commitNextGroup);
    });
}

/** If `callback` rejects, rolls back only its writes. Returns a function that settles its promise. */
async function runInSavepoint(
  transaction: Queries,
  { callback, resolve, reject }: QueuedTransaction,
): Promise<() => void> {
  await transaction.executeQuery(savepointQuery);
  const settlePromise = await callback(transaction).then(
    (result) => () => resolve(result),
    async (error) => {
      // If SQLite has rolled back the whole group, as on a full disk, `error` is the cause.
      await transaction.executeQuery(rollbackQuery).catch(() => Promise.reject(error));
      return () => reject(error);
    },
  );
  await transaction.executeQuery(releaseQuery);
  return settlePromise;
}
