import { WebAPIPlatformError, WebAPIRateLimitedError, type WebClient } from "@slack/web-api";
import type { Secrets } from "../../connectors/secrets.ts";
import type { Review, Seat } from "../../domain/api/review.ts";
import type { SlackAppChannel } from "../../domain/config/notifications.ts";
import { hashJson } from "../../domain/digest.ts";
import { mayReadReview } from "../../domain/policy/access.ts";
import { hasAccessExpired } from "../../domain/policy/access-expiry.ts";
import { allowsSlackDecisions, listSlackUserIds } from "../../domain/policy/slack.ts";
import { buildReviewUrl } from "../../domain/presentation/review-url.ts";
import { bootstrapAdministratorId } from "../../domain/principal.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import {
  type DeliveryFailure,
  deleteSlackMessage,
  findSlackMessage,
  getPrincipal,
  type Ledger,
  loadReviewView,
  loadViewer,
  type Notification,
  readCurrentConfiguration,
  readVisibleState,
  type SlackMessage,
  saveSlackMessage,
} from "../../ledger/index.ts";
import type { Batch } from "../notifications/batches.ts";
import { getTopic } from "../notifications/topics.ts";
import {
  buildDecisionContent,
  buildLinkContent,
  buildStatusContent,
  buildTooLongContent,
  type SlackContent,
} from "./blocks.ts";
import { createSlackClient } from "./client.ts";

interface DeliveryContext {
  ledger: Ledger;
  api: WebClient;
  publicUrl: string;
}

/** A review as one recipient may see it in Slack. */
interface RecipientView {
  state: ReviewState;
  userIds: string[];
  /** Absent if the recipient may not read it, or not in Slack. */
  review?: Review;
  /** The seats in which it is the recipient's turn, on the topic that was asked about. */
  seats: Seat[];
  /** The recipient is then still notified of a turn, but sees no content. */
  isAccessExpired?: boolean;
}

/** Delivers the turns, reminders or update in `batch`. The result is that of `sendBatch`. */
export async function sendSlackBatch(
  ledger: Ledger,
  definition: SlackAppChannel,
  batch: Batch,
  secrets: Secrets,
  publicUrl: string,
): Promise<{ included: Notification[]; deferred?: Notification[]; failure?: DeliveryFailure }> {
  await using client = createSlackClient(definition, secrets);
  const context = { ledger, api: client.api, publicUrl };
  const included: Notification[] = [];
  const deferred: Notification[] = [];
  try {
    if (batch[0].kind === "update") {
      const message = await findSlackMessage(ledger, batch[0]);
      return { included: message && (await refreshMessage(context, message)) ? batch : [] };
    }
    let turnView: RecipientView | undefined;
    for (const notification of batch) {
      const view = await loadRecipientView(ledger, notification, { brief: true });
      if (view.review?.status === "stale") deferred.push(notification);
      else if (view.seats.length > 0) {
        included.push(notification);
        turnView = view;
      }
    }
    if (turnView && included.length === 1)
      await announceTurn(context, included[0] as Notification, turnView);
    else if (turnView) {
      const text = `It is your turn on ${included.length} reviews.`;
      await postMessage(context, turnView, buildLinkContent(text, `${publicUrl}/`));
    }
    return { included, deferred };
  } catch (error) {
    const reason = secrets.formatError(error);
    if (!(error instanceof WebAPIRateLimitedError)) return { included: batch, failure: { reason } };
    const retryAfterMs = error.retryAfter * 1000;
    return { included: batch, failure: { reason, isThrottled: true, retryAfterMs } };
  }
}

async function loadRecipientView(
  ledger: Ledger,
  { review: id, recipient, topic }: Pick<Notification, "review" | "recipient" | "topic">,
  options: { brief: boolean },
): Promise<RecipientView> {
  const administrator = await getPrincipal(ledger, bootstrapAdministratorId);
  const stored = await readVisibleState(ledger, administrator, id);
  const { state } = stored;
  const viewer = await loadViewer(ledger, await getPrincipal(ledger, recipient));
  const userIds = listSlackUserIds(viewer);
  const isVisible =
    userIds.length > 0 &&
    mayReadReview(state, viewer) &&
    allowsSlackDecisions(state, await readCurrentConfiguration(ledger));
  if (!isVisible) return { state, userIds, seats: [] };
  const review = await loadReviewView(ledger, viewer, stored, options);
  const seats = getTopic("turn", state) === topic ? review.you.seats : [];
  const isAccessExpired = hasAccessExpired(viewer, ledger.now());
  return { state, userIds, review, seats: seats.filter(({ isTurn }) => isTurn), isAccessExpired };
}

/**
 * Posts a link, stores the message's ID, and only then adds the content. A post whose response is
 * lost therefore leaves nothing that an erasure could not reach.
 */
async function announceTurn(
  context: DeliveryContext,
  { review, recipient, topic, kind, position }: Notification,
  view: RecipientView,
): Promise<void> {
  const { ledger, publicUrl } = context;
  const notification = `${kind}/${position}`;
  let message = await findSlackMessage(ledger, { review, recipient });
  if (message?.notification !== notification) {
    if (message) await clearMessage(context, message, "A newer message replaces this one.");
    const { round, operation } = view.state.round;
    const text = `${kind === "turn" ? "Your turn" : "Reminder"}: ${operation} ${review}`;
    const content = buildLinkContent(text, buildReviewUrl(publicUrl, review));
    const posted = await postMessage(context, view, content);
    message = { review, recipient, topic, round, notification, content_key: "", ...posted };
    await saveSlackMessage(ledger, message);
  }
  await refreshMessage(context, message);
}

/** Makes `message` show the review's current state. Returns false if it already did. */
async function refreshMessage(context: DeliveryContext, message: SlackMessage): Promise<boolean> {
  const { ledger, publicUrl } = context;
  const view = await loadRecipientView(ledger, message, { brief: false });
  const { state, review, seats } = view;
  const emptyReason = findEmptyReason(message, view);
  if (emptyReason || !review) {
    await clearMessage(context, message, emptyReason ?? "It can no longer be shown in Slack.");
    return true;
  }
  const url = buildReviewUrl(publicUrl, state.id);
  const statusContent = buildStatusContent(review, url);
  // Buttons stay where they are, unless the seats change or a press has used their idempotency key.
  const lastUncounted = review.explanation.notCounted.findLast(
    ({ principal }) => principal === message.recipient,
  );
  const contentKey = hashJson(
    seats.length > 0 ? [seats.map(({ role }) => role), lastUncounted?.id] : statusContent,
  );
  if (contentKey === message.content_key) return false;

  await saveSlackMessage(ledger, { ...message, content_key: "" });
  if (seats.length === 0) await updateMessage(context, message, statusContent);
  else {
    const tooLongContent = buildTooLongContent(review, seats, url);
    const content = buildDecisionContent(review, seats, url) ?? tooLongContent;
    await updateMessage(context, message, content).catch((error: unknown) => {
      // Slack does not document the limit that this error enforces.
      if (!isSlackError(error, "msg_blocks_too_long")) throw error;
      return updateMessage(context, message, tooLongContent);
    });
  }
  await saveSlackMessage(ledger, { ...message, content_key: contentKey });
  return true;
}

function findEmptyReason(
  { round, slack_user }: SlackMessage,
  { state, userIds, isAccessExpired }: RecipientView,
): string | undefined {
  if (state.erased) return "Its content has been erased.";
  if (!userIds.includes(slack_user)) return "It can no longer be shown to this Slack account.";
  if (isAccessExpired) return "Your access has expired. Sign in to the inbox to restore it.";
  if (state.round.round !== round)
    return `Round ${round} is out of date, and a new one has opened.`;
  return undefined;
}

async function clearMessage(
  context: DeliveryContext,
  message: SlackMessage,
  reason: string,
): Promise<void> {
  const url = buildReviewUrl(context.publicUrl, message.review);
  await updateMessage(
    context,
    message,
    buildLinkContent(`Review ${message.review}: ${reason}`, url),
  );
  await deleteSlackMessage(context.ledger, message);
}

async function postMessage(
  { api }: DeliveryContext,
  { userIds }: RecipientView,
  content: SlackContent,
): Promise<Pick<SlackMessage, "slack_user" | "conversation" | "ts">> {
  const userId = userIds[0] as string;
  const options = { channel: userId, mrkdwn: false, unfurl_links: false, unfurl_media: false };
  const { channel, ts } = await api.chat.postMessage({ ...content, ...options });
  return { slack_user: userId, conversation: channel as string, ts: ts as string };
}

/** A message that Slack has deleted, as under a retention policy, needs no update. */
async function updateMessage(
  { api }: DeliveryContext,
  { conversation, ts }: SlackMessage,
  content: SlackContent,
): Promise<void> {
  try {
    await api.chat.update({ ...content, channel: conversation, ts, parse: "none" });
  } catch (error) {
    if (!isSlackError(error, "message_not_found", "channel_not_found")) throw error;
  }
}

function isSlackError(error: unknown, ...codes: string[]): boolean {
  return error instanceof WebAPIPlatformError && codes.includes(error.data.error);
}
