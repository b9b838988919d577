import { randomUUID } from "node:crypto";
import { deleteWait, recordWait } from "../ledger/index.ts";
import type { Services } from "./services.ts";

/** How long a recorded wait lasts, and so how long it can outlive a server that dies. */
const waitLeaseMs = 300_000;
/** A wait is renewed when less than this remains. It exceeds the longest poll. */
const renewalMarginMs = 90_000;
/** A caller's next poll arrives within this time. */
const pollGapMs = 3000;

interface Waiters {
  count: number;
  until: number;
  /** The latest write. Writes are chained, so that a deletion cannot overtake a renewal. */
  write: Promise<void>;
  removalTimer?: NodeJS.Timeout;
}

/**
 * Tells reviewers, through the ledger, whether a caller waits for a review. It writes when the first
 * poll arrives, every few minutes, and when no poll has followed the last.
 */
export class CallWaiters {
  readonly #services: Services;
  readonly #serverId = randomUUID();
  readonly #waitersByReview = new Map<string, Waiters>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** Counts one poll as waiting for `review`, until the result is disposed. */
  addWaiter(review: string): Disposable {
    const { ledger } = this.#services;
    const waiters = this.#waitersByReview.getOrInsert(review, {
      count: 0,
      until: 0,
      write: Promise.resolve(),
    });
    clearTimeout(waiters.removalTimer);
    waiters.count += 1;
    if (waiters.until - ledger.now() < renewalMarginMs) {
      const until = ledger.now() + waitLeaseMs;
      waiters.until = until;
      this.#enqueueWrite(waiters, () =>
        recordWait(ledger, { review, server: this.#serverId, until }),
      );
    }
    return {
      [Symbol.dispose]: () => {
        waiters.count -= 1;
        if (waiters.count === 0)
          waiters.removalTimer = setTimeout(() => this.#removeWait(review, waiters), pollGapMs);
      },
    };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#waitersByReview].map((entry) => this.#removeWait(...entry)));
  }

  async #removeWait(review: string, waiters: Waiters): Promise<void> {
    clearTimeout(waiters.removalTimer);
    waiters.until = 0;
    this.#enqueueWrite(waiters, () => deleteWait(this.#services.ledger, review, this.#serverId));
    await waiters.write;
    if (waiters.count === 0 && waiters.until === 0) this.#waitersByReview.delete(review);
  }

  /** A failure only makes the notice wrong until the next poll, or until the wait lapses. */
  #enqueueWrite(waiters: Waiters, write: () => Promise<void>): void {
    waiters.write = waiters.write.then(write).catch(({ message }: Error) => {
      waiters.until = 0;
      this.#services.log.warn({ cause: message }, "Could not record whether a caller is waiting");
    });
  }
}
