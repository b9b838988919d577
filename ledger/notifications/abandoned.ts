import type { ExpressionBuilder, ExpressionWrapper, SqlBool } from "kysely";
import type { AbandonedNotification } from "../../domain/api/channel-status.ts";
import { Problem } from "../../domain/problem.ts";
import { getReviewChain } from "../database/chains.ts";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";

const maxListedCount = 20;

/** An abandoned notification is never due, and is kept until it is resent or discarded. */
export function isAbandoned(
  builder: ExpressionBuilder<Tables, "notices">,
): ExpressionWrapper<Tables, "notices", SqlBool> {
  return builder.and([builder("due_at", "is", null), builder("failing_since", "is not", null)]);
}

/** The oldest abandoned notifications of `channel`. */
export async function listAbandonedNotifications(
  { db }: Ledger,
  channel: string,
): Promise<AbandonedNotification[]> {
  const rows = await db
    .selectFrom("notices")
    .innerJoin("events", "events.position", "notices.position")
    .select(["kind", "review", "recipient", "chain", "type", "at"])
    .where("channel", "=", channel)
    .where(isAbandoned)
    .orderBy("notices.position")
    .limit(maxListedCount)
    .execute();
  const prefix = getReviewChain("");
  return rows.map(({ kind, review, recipient, chain, type, at }) => ({
    about: kind === "event" ? type : kind,
    review: review || (chain.startsWith(prefix) ? chain.slice(prefix.length) : undefined),
    recipient: recipient || undefined,
    at,
  }));
}

/** Makes the abandoned and the failing notifications of `channel` due now. */
export function resendNotifications({ db, now }: Ledger, channel: string): Promise<void> {
  return runTransaction(db, async (transaction) => {
    await resetChannel(transaction, channel, { failures: 0, paused_until: 0 });
    const notifications = transaction.updateTable("notices").where("channel", "=", channel);
    await notifications
      .set({ due_at: now(), tries: 0, failing_since: null })
      .where(isAbandoned)
      .execute();
    await notifications.set({ due_at: now() }).where("tries", ">", 0).execute();
  });
}

export function discardAbandonedNotifications({ db }: Ledger, channel: string): Promise<void> {
  return runTransaction(db, async (transaction) => {
    await resetChannel(transaction, channel);
    // The row of a turn stays, so that the next event does not announce that turn again.
    await transaction
      .updateTable("notices")
      .set({ tries: 0, failing_since: null })
      .where("channel", "=", channel)
      .where("kind", "in", ["turn", "reminder"])
      .where(isAbandoned)
      .execute();
    await transaction
      .deleteFrom("notices")
      .where("channel", "=", channel)
      .where(isAbandoned)
      .execute();
  });
}

async function resetChannel(
  transaction: Queries,
  name: string,
  changes?: { failures: 0; paused_until: 0 },
): Promise<void> {
  const { numUpdatedRows } = await transaction
    .updateTable("channels")
    .set({ abandoned: 0, ...changes })
    .where("name", "=", name)
    .executeTakeFirst();
  if (numUpdatedRows === 0n) throw new Problem("not-found", `There is no channel ${name}.`);
}
