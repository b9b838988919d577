import type { Ledger } from "../ledger.ts";
import type { Channel } from "./channels.ts";

/** After this many turns within the window, a recipient's next ones wait for one more window. */
const burstLimit = { turnCount: 5, windowMs: 30_000 };

/**
 * Returns when `recipient` may be told of more turns, if that is later than now. The turns that
 * wait are due together, so many become one message.
 */
export async function findBurstEndTime(
  { db, now }: Ledger,
  { name, remindAfterMs }: Channel,
  recipient: string,
): Promise<number | undefined> {
  // A delivered turn is stored as a reminder that is due `remindAfterMs` after the delivery.
  const latestDueTime = now() + remindAfterMs;
  const reminders = await db
    .selectFrom("notices")
    .select("due_at")
    .where("channel", "=", name)
    .where("due_at", ">", latestDueTime - burstLimit.windowMs)
    .where("due_at", "<=", latestDueTime)
    .where("recipient", "=", recipient)
    .where("kind", "=", "reminder")
    .orderBy("due_at", "desc")
    .limit(burstLimit.turnCount)
    .execute();
  if (reminders.length < burstLimit.turnCount) return undefined;
  return (reminders[0]?.due_at as number) - remindAfterMs + burstLimit.windowMs;
}
