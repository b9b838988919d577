import type { FeedEntry } from "../../domain/api/queries.ts";
import { allowsSlackDecisions, listSlackUserIds } from "../../domain/policy/slack.ts";
import type { Principal } from "../../domain/principal.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import {
  type Channel,
  type Ledger,
  listAffectedSlackMessages,
  type NewNotification,
  readAwaitedReviewers,
  readCurrentConfiguration,
} from "../../ledger/index.ts";
import { getTopic } from "../notifications/topics.ts";

/** Builds a `turn` for each awaited reviewer who has a Slack alias. */
export async function buildSlackTurns(
  ledger: Ledger,
  _channel: Channel,
  snapshot: ReviewSnapshot,
  entries: FeedEntry[],
  principals: Principal[],
): Promise<NewNotification[]> {
  const { state } = snapshot;
  const topic = getTopic("turn", state);
  if (!topic || !allowsSlackDecisions(state, await readCurrentConfiguration(ledger))) return [];
  const { position } = entries.at(-1) as FeedEntry;
  const reviewers = await readAwaitedReviewers(ledger, snapshot);
  const awaitedIds = new Set(reviewers.map(({ principal }) => principal));
  const turn = { kind: "turn", review: state.id, topic, position, due_at: ledger.now() } as const;
  return principals
    .filter((principal) => awaitedIds.has(principal.id) && listSlackUserIds(principal).length > 0)
    .map(({ id }) => ({ ...turn, recipient: id }));
}

/**
 * Builds an `update` for each message that `entries` can outdate. The topic has the position, so
 * that an update in progress does not absorb a later one.
 */
export async function buildSlackUpdates(
  ledger: Ledger,
  entries: FeedEntry[],
): Promise<NewNotification[]> {
  const position = entries.at(-1)?.position ?? 0;
  const update = { kind: "update", topic: `update/${position}`, position } as const;
  const updates: NewNotification[] = [];
  for (const chain of new Set(entries.map(({ chain }) => chain)))
    for (const key of await listAffectedSlackMessages(ledger, chain))
      updates.push({ ...update, ...key, due_at: ledger.now() });
  return updates;
}
