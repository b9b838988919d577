import type { Ledger } from "../ledger.ts";

const pollIntervalMs = 100;
const maxIdsPerQuery = 500;

/** Notifies waiters of changes: immediately for this process's commits, by one shared poll for others'. */
export class ReviewWatcher {
  readonly #ledger: Ledger;
  /** By review ID: each waiter's callback, and the last `seq` that it has read. */
  readonly #waitersByReview = new Map<string, Map<() => void, number>>();
  #pollTimer: NodeJS.Timeout | undefined;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Resolves when the review may have events after `seq`, after `timeoutMs`, or when `signal` aborts. */
  waitForChange(id: string, seq: number, timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { committed } = this.#ledger;
    return new Promise((resolve) => {
      const waiters = this.#waitersByReview.get(id) ?? new Map<() => void, number>();
      const resolveWaiter = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", resolveWaiter);
        waiters.delete(resolveWaiter);
        if (waiters.size === 0) this.#waitersByReview.delete(id);
        if (this.#waitersByReview.size === 0) committed.off("review", this.#notifyWaiters);
        resolve();
      };
      const timer = setTimeout(resolveWaiter, timeoutMs);
      signal.addEventListener("abort", resolveWaiter);
      if (this.#waitersByReview.size === 0) committed.on("review", this.#notifyWaiters);
      this.#waitersByReview.set(id, waiters.set(resolveWaiter, seq));
      this.#schedulePoll();
    });
  }

  readonly #notifyWaiters = (id: string, currentSeq = Infinity): void => {
    for (const [resolveWaiter, seq] of this.#waitersByReview.get(id) ?? [])
      if (seq < currentSeq) resolveWaiter();
  };

  #schedulePoll(): void {
    if (this.#waitersByReview.size === 0) return;
    this.#pollTimer ??= setTimeout(async () => {
      const ids = [...this.#waitersByReview.keys()];
      while (ids.length > 0) {
        const query = this.#ledger.db
          .selectFrom("reviews")
          .select(["id", "seq"])
          .where("id", "in", ids.splice(0, maxIdsPerQuery));
        // Errors are ignored here: each waiter's next read reports a database outage.
        for (const { id, seq } of await query.execute().catch(() => []))
          this.#notifyWaiters(id, seq);
      }
      this.#pollTimer = undefined;
      this.#schedulePoll();
    }, pollIntervalMs);
  }
}
