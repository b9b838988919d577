import type { FastifyReply } from "fastify";
import type { Feed } from "../domain/api/queries.ts";
import type { Review } from "../domain/api/review.ts";
import type { Principal } from "../domain/principal.ts";
import { parseDurationMs } from "../domain/values.ts";
import { filterFeedPage, type Ledger, ReviewWatcher, readReview } from "../ledger/index.ts";
import { FeedReader } from "./feed-reader.ts";

/**
 * Delays a response until there is a change, `wait` elapses, the client disconnects or the server
 * stops. The viewer is authenticated again before each response, since it may be revoked meanwhile.
 */
export class LongPoller {
  readonly #ledger: Ledger;
  readonly #watcher: ReviewWatcher;
  readonly #activePolls = new Set<AbortController>();
  readonly #feedReader: FeedReader;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#watcher = new ReviewWatcher(ledger);
    this.#feedReader = new FeedReader(ledger);
  }

  async waitForReview(
    response: FastifyReply,
    authenticateViewer: () => Promise<Principal>,
    id: string,
    wait: string,
    after?: string,
  ): Promise<Review> {
    const waitForChange = this.watchReview(response, wait);
    for (let knownVersion = after; ;) {
      const review = await readReview(this.#ledger, await authenticateViewer(), id, true);
      knownVersion ??= review.version;
      if (review.version !== knownVersion || !(await waitForChange(review))) break;
    }
    return readReview(this.#ledger, await authenticateViewer(), id);
  }

  /** Returns a function that waits for the next change of a review, and returns false once the poll has ended. */
  watchReview(response: FastifyReply, wait: string): (known: Review) => Promise<boolean> {
    const signal = this.#startPoll(response, wait);
    return async ({ id, version, status }) => {
      if (signal.aborted) return false;
      // A hold, a start time or a blocked context can end without an event, so also poll periodically.
      const timeoutMs = status === "approved" ? 1000 : 5000;
      await this.#watcher.waitForChange(id, Number.parseInt(version, 10), timeoutMs, signal);
      return !signal.aborted;
    };
  }

  async waitForFeed(
    response: FastifyReply,
    authenticateViewer: () => Promise<Principal>,
    after: number,
    limit: number,
    wait: string,
  ): Promise<Feed> {
    const signal = this.#startPoll(response, wait);
    let viewer = response.request.getDecorator<Principal>("viewer");
    for (let cursor = after; ;) {
      const page = await this.#feedReader.readPage(cursor, limit);
      let feed = filterFeedPage(page, viewer);
      // Every change of the viewer's grants appends an event to its chain.
      const viewerChain = `principal/${viewer.id}`;
      if (feed.events.length > 0 || page.entries.some(({ entry }) => entry.chain === viewerChain)) {
        viewer = await authenticateViewer();
        feed = filterFeedPage(page, viewer);
      }
      if (feed.events.length > 0 || signal.aborted) return feed;
      cursor = Number(feed.next);
    }
  }

  abortAll(): void {
    for (const poll of this.#activePolls) poll.abort();
  }

  #startPoll(response: FastifyReply, wait: string): AbortSignal {
    // A client that has already disconnected emits no `close`.
    if (response.raw.destroyed) return AbortSignal.abort();
    const poll = new AbortController();
    const timer = setTimeout(() => poll.abort(), parseDurationMs(wait));
    this.#activePolls.add(poll);
    response.raw.once("close", () => {
      clearTimeout(timer);
      poll.abort();
      this.#activePolls.delete(poll);
    });
    return poll.signal;
  }
}
