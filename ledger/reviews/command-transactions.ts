import type { Command } from "../../domain/review/commands/command.ts";
import { pullContexts } from "../contexts/shared-reads.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { filterWaitedQueues, listWakeableReviews } from "../queues/wake-ups.ts";
import { purgeErasedPages } from "./erasure.ts";

import { type CommittedCommand, PullRequiredError, UnitOfWork } from "./unit-of-work.ts";

/** Runs `work` in one transaction. `work` may run again, so it must have no other side effect. */
export async function runInTransaction<T>(
  ledger: Ledger,
  work: (unit: UnitOfWork) => Promise<T>,
): Promise<T> {
  const { unit, result } = await commitUnit(ledger, work);
  // `work` has committed, so an error here must not fail it. `repairQueues` repeats a lost wake-up.
  await wakeQueuedReviews(ledger, [...unit.changedQueues]).catch(() => {});
  return result;
}

/** Bounds the delay of one request, if many reviews leave a queue in succession. */
const maxWakeUpRounds = 50;

/** Advances the reviews that `queues` now admit, and those that this admits in turn. */
export async function wakeQueuedReviews(ledger: Ledger, queues: string[]): Promise<void> {
  const pendingQueues = new Set(await filterWaitedQueues(ledger, queues));
  let roundCount = 0;
  for (const queue of pendingQueues) {
    if (++roundCount > maxWakeUpRounds) return;
    pendingQueues.delete(queue);
    const ids = await listWakeableReviews(ledger, queue);
    const changedQueues = await Promise.all(
      ids.map(async (id) => {
        const { unit } = await commitUnit(ledger, (unit) =>
          unit.executeCommand(id, { type: "requeue" }),
        );
        return [...unit.changedQueues];
      }),
    );
    for (const waited of await filterWaitedQueues(ledger, [...new Set(changedQueues.flat())]))
      pendingQueues.add(waited);
  }
}

async function commitUnit<T>(
  ledger: Ledger,
  work: (unit: UnitOfWork) => Promise<T>,
): Promise<{ unit: UnitOfWork; result: T }> {
  const pulledKeys = new Set<string>();
  for (;;) {
    try {
      const { unit, result } = await runTransaction(ledger.db, async (db) => {
        const unit = new UnitOfWork({ ...ledger, db }, pulledKeys);
        const result = await work(unit);
        await unit.insertNewReviews();
        return { unit, result };
      });
      if (unit.hasErasure) await purgeErasedPages(ledger);
      for (const id of unit.changedReviewIds) ledger.committed.emit("review", id);
      if (unit.hasFanOut) ledger.committed.emit("fanOut");
      if (unit.wokenReviews.length > 0) ledger.committed.emit("woken", unit.wokenReviews);
      return { unit, result };
    } catch (error) {
      if (!(error instanceof PullRequiredError)) throw error;
      await pullContexts(ledger, error.contexts);
      for (const { key } of error.contexts) pulledKeys.add(key);
    }
  }
}

/** Executes one command in a transaction of its own. */
export function executeCommand(
  ledger: Ledger,
  id: string,
  command: Command,
): Promise<CommittedCommand> {
  return runInTransaction(ledger, (unit) => unit.executeCommand(id, command));
}
