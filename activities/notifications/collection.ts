import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { FeedEntry } from "../../domain/api/queries.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { bootstrapAdministratorId, type Principal } from "../../domain/principal.ts";
import type { ReviewEvent } from "../../domain/review/events.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import {
  addNotifications,
  type Channel,
  getFeedEndPosition,
  getPrincipal,
  type Ledger,
  listAllPrincipals,
  listCurrentChannels,
  listDueNotifications,
  type NewNotification,
  readAwaitedReviewers,
  readFeed,
  readVisibleState,
} from "../../ledger/index.ts";
import { buildSlackTurns, buildSlackUpdates } from "../slack/collection.ts";
import { findAudience } from "./audience.ts";
import { buildDelegationNotifications } from "./delegations.ts";
import { getTopic, type MessageKind } from "./topics.ts";

/** The recipient key on channels without per-principal addresses (Slack, webhooks). */
export const broadcastRecipient = "";

const pageSize = 200;
/** Limits the work per run, so that a channel with a large backlog does not starve the others. */
const maxPagesPerRun = 10;
/** The first reconciliation settles most unknown outcomes, and a retried read ends most blocks. */
const delaysMs: Partial<Record<MessageKind, number>> = { unknown: 3000, blocked: 60_000 };

/**
 * Converts each channel's new events into notifications. Returns the names of the channels with
 * notifications due.
 */
export async function collectNotifications(ledger: Ledger): Promise<string[]> {
  const channels = await listCurrentChannels(ledger);
  if (channels.length === 0) return [];
  const endPosition = await getFeedEndPosition(ledger);
  const dueChannelNames: string[] = [];
  for (const channel of channels) {
    for (
      let pageCount = 0;
      channel.position < endPosition && pageCount < maxPagesPerRun;
      pageCount += 1
    ) {
      const collected = await collectPage(ledger, channel);
      if (!(await addNotifications(ledger, channel, collected))) break;
      channel.position = collected.nextPosition;
      // SQLite's queries never yield to the event loop by themselves.
      await yieldToEventLoop();
    }
    if ((await listDueNotifications(ledger, channel, 1)).length > 0)
      dueChannelNames.push(channel.name);
  }
  return dueChannelNames;
}

async function collectPage(
  ledger: Ledger,
  channel: Channel,
): Promise<Parameters<typeof addNotifications>[2]> {
  const { type, operations } = channel.definition;
  const administrator = await getPrincipal(ledger, bootstrapAdministratorId);
  const feed = await readFeed(ledger, administrator, channel.position, pageSize);
  const nextPosition = Number(feed.next);
  const entries = feed.events.filter(
    ({ review }) => !operations || (review && matchesAnyPattern(operations, review.operation)),
  );
  if (type === "webhook") {
    const notifications = entries.map(({ position }): NewNotification => {
      const key = { review: "", topic: String(position), recipient: broadcastRecipient };
      return { ...key, kind: "event", position, due_at: ledger.now() };
    });
    return { nextPosition, notifications, reviewIds: [] };
  }

  const reviewIds = [...new Set(entries.flatMap(({ review }) => review?.id ?? []))];
  const principals = reviewIds.length > 0 ? await listAllPrincipals(ledger) : [];
  const notifications: NewNotification[] = [];
  const build = type === "slack-app" ? buildSlackTurns : buildNotifications;
  for (const id of reviewIds) {
    const snapshot = await readVisibleState(ledger, administrator, id);
    const reviewEntries = entries.filter(({ review }) => review?.id === id);
    notifications.push(...(await build(ledger, channel, snapshot, reviewEntries, principals)));
  }
  if (type === "slack-app")
    for (const update of await buildSlackUpdates(ledger, feed.events)) notifications.push(update);
  for (const entry of feed.events)
    notifications.push(...(await buildDelegationNotifications(ledger, channel, entry)));
  return { nextPosition, notifications, reviewIds };
}

async function buildNotifications(
  ledger: Ledger,
  { definition, remindAfterMs }: Channel,
  snapshot: ReviewSnapshot,
  entries: FeedEntry[],
  principals: Principal[],
): Promise<NewNotification[]> {
  const { state } = snapshot;
  const notifications: NewNotification[] = [];
  const selectRecipients = (principalIds: string[]): string[] =>
    definition.type === "slack"
      ? [broadcastRecipient]
      : principals
          .filter(({ id, email }) => email && principalIds.includes(id))
          .map(({ id }) => id);
  const addNotification = (
    kind: MessageKind,
    recipient: string,
    position: number,
    delayMs = 0,
  ): void => {
    const topic = getTopic(kind, state);
    const due_at = ledger.now() + delayMs;
    if (topic) notifications.push({ review: state.id, topic, recipient, kind, position, due_at });
  };

  for (const entry of entries) {
    // An entry with a `review` belongs to that review's chain, so its event is a `ReviewEvent`.
    const audience = await findAudience(
      ledger,
      entry as FeedEntry & { event: ReviewEvent },
      state,
      principals,
    );
    if (!audience) continue;
    for (const recipient of selectRecipients(audience.principalIds))
      addNotification(audience.kind, recipient, entry.position, delaysMs[audience.kind]);
  }
  const { position } = entries.at(-1) as FeedEntry;
  const awaitedReviewers = await readAwaitedReviewers(ledger, snapshot);
  for (const recipient of selectRecipients(awaitedReviewers.map(({ principal }) => principal))) {
    // A `stale` message already says that it is the recipient's turn, so only schedule the
    // reminder.
    const hasStaleNotification = notifications.some(
      (notification) => notification.kind === "stale" && notification.recipient === recipient,
    );
    if (hasStaleNotification) addNotification("reminder", recipient, position, remindAfterMs);
    else addNotification("turn", recipient, position);
  }
  return notifications;
}
