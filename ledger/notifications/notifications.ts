import type { ExpressionBuilder, ExpressionWrapper, Selectable, SqlBool } from "kysely";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { isAbandoned } from "./abandoned.ts";
import type { Channel } from "./channels.ts";

export type Notification = Selectable<Tables["notices"]>;
export type NewNotification = Omit<Notification, "channel" | "tries" | "failing_since">;

const rowsPerStatement = 200;
const secondMs = 1000;
const maxChannelBackoffMs = 300 * secondMs;
const maxRetryBackoffMs = 900 * secondMs;
const refusalRetryDelayMs = 3600 * secondMs;
const throttlePauseMs = 60 * secondMs;
const deferralMs = 300 * secondMs;
const abandonAfterMs = 7 * 86_400 * secondMs;
/**
 * Up to this many consecutive failures may be specific to the notifications, so they do not pause
 * the channel.
 */
const maxFailuresBeforePause = 2;

function buildKeyFilter(
  notifications: Pick<Notification, "channel" | "review" | "topic" | "recipient">[],
): (
  builder: ExpressionBuilder<Tables, "notices">,
) => ExpressionWrapper<Tables, "notices", SqlBool> {
  return (builder) =>
    builder.or(
      notifications.map(({ channel, review, topic, recipient }) =>
        builder.and({ channel, review, topic, recipient }),
      ),
    );
}

function* splitIntoChunks<T>(items: T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += rowsPerStatement)
    yield items.slice(start, start + rowsPerStatement);
}

/**
 * Atomically advances the channel's cursor to `nextPosition` and inserts `notifications`, so each
 * event is processed once. Deletes the `turn` and `reminder` notifications of `reviewIds` that are
 * not in `notifications`. Returns false if the cursor has moved concurrently.
 */
export function addNotifications(
  ledger: Ledger,
  { name: channel, position }: Channel,
  {
    nextPosition,
    notifications,
    reviewIds,
  }: { nextPosition: number; notifications: NewNotification[]; reviewIds: string[] },
): Promise<boolean> {
  const getKey = ({ review, topic, recipient }: NewNotification): string =>
    `${review} ${topic} ${recipient}`;
  return runTransaction(ledger.db, async (db) => {
    const { numUpdatedRows } = await db
      .updateTable("channels")
      .set({ position: nextPosition })
      .where("name", "=", channel)
      .where("position", "=", position)
      .executeTakeFirst();
    if (numUpdatedRows === 0n) return false;

    const currentKeys = new Set(notifications.map(getKey));
    for (const reviewIdChunk of splitIntoChunks(reviewIds)) {
      const turns = await db
        .selectFrom("notices")
        .selectAll()
        .where("channel", "=", channel)
        .where("review", "in", reviewIdChunk)
        .where("kind", "in", ["turn", "reminder"])
        .execute();
      const obsoleteTurns = turns.filter((turn) => !currentKeys.has(getKey(turn)));
      await deleteNotifications({ db }, obsoleteTurns);
    }
    // These topics recur, and an abandoned notification must not suppress a new one.
    const recurring = notifications.filter(({ kind }) => kind === "stale" || kind === "question");
    for (const chunk of splitIntoChunks(recurring)) {
      const keyFilter = buildKeyFilter(chunk.map((notification) => ({ ...notification, channel })));
      await db.deleteFrom("notices").where(keyFilter).where(isAbandoned).execute();
    }
    for (const chunk of splitIntoChunks(notifications)) {
      await db
        .insertInto("notices")
        .values(chunk.map((notification) => ({ ...notification, channel })))
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
    return true;
  });
}

/** Lists unattempted notifications first, so that one that always fails blocks no other. */
export async function listDueNotifications(
  { db, now }: Ledger,
  { name, paused_until }: Channel,
  limit: number,
  filter: Partial<Pick<Notification, "kind" | "recipient">> = {},
): Promise<Notification[]> {
  if (paused_until > now()) return [];
  const dueQuery = db
    .selectFrom("notices")
    .selectAll()
    .where("channel", "=", name)
    .where("due_at", "<=", now())
    .where((builder) => builder.and(filter))
    .orderBy("due_at")
    .orderBy("position")
    .limit(limit);
  const unattempted = await dueQuery.where("tries", "=", 0).execute();
  if (unattempted.length === limit) return unattempted;
  return [...unattempted, ...(await dueQuery.where("tries", ">", 0).execute())].slice(0, limit);
}

export async function deleteNotifications(
  { db }: Pick<Ledger, "db">,
  notifications: Notification[],
): Promise<void> {
  for (const chunk of splitIntoChunks(notifications))
    await db.deleteFrom("notices").where(buildKeyFilter(chunk)).execute();
}

async function updateNotifications(
  db: Queries,
  notifications: Notification[],
  changes: Partial<Notification>,
): Promise<void> {
  for (const chunk of splitIntoChunks(notifications))
    await db.updateTable("notices").set(changes).where(buildKeyFilter(chunk)).execute();
}

export function deferNotifications(
  { db, now }: Ledger,
  notifications: Notification[],
  dueTime = now() + deferralMs,
): Promise<void> {
  return updateNotifications(db, notifications, { due_at: dueTime });
}

/**
 * A `turn` becomes a `reminder`, and a completed `reminder` is kept without `due_at` to deduplicate
 * the turn. Other kinds are deleted.
 */
async function completeNotifications(
  { db, now }: Ledger,
  { remindAfterMs }: Channel,
  notifications: Notification[],
): Promise<void> {
  const kind = notifications[0]?.kind;
  if (kind !== "turn" && kind !== "reminder") return deleteNotifications({ db }, notifications);
  const due_at = kind === "turn" ? now() + remindAfterMs : null;
  await updateNotifications(db, notifications, {
    kind: "reminder",
    due_at,
    tries: 0,
    failing_since: null,
  });
}

/** `notifications` are of one kind, and were sent as one message. */
export function recordDelivery(
  ledger: Ledger,
  channel: Channel,
  notifications: Notification[],
): Promise<void> {
  return runTransaction(ledger.db, async (db) => {
    await db
      .updateTable("channels")
      .set({ failures: 0, delivered_at: ledger.now() })
      .where("name", "=", channel.name)
      .execute();
    await completeNotifications({ ...ledger, db }, channel, notifications);
  });
}

export interface DeliveryFailure {
  reason: string;
  /** The receiver permanently rejected this message. */
  isRefusal?: boolean;
  /** The receiver responded with a rate limit error. */
  isThrottled?: boolean;
  /** With `isThrottled`: the pause that the receiver asks for, if it exceeds the default. */
  retryAfterMs?: number;
}

/** Schedules a retry of `notifications`, and pauses the channel after consecutive failures. */
export function recordDeliveryFailure(
  ledger: Ledger,
  channel: Channel,
  notifications: Notification[],
  { reason, isRefusal, isThrottled, retryAfterMs = 0 }: DeliveryFailure,
): Promise<void> {
  const now = ledger.now();
  const tries = Math.min(...notifications.map((notification) => notification.tries));
  const failingSince = Math.max(
    ...notifications.map((notification) => notification.failing_since ?? now),
  );
  const shouldAbandon = now - failingSince >= abandonAfterMs;
  const getBackoffMs = (exponent: number, maxMs: number): number =>
    Math.min(secondMs * 2 ** exponent, maxMs);
  return runTransaction(ledger.db, async (db) => {
    const channelUpdate = db.updateTable("channels").where("name", "=", channel.name);
    const updatedChannel = await channelUpdate
      .set((builder) => ({
        // A failed retry adds no information about the channel, and a refusal shows that it is
        // reachable.
        failures: builder("failures", "+", tries === 0 && !isRefusal ? 1 : 0),
        abandoned: builder("abandoned", "+", shouldAbandon ? notifications.length : 0),
        failed_at: now,
        // PostgreSQL cannot store NUL in text.
        failure: reason.replace(/\p{Cc}+/gu, " "),
      }))
      .returning("failures")
      .executeTakeFirst();
    const excessFailures = (updatedChannel?.failures ?? 0) - maxFailuresBeforePause;
    const pauseMs = Math.max(
      excessFailures > 0 ? getBackoffMs(excessFailures, maxChannelBackoffMs) : 0,
      isThrottled ? Math.max(throttlePauseMs, retryAfterMs) : 0,
    );
    if (pauseMs > 0) await channelUpdate.set({ paused_until: now + pauseMs }).execute();

    const delayMs = isRefusal ? refusalRetryDelayMs : getBackoffMs(tries, maxRetryBackoffMs);
    await updateNotifications(db, notifications, {
      due_at: shouldAbandon ? null : now + delayMs,
      tries: tries + 1,
      failing_since: failingSince,
    });
  });
}

export function countNotifications(
  { db, now }: Ledger,
  { name }: Pick<Channel, "name">,
): Promise<{ waiting: number; failing: number; failingSince: number | null }> {
  return db
    .selectFrom("notices")
    .select(({ fn }) => [
      fn.countAll<number>().as("waiting"),
      fn.count<number>("failing_since").as("failing"),
      fn.min("failing_since").as("failingSince"),
    ])
    .where("channel", "=", name)
    .where("due_at", "is not", null)
    .where((builder) => builder("due_at", "<=", now()).or("tries", ">", 0))
    .executeTakeFirstOrThrow();
}
