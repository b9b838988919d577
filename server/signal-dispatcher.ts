import type { Priority } from "@temporalio/common";
import { KeyedSemaphore } from "../domain/keyed-semaphore.ts";
import type { RequestCommand } from "../domain/review/commands/command.ts";
import { type CommittedCommand, listPendingFanOuts } from "../ledger/index.ts";
import { bulkPriority, signalReview, startFanOuts } from "../workflows/dispatch.ts";
import { type SignalPayload, signalNames } from "../workflows/messages.ts";
import { buildSignalPayload } from "../workflows/signal-payload.ts";
import { BurstDetector } from "./burst-detector.ts";
import type { Services } from "./services.ts";

/**
 * Beyond these limits Temporal is lagging: payloads are dropped, and the sweep signals. Proposals are
 * dropped first, so that a backlog of them keeps no decision out of its workflow's history.
 */
const limits = { queuesForProposals: 1000, queuesPerDestination: 10_000, payloadsPerQueue: 100 };
/** For each destination, so that a burst at one does not fill Temporal's request queues. */
const maxConcurrentSignals = 8;

/** The unsent payloads, by review. */
type SignalQueues = Map<string, SignalPayload[]>;

/**
 * Signals workflows about committed commands. No response waits for a signal, and a lost one is
 * harmless: the command's transaction also scheduled the review for the sweep.
 */
export class SignalDispatcher {
  readonly #services: Services;
  readonly #queuesByDestination = new Map<string, SignalQueues>();
  readonly #bursts = new BurstDetector();
  readonly #semaphore = new KeyedSemaphore();
  readonly #drainController = new AbortController();
  readonly #backgroundTasks = new Set<Promise<void>>();
  #isStartingFanOuts = false;

  constructor(services: Services) {
    this.#services = services;
  }

  enqueueSignal(review: string, request: RequestCommand, committed: CommittedCommand): void {
    const payload = buildSignalPayload(this.#services, request, committed);
    const destination = committed.state.round.destination.name;
    const queues = this.#queuesByDestination.getOrInsertComputed(destination, () => new Map());
    const queue = queues.get(review);
    const isProposal = request.type === "propose";
    if (queue) {
      if (queue.length < limits.payloadsPerQueue) queue.push(payload);
    } else if (queues.size < limits[isProposal ? "queuesForProposals" : "queuesPerDestination"]) {
      const isBulk = isProposal && this.#bursts.addProposal(destination, performance.now());
      queues.set(review, [payload]);
      const task = this.#sendSignals(
        review,
        destination,
        queues,
        isBulk ? bulkPriority : undefined,
      );
      this.#runInBackground(task, review);
    }
  }

  /** Skips concurrent calls: the workers' timers start any fan-out that this misses. */
  readonly startFanOuts = (): void => {
    if (this.#isStartingFanOuts) return;
    this.#isStartingFanOuts = true;
    const { ledger, temporal } = this.#services;
    const startTask = listPendingFanOuts(ledger).then(async (subjects) =>
      startFanOuts(await temporal, subjects),
    );
    this.#runInBackground(
      startTask.finally(() => {
        this.#isStartingFanOuts = false;
      }),
    );
  };

  /** Lifts the limit on concurrent signals, so that an outage of Temporal cannot prolong a shutdown. */
  async drain(): Promise<void> {
    this.#drainController.abort();
    await Promise.all(this.#backgroundTasks);
  }

  /** Sends one signal for each payload, in order. */
  async #sendSignals(
    review: string,
    destination: string,
    queues: SignalQueues,
    priority?: Priority,
  ): Promise<void> {
    const payloads = queues.get(review) ?? [];
    try {
      using _permit = await this.#semaphore.acquire(
        destination,
        maxConcurrentSignals,
        this.#drainController.signal,
      );
      for (let payload = payloads.shift(); payload; payload = payloads.shift()) {
        const signal = "verdict" in payload ? signalNames.decision : signalNames.updated;
        await signalReview(await this.#services.temporal, review, signal, payload, priority);
      }
    } finally {
      queues.delete(review);
    }
  }

  #runInBackground(task: Promise<void>, review?: string): void {
    const trackedTask = task
      .catch(({ message }: Error) =>
        this.#services.log.warn(
          { review, cause: message },
          "Could not signal Temporal; the sweep will retry",
        ),
      )
      .finally(() => this.#backgroundTasks.delete(trackedTask));
    this.#backgroundTasks.add(trackedTask);
  }
}
