import { Counter, Gauge, Registry } from "prom-client";
import type { DestinationStatus } from "../domain/api/destination-status.ts";
import {
  countIncompleteOutcomes,
  countOverdueReviews,
  countTaggedReviews,
  countUnreadableContexts,
  findOldestPendingTime,
  type Ledger,
  listDestinationStatuses,
} from "../ledger/index.ts";

export interface Metrics {
  registry: Registry;
  sweepRepairs: Counter;
}

/** Each scrape reads the gauges from the ledger, so every process reports the same values. */
export function createMetrics(ledger: Ledger): Metrics {
  const registry = new Registry();
  const registerGauge = (name: string, help: string, readValue: () => Promise<number>): Gauge =>
    new Gauge({
      name: `countersign_${name}`,
      help,
      registers: [registry],
      async collect(): Promise<void> {
        this.set(await readValue());
      },
    });

  registerGauge("pending_reviews", "Reviews that wait for a decision", () =>
    countTaggedReviews(ledger, "status:pending"),
  );
  registerGauge(
    "oldest_pending_review_age_seconds",
    "Time since the oldest pending review was proposed",
    async () => {
      const oldestPendingTime = await findOldestPendingTime(ledger);
      return oldestPendingTime === undefined ? 0 : (ledger.now() - oldestPendingTime) / 1000;
    },
  );
  registerGauge("running_operations", "Claimed operations that are being carried out", () =>
    countTaggedReviews(ledger, "execution:running"),
  );
  registerGauge("unknown_outcomes", "Operations that may or may not have taken effect", () =>
    countTaggedReviews(ledger, "execution:unknown"),
  );
  registerGauge(
    "incomplete_outcomes",
    "Operations that ended without completing in the last hour",
    () => countIncompleteOutcomes(ledger, 3_600_000),
  );
  registerGauge("overdue_reviews", "Reviews that have waited over a minute for a worker", () =>
    countOverdueReviews(ledger, 60_000),
  );
  registerGauge("unreadable_contexts", "Pulled contexts in use whose latest read failed", () =>
    countUnreadableContexts(ledger),
  );
  const registerDestinationGauge = (
    name: string,
    help: string,
    getValue: (status: DestinationStatus) => number,
  ): Gauge =>
    new Gauge({
      name: `countersign_destination_${name}`,
      help,
      labelNames: ["destination"],
      registers: [registry],
      async collect(): Promise<void> {
        const statuses = await listDestinationStatuses(ledger);
        this.reset();
        for (const status of statuses) this.set({ destination: status.name }, getValue(status));
      },
    });
  registerDestinationGauge(
    "queued_actions",
    "Approved actions that wait for their turn, a slot or a retry",
    ({ queued }) => queued,
  );
  registerDestinationGauge("sends_in_flight", "Sends in flight", ({ sending }) => sending);
  registerDestinationGauge("breaker_open", "1 while the circuit breaker is open", ({ breaker }) =>
    Number(breaker !== undefined),
  );
  const sweepRepairs = new Counter({
    name: "countersign_sweep_repairs_total",
    help: "Overdue reviews that the sweep signalled from this process",
    registers: [registry],
  });
  return { registry, sweepRepairs };
}
