import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { FeedEntry } from "../../domain/api/queries.ts";
import type { Review } from "../../domain/api/review.ts";
import { hashJson } from "../../domain/digest.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { mayReadReview } from "../../domain/policy/access.ts";
import { buildReviewUrl } from "../../domain/presentation/review-url.ts";
import { bootstrapAdministratorId, type Principal } from "../../domain/principal.ts";
import type { Json } from "../../domain/values.ts";
import {
  type Channel,
  getPrincipal,
  type Ledger,
  listDueNotifications,
  loadReviewView,
  loadViewer,
  type Notification,
  readFeed,
  readVisibleState,
} from "../../ledger/index.ts";
import { hasApproved } from "./audience.ts";
import { broadcastRecipient } from "./collection.ts";
import { buildMessageContent, type MessageContent } from "./messages.ts";
import { getTopic, type MessageKind } from "./topics.ts";

/** Notifications of one kind for one recipient, sent as one message. */
export type Batch = [Notification, ...Notification[]];

/** `id` is the same on every delivery attempt. */
export type Message = { id: string; to?: string; content: MessageContent };
export type WebhookMessage = { id: string; body: Json };

/**
 * Above this count, as when one fact reopens thousands of rounds, notifications are combined into
 * one message.
 */
const maxUnbatchedCount = 10;
const maxBatchSize = 1000;
const pageSize = 200;

/** Yields the next page of the channel's due notifications, grouped into batches. */
export async function* iterateDueBatches(ledger: Ledger, channel: Channel): AsyncGenerator<Batch> {
  const batchedKeys = new Set<string>();
  for (const notification of await listDueNotifications(ledger, channel, pageSize)) {
    const { kind, recipient } = notification;
    if (kind === "event" || kind === "update") yield [notification];
    else if (!batchedKeys.has(`${kind}/${recipient}`)) {
      batchedKeys.add(`${kind}/${recipient}`);
      const group = await listDueNotifications(ledger, channel, maxBatchSize, { kind, recipient });
      if (group.length > maxUnbatchedCount) yield group as Batch;
      else yield* group.map((member): Batch => [member]);
    }
  }
}

/** Builds the payload that Standard Webhooks recommends: `type`, `timestamp` and `data`. */
export async function buildWebhookMessage(
  ledger: Ledger,
  { position }: Notification,
  publicUrl: string | undefined,
): Promise<WebhookMessage> {
  const administrator = await getPrincipal(ledger, bootstrapAdministratorId);
  const entry = (await readFeed(ledger, administrator, position - 1, 1)).events[0] as FeedEntry;
  const { chain, event, at, hash, review } = entry;
  const type = `${chain.split("/")[0]}.${event.type.replaceAll("-", "_")}`;
  const link = review && publicUrl && buildReviewUrl(publicUrl, review.id);
  const body = { type, timestamp: at, data: { ...entry, link } } as Json;
  return { id: `evt_${hash.slice(-32)}`, body };
}

/**
 * Builds the message for the notifications in `batch` that are still current and that the recipient
 * may read. `deferred` are turns in a stale round, which may become current again without an event.
 */
export async function buildMessage(
  ledger: Ledger,
  { definition }: Channel,
  batch: Batch,
  publicUrl: string,
): Promise<{ message?: Message; included: Notification[]; deferred: Notification[] }> {
  const [{ kind, recipient }] = batch;
  const administrator = await getPrincipal(ledger, bootstrapAdministratorId);
  const principal =
    recipient === broadcastRecipient
      ? undefined
      : await loadViewer(ledger, await getPrincipal(ledger, recipient));
  const reviews = new Map<Notification, Review>();
  const deferred: Notification[] = [];
  for (const notification of principal && !principal.email ? [] : batch) {
    await yieldToEventLoop();
    const review = await loadNotifiableReview(ledger, notification, administrator, principal);
    // The channel's `operations` or the review may have changed since the notification was created.
    if (!review || !matchesAnyPattern(definition.operations ?? ["*"], review.operation)) continue;
    if (
      kind === "held" &&
      !review.explanation.preconditions?.some(({ status }) => status === "unmet")
    )
      continue;
    if (kind !== "turn" && kind !== "reminder") reviews.set(notification, review);
    else if (review.status === "stale") deferred.push(notification);
    else if (principal ? review.you.seats.some((seat) => seat.isTurn) : review.status === "pending")
      reviews.set(notification, review);
  }
  const included = [...reviews.keys()];
  if (included.length === 0) return { included, deferred };
  const content = buildMessageContent(
    kind as MessageKind,
    [...reviews.values()],
    principal?.id,
    publicUrl,
  );
  const keys = included.map(({ channel, review, position }) => [channel, review, position]);
  const id = hashJson([ledger.id, kind, recipient, keys]).slice(-32);
  return { included, deferred, message: { id, to: principal?.email, content } };
}

async function loadNotifiableReview(
  ledger: Ledger,
  { review: id, kind, topic }: Notification,
  administrator: Principal,
  principal: Principal | undefined,
): Promise<Review | undefined> {
  const stored = await readVisibleState(ledger, administrator, id);
  const { state } = stored;
  const viewer = principal ?? administrator;
  if (!mayReadReview(state, viewer) || getTopic(kind as MessageKind, state) !== topic)
    return undefined;
  if (kind === "blocked" && !stored.schedule.isBlocked) return undefined;
  if (kind === "stale" && hasApproved(state, viewer.id)) return undefined;
  return loadReviewView(ledger, viewer, stored, { brief: true });
}
