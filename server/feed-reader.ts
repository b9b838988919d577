import { setTimeout as sleep } from "node:timers/promises";
import { type FeedPage, getFeedEndPosition, type Ledger, readFeedPage } from "../ledger/index.ts";

const pollIntervalMs = 200;

/** Reads the feed for all waiting requests: one poll per interval, and one read per cursor. */
export class FeedReader {
  readonly #ledger: Ledger;
  readonly #pendingPages = new Map<string, Promise<FeedPage>>();
  #pendingPoll: Promise<void> | undefined;
  #lastPollTime = -Infinity;
  #endPosition = 0;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** A page that may not be full waits for the next poll, which aligns its readers' cursors. */
  async readPage(after: number, limit: number): Promise<FeedPage> {
    if (after + limit > this.#endPosition) {
      this.#pendingPoll ??= this.#pollEndPosition();
      await this.#pendingPoll;
    }
    if (after >= this.#endPosition) return { entries: [], next: String(after), more: false };
    return this.#pendingPages.getOrInsertComputed(`${after}/${limit}`, (key) =>
      readFeedPage(this.#ledger, after, limit).finally(() => this.#pendingPages.delete(key)),
    );
  }

  async #pollEndPosition(): Promise<void> {
    await sleep(Math.max(0, this.#lastPollTime + pollIntervalMs - performance.now()));
    this.#pendingPoll = undefined;
    this.#lastPollTime = performance.now();
    const position = await getFeedEndPosition(this.#ledger);
    this.#endPosition = Math.max(this.#endPosition, position);
  }
}
