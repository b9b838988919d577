import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { createGroupCommitter, type TransactionRunner } from "./group-commit.ts";
import { retryOnLockTimeout } from "./lock-retry.ts";
import { isSqliteBusy } from "./sqlite-errors.ts";
import type { Queries } from "./tables.ts";

const groupCommitters = new WeakMap<Queries, TransactionRunner>();

/** From now on, `runTransaction` commits this database's transactions in groups. */
export function commitInGroups(db: Queries): void {
  groupCommitters.set(db, createGroupCommitter(db));
}

/** A conditional write found that another transaction had changed its row. */
export class WriteConflictError extends Error {}

/** A unique violation, a serialisation failure, a deadlock, or a busy file: a conflict with another transaction. */
function isRetryable(error: unknown): boolean {
  if (error instanceof WriteConflictError) return true;
  const { code } = error as { code?: unknown };
  return /^(23505|40001|40P01)$/.test(String(code)) || isSqliteBusy(error);
}

const maxAttempts = 12;

export async function retryOnConflict<T>(work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await work();
    } catch (error) {
      if (attempt === maxAttempts || !isRetryable(error)) throw error;
      await sleep(Math.random() * 5 * attempt ** 2);
    }
  }
}

/** Runs first in a transaction, and throws to roll it back. */
type Precondition = (transaction: Queries) => Promise<void>;

const preconditionScope = new AsyncLocalStorage<{ precondition?: Precondition }>();

/**
 * Applies `precondition` to every transaction that `work` starts before it settles. Work that is
 * shared between callers passes undefined, so that it does not inherit the first caller's.
 */
export async function runWithPrecondition<T>(
  precondition: Precondition | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const scope = { precondition };
  try {
    return await preconditionScope.run(scope, work);
  } finally {
    // Timers and background tasks that `work` started keep its async context.
    scope.precondition = undefined;
  }
}

/** Runs `work` in a transaction, and again from the start after a conflict. */
export function runTransaction<T>(
  db: Queries,
  work: (transaction: Queries) => Promise<T>,
): Promise<T> {
  // Read here, because a group commit runs every callback in the async context of the first.
  const precondition = preconditionScope.getStore()?.precondition;
  const checkAndRun = async (transaction: Queries): Promise<T> => {
    await precondition?.(transaction);
    return work(transaction);
  };
  return retryOnConflict(
    () =>
      groupCommitters.get(db)?.(checkAndRun) ??
      retryOnLockTimeout(() => db.transaction().execute(checkAndRun)),
  );
}
