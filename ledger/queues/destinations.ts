import type { DestinationStatus } from "../../domain/api/destination-status.ts";
import type { SendingDefinition } from "../../domain/config/destinations.ts";
import { defaultConcurrency } from "../../domain/config/send-options.ts";
import { findOpenBreaker } from "../../domain/execution/backpressure.ts";
import { ranks } from "../../domain/execution/queue-ticket.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { formatIsoTime } from "../../domain/values.ts";
import { lockHead, readHead, writeHead } from "../database/heads.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { executeCommand, wakeQueuedReviews } from "../reviews/command-transactions.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { listStalledQueues } from "./wake-ups.ts";

/** With `viewer`, only the destinations of the operations that it operates. */
async function listSendingDestinations(
  ledger: Ledger,
  viewer?: Principal,
): Promise<{ name: string; definition: SendingDefinition }[]> {
  const { destinations, operations } = await readCurrentConfiguration(ledger);
  const visibleNames = Object.entries(operations)
    .filter(([name]) => !viewer || hasPermission(viewer, "operates", name))
    .map(([, { destination }]) => destination);
  return Object.entries(destinations).flatMap(([name, definition]) =>
    definition.type !== "caller" && visibleNames.includes(name) ? [{ name, definition }] : [],
  );
}

export async function listDestinationStatuses(
  ledger: Ledger,
  viewer?: Principal,
): Promise<DestinationStatus[]> {
  const { db } = ledger;
  return Array.fromAsync(
    await listSendingDestinations(ledger, viewer),
    async ({ name, definition }) => {
      const counts = await db
        .selectFrom("queue_entries")
        .select(({ fn }) => ["rank", fn.countAll<number>().as("count")])
        .where("queue", "=", `destination/${name}`)
        .groupBy("rank")
        .execute();
      const getCount = (rank: number): number =>
        Number(counts.find((row) => row.rank === rank)?.count ?? 0);
      const breaker = findOpenBreaker(definition, await readHead(db, "destination", name));
      return {
        name,
        concurrency: definition.concurrency ?? defaultConcurrency,
        queued: getCount(ranks.ready) + getCount(ranks.parked),
        sending: getCount(ranks.active),
        breaker: breaker && {
          openedAt: formatIsoTime(breaker.openedAt),
          retryAt: formatIsoTime(breaker.retryAt),
          failureCount: breaker.failureCount,
          cause: breaker.cause,
        },
      };
    },
  );
}

/** Skips the rest of the breaker's delay, and of the backoff of each action that awaits a resend. */
export async function retryDestination(
  ledger: Ledger,
  operator: Principal,
  name: string,
): Promise<void> {
  const destinations = await listSendingDestinations(ledger, operator);
  if (!destinations.some((destination) => destination.name === name))
    throw new Problem("not-found", `There is no destination ${name} that you operate.`);
  const queue = `destination/${name}` as const;
  await runTransaction(ledger.db, async (transaction) => {
    const head = await lockHead(ledger, transaction, "destination", name);
    if (!head?.breaker) return;
    const breaker = { ...head.breaker, retryAt: ledger.now() };
    await writeHead(transaction, queue, head, { ...head, breaker });
  });
  const delayed = await ledger.db
    .selectFrom("queue_entries")
    .select("review")
    .where("queue", "=", queue)
    .where("ready_at", "is not", null)
    .orderBy("position")
    .execute();
  for (const { review } of delayed)
    await executeCommand(ledger, review, { type: "requeue", skipsBackoff: true });
}

/** Repeats the wake-ups that a crash right after a commit has lost, and applies changed limits. */
export async function repairQueues(ledger: Ledger): Promise<void> {
  for (const queue of await listStalledQueues(ledger)) await wakeQueuedReviews(ledger, [queue]);
}
