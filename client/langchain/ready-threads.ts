import type { StateSnapshot } from "@langchain/langgraph";
import type { Review } from "../../domain/api/review.ts";
import { hasResult } from "../../domain/api/review-result.ts";
import { Countersign } from "../countersign.ts";
import { CountersignError } from "../error.ts";
import { sleep } from "../transport.ts";
import { isReviewRequest, threadLabel } from "./interrupts.ts";

/** A decision can be recorded before the checkpoint of the interrupt that waits for it. */
const maxCheckpointLagMs = 60_000;

type ThreadConfig = { configurable: { thread_id: string } };
type Graph = { getState(config: ThreadConfig): Promise<StateSnapshot> };

export interface ReadyThread {
  /** Resume with `invoke(null, config)`. */
  config: ThreadConfig;
  review: Review;
  /** Pass it as `after` to resume from this point in another process. */
  cursor?: string;
}

/**
 * Polls the event feed, retrying during outages, and yields each paused thread whose review has a result.
 *
 * @example
 * for await (const { config, cursor } of readyThreads(agent.graph, { after: savedCursor })) {
 *   await agent.invoke(null, config);
 *   await saveCursor(cursor);
 * }
 */
export async function* readyThreads(
  graph: Graph,
  {
    client = new Countersign(),
    after,
    signal,
  }: { client?: Countersign; after?: string; signal?: AbortSignal } = {},
): AsyncGenerator<ReadyThread> {
  /** In insertion order, so the first entry's cursor skips none of them. */
  const watchedReviews = new Map<
    string,
    { thread: string; cursor?: string; yieldedVersion?: string }
  >();
  while (!signal?.aborted) {
    try {
      const feed = await client.events(
        { after, wait: watchedReviews.size > 0 ? "1s" : "25s" },
        { signal },
      );
      for (const { review } of feed.events) {
        const thread = review?.labels[threadLabel];
        if (thread && !watchedReviews.has(review.id))
          watchedReviews.set(review.id, { thread, cursor: after });
      }
      after = feed.next;

      for (const [id, entry] of watchedReviews) {
        const review = await client.get(id, { signal });
        const config = { configurable: { thread_id: entry.thread } };
        if (!hasResult(review)) {
          entry.yieldedVersion = undefined;
          // Keep polling an approved review: no event marks its start time, or the end of a duplicate action.
          if (review.status !== "approved") watchedReviews.delete(id);
        } else if (!isPausedOnReview(await graph.getState(config), id)) {
          const hasRun = review.execution.status !== "none";
          if (
            hasRun ||
            entry.yieldedVersion ||
            Date.now() - Date.parse(review.updatedAt) > maxCheckpointLagMs
          )
            watchedReviews.delete(id);
        } else if (entry.yieldedVersion !== review.version) {
          entry.yieldedVersion = review.version;
          yield { config, review, cursor: watchedReviews.values().next().value?.cursor };
        }
      }
    } catch (error) {
      if (signal?.aborted) return;
      if (!(error instanceof CountersignError && error.isTransient)) throw error;
      await sleep(1000);
    }
  }
}

function isPausedOnReview({ tasks }: StateSnapshot, id: string): boolean {
  return tasks
    .filter(({ result }) => result === undefined)
    .some(({ interrupts }) =>
      interrupts.some(({ value }) => isReviewRequest(value) && value.review.id === id),
    );
}
