import { randomUUID } from "node:crypto";
import { deriveOperationId } from "../../domain/digest.ts";
import { bootstrapAdministratorId } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { isLive, type ReviewState } from "../../domain/review/state.ts";
import { readHead } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";
import { iterateDependentReviews } from "../search/tags.ts";
import { executeCommand } from "./command-transactions.ts";
import { acknowledgeRestore } from "./restore-mark.ts";

/** A review that was unfinished in the backup, and so may have run since. */
export interface UnfinishedReview {
  review: string;
  destination: string;
  target?: string;
  /** The ID under which it would have reached the destination, unless a new round or a retry followed. */
  operationId: string;
  /** The review's status or, once claimed, that of its execution. */
  status: string;
}

const restoreNotice =
  "The ledger was restored from a backup, and what happened after that is lost.";

/**
 * Lists the reviews that a restored ledger could run a second time. With `halt`, it also prevents
 * that, and then ends the pause of claims and sends.
 */
export async function* listUnfinishedReviews(
  ledger: Ledger,
  halt: boolean,
): AsyncGenerator<UnfinishedReview> {
  const { operations = [] } = (await readHead(ledger.db, "configuration", "current")) ?? {};
  // Opening the wrong database makes an empty ledger, which must not be reported as safe.
  if (operations.length === 0)
    throw new Problem("invalid", "This ledger is empty. Is DATABASE_URL the restored database?");
  for (const operation of operations) {
    for await (const page of iterateDependentReviews(ledger.db, `operation/${operation}`)) {
      for (const state of page.map(({ state }) => state).filter(isLive)) {
        const { id, round, attempt, heading } = state;
        const operationId =
          attempt?.operationId ?? deriveOperationId(round.digest, round.attempts + 1);
        const after = halt ? await haltReview(ledger, state, operationId) : state;
        const status = after.attempt?.status ?? after.status;
        yield {
          review: id,
          destination: round.destination.name,
          target: heading?.target,
          operationId,
          status,
        };
      }
    }
  }
  if (halt) await acknowledgeRestore(ledger);
}

async function haltReview(
  ledger: Ledger,
  state: ReviewState,
  operationId: string,
): Promise<ReviewState> {
  if (state.attempt) return (await executeCommand(ledger, state.id, { type: "restored" })).state;
  const reason = `${restoreNotice} Before proposing this again, find out whether it ran: as operation ${operationId}, or under another ID in a later round.`;
  const body = { id: randomUUID(), reason };
  return (
    await executeCommand(ledger, state.id, {
      type: "withdraw",
      sender: bootstrapAdministratorId,
      body,
    })
  ).state;
}
