import { getTargetQueue } from "../../domain/execution/queue-requests.ts";
import { ranks } from "../../domain/execution/queue-ticket.ts";
import { decodeReviewState, encodeReviewState } from "../../domain/review/snapshot.ts";
import { isLive, type ReviewState } from "../../domain/review/state.ts";
import { getReviewChain } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";

/**
 * Gives each approved review without a ticket its position in approval order, and parks it in its
 * target's queues, so that no later one passes it. Its next command, which the sweep prompts at once,
 * corrects the entries.
 */
export async function enqueueApprovedReviews(db: Queries): Promise<void> {
  const approved = db.selectFrom("tags").select("review").where("tag", "=", "status:approved");
  const reviews = await db
    .selectFrom("reviews")
    .select("number")
    .where("sweep_at", "is not", null)
    .where("number", "in", approved)
    .execute();
  for (const { number } of reviews) {
    const row = await db
      .selectFrom("reviews")
      .select("snapshot")
      .where("number", "=", number)
      .executeTakeFirstOrThrow();
    const { state, schedule } = decodeReviewState(row.snapshot);
    if (schedule.ticket || !isLive(state) || state.attempt?.claimant) continue;
    const position = await findApprovalPosition(db, state.id);
    const entries = listTargetQueues(state).map((queue) => ({ queue, rank: ranks.parked }));
    schedule.ticket = { position, revision: state.round.revision, entries };
    await db
      .updateTable("reviews")
      .set({ snapshot: encodeReviewState({ state, schedule }), due_at: 0, sweep_at: 0 })
      .where("number", "=", number)
      .execute();
    for (const entry of entries)
      await db
        .insertInto("queue_entries")
        .values({ ...entry, review: state.id, position, is_waiting: 0 })
        .execute();
  }
}

/** The last change of status of an approved review is its approval. */
async function findApprovalPosition(db: Queries, id: string): Promise<number> {
  const { number } = await db
    .selectFrom("events")
    .select("number")
    .where("chain", "=", getReviewChain(id))
    .where("type", "in", ["status-changed", "retried"])
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirstOrThrow();
  return number;
}

function listTargetQueues(state: ReviewState): string[] {
  if (state.round.destination.type === "caller") return [];
  return [...(state.holdKeys ? [`hold/${state.holdKeys.target}`] : []), getTargetQueue(state)];
}
