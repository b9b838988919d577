import type { Services } from "../activities/services.ts";
import { listDuePulls, pullContextIfWatched } from "../ledger/index.ts";

export const maxConcurrentReadsPerQueue = 32;

interface ReadQueue {
  keys: string[];
  consumers: Set<Promise<void>>;
}

/**
 * Runs the periodic pulls. Each source has one queue for its failing contexts and one for the others,
 * so reads that hang delay no healthy context. It needs no workflow: the ledger holds the schedule.
 */
export class ContextPoller {
  readonly #services: Pick<Services, "ledger" | "log">;
  readonly #queues = new Map<string, ReadQueue>();
  /** The keys that are queued or being read. */
  readonly #scheduledKeys = new Set<string>();

  constructor(services: Pick<Services, "ledger" | "log">) {
    this.#services = services;
  }

  /** Queues the reads that are due, and does not wait for them. */
  async startDueReads(): Promise<void> {
    for (const { key, source, failureCount } of await listDuePulls(this.#services.ledger)) {
      if (this.#scheduledKeys.has(key)) continue;
      this.#scheduledKeys.add(key);
      const queue = this.#queues.getOrInsertComputed(
        JSON.stringify([source, failureCount > 0]),
        () => ({ keys: [], consumers: new Set() }),
      );
      queue.keys.push(key);
      if (queue.consumers.size === maxConcurrentReadsPerQueue) continue;
      const consumer = this.#consumeQueue(queue).then(() => void queue.consumers.delete(consumer));
      queue.consumers.add(consumer);
    }
  }

  /** Drops the queued reads, which stay due in the ledger, and waits for those in flight. */
  async stop(): Promise<void> {
    const queues = [...this.#queues.values()];
    for (const { keys } of queues) keys.length = 0;
    await Promise.all(queues.flatMap(({ consumers }) => [...consumers]));
  }

  async #consumeQueue({ keys }: ReadQueue): Promise<void> {
    const { ledger, log } = this.#services;
    for (let key = keys.shift(); key !== undefined; key = keys.shift()) {
      try {
        const failure = await pullContextIfWatched(ledger, key);
        // Only failures 1, 2, 4, 8 and so on, so that a long outage does not flood the log.
        if (failure && Number.isInteger(Math.log2(failure.failureCount)))
          log.warn({ context: key, ...failure }, "The source of a context is unreadable");
      } catch (error) {
        log.warn({ context: key, cause: (error as Error).message }, "Could not pull a context");
      }
      this.#scheduledKeys.delete(key);
    }
  }
}
