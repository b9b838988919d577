import type { FeedEntry } from "../../domain/api/queries.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { bootstrapAdministratorId } from "../../domain/principal.ts";
import {
  type Channel,
  getPrincipal,
  type Ledger,
  listReviews,
  type NewNotification,
  readVisibleState,
} from "../../ledger/index.ts";
import { getTopic } from "./topics.ts";

const maxReviews = 100;

/**
 * Notifies a new delegate of the reviews that already wait for the delegator. Whether it is the
 * delegate's turn is checked on delivery, which is not before the delegation starts.
 */
export async function buildDelegationNotifications(
  ledger: Ledger,
  { definition }: Channel,
  { event, position }: FeedEntry,
): Promise<NewNotification[]> {
  if (event.type !== "delegation-granted" || definition.type === "slack") return [];
  const delegator = await getPrincipal(ledger, event.delegator);
  const filter = { waitingForMe: true, brief: true, limit: maxReviews };
  const reviewIds = event.review
    ? [event.review]
    : (await listReviews(ledger, delegator, filter)).reviews.map(({ id }) => id);
  const administrator = await getPrincipal(ledger, bootstrapAdministratorId);
  const due_at = Math.max(ledger.now(), event.from ? Date.parse(event.from) : 0);
  const notifications: NewNotification[] = [];
  for (const review of reviewIds) {
    const { state } = await readVisibleState(ledger, administrator, review);
    const topic = getTopic("turn", state);
    if (topic && matchesAnyPattern(definition.operations ?? ["*"], state.round.operation))
      notifications.push({
        review,
        topic,
        recipient: event.delegate,
        kind: "turn",
        position,
        due_at,
      });
  }
  return notifications;
}
