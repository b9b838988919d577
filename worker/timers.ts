import { setTimeout as sleep } from "node:timers/promises";
import type { NativeConnection } from "@temporalio/worker";
import { collectNotifications } from "../activities/notifications/collection.ts";
import type { Services } from "../activities/services.ts";
import { signalOverdueReviews } from "../activities/wake-ups.ts";
import {
  listPendingFanOuts,
  repairQueues,
  rescheduleSkewedPulls,
  updateSearchIndex,
} from "../ledger/index.ts";
import { startFanOuts, startNotifications } from "../workflows/dispatch.ts";
import { ContextPoller } from "./context-poller.ts";
import { NexusWorkers } from "./nexus-workers.ts";
import type { SearchAttributeRegistry } from "./search-attributes.ts";
import { SlackListener } from "./slack-listener.ts";

/** Runs every worker's periodic tasks until `signal` aborts. */
export async function runTimers(
  services: Services,
  connection: NativeConnection,
  attributeRegistry: SearchAttributeRegistry,
  signal: AbortSignal,
): Promise<void> {
  const { ledger, temporal } = services;
  const runPeriodically = async (
    intervalMs: number,
    description: string,
    task: () => Promise<void>,
  ): Promise<void> => {
    while (await sleep(intervalMs, true, { signal }).catch(() => false)) {
      await task().catch((error: Error) =>
        services.log.warn({ cause: error.message }, `Could not ${description}`),
      );
    }
  };
  const contextPoller = new ContextPoller(services);
  const nexusWorkers = new NexusWorkers(services, connection);
  const slackListener = new SlackListener(services);
  await Promise.all([
    runPeriodically(1000, "start the Slack listener", () =>
      slackListener.applyConfiguration(),
    ).then(() => slackListener.stop()),
    runPeriodically(1000, "start the Nexus workers", () => nexusWorkers.applyConfiguration()).then(
      () => nexusWorkers.stop(),
    ),
    runPeriodically(500, "list the due pulls", () => contextPoller.startDueReads()).then(() =>
      contextPoller.stop(),
    ),
    runPeriodically(10_000, "reschedule the pulls", () => rescheduleSkewedPulls(ledger)),
    // These query the ledger first, so an idle installation costs no Temporal action.
    runPeriodically(500, "sweep", () => signalOverdueReviews(services)),
    runPeriodically(500, "start the context-change workflows", async () =>
      startFanOuts(temporal, await listPendingFanOuts(ledger)),
    ),
    runPeriodically(1000, "start the notification workflows", async () =>
      startNotifications(temporal, await collectNotifications(ledger)),
    ),
    runPeriodically(3000, "repair the queues", () => repairQueues(ledger)),
    runPeriodically(2000, "update the search index", async () => {
      while (!signal.aborted && (await updateSearchIndex(ledger)));
    }),
    // A wiped Temporal database loses their registration.
    runPeriodically(10_000, "check the search attributes", () => attributeRegistry.refresh()),
  ]);
}
