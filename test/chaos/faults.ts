import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { WorkflowHandle } from "@temporalio/client";
import type { Random } from "../simulation/random.ts";
import type { Cluster } from "./cluster.ts";
import type { DestinationServer } from "./destination-server.ts";
import type { Clients } from "./scenarios.ts";

export interface FaultContext {
  cluster: Cluster;
  clients: Clients;
  destinationServer: DestinationServer;
  random: Random;
  /** The reviews that are not quiescent yet. */
  activeReviewIds: Set<string>;
}

/** Resolves to whether the fault was injected. */
type Fault = (context: FaultContext) => Promise<unknown>;

const defineKillFault =
  (group: "servers" | "workers", index: number): Fault =>
  async ({ cluster, destinationServer }) => {
    const targetProcess = cluster[group][index]!;
    await targetProcess.waitUntilReady();
    if (group === "workers") await destinationServer.waitForNextSend();
    await targetProcess.killProcess();
    return true;
  };

/** Retries with another workflow if the selected one has not started yet or has closed. */
const defineWorkflowFault =
  (
    inject: (handle: WorkflowHandle, context: FaultContext) => Promise<unknown>,
    includePublished = false,
  ): Fault =>
  async (context) => {
    const { cluster, destinationServer, random, activeReviewIds } = context;
    for (let attempt = 0; attempt < 20; attempt += 1) {
      const publishedIds = includePublished
        ? destinationServer.effects.slice(-10).map(({ review }) => review)
        : [];
      const id = random.pickOne(
        publishedIds.length > 0 && random.nextBoolean(0.6) ? publishedIds : [...activeReviewIds],
      );
      const handle = cluster.client.workflow.getHandle(`review/${id}`);
      const injection = cluster.client.withDeadline(Date.now() + 5000, () =>
        inject(handle, context),
      );
      if (
        await injection.then(
          () => true,
          () => false,
        )
      )
        return true;
      await sleep(50);
    }
    return false;
  };

async function terminateWorkflow(handle: WorkflowHandle) {
  await handle.terminate();
}

/** Temporal also accepts the cancellation of a closed workflow, which would inject no fault. */
async function cancelWorkflow(handle: WorkflowHandle) {
  if ((await handle.describe()).status.name !== "RUNNING")
    throw new Error(`Workflow ${handle.workflowId} is not running`);
  await handle.cancel();
}

function deleteWorkflow({ workflowId }: WorkflowHandle, { cluster }: FaultContext) {
  const request = { namespace: "default", workflowExecution: { workflowId } };
  return cluster.client.workflowService.deleteWorkflowExecution(request);
}

/** Resets to a random earlier workflow task, and drops the signals received since. */
async function resetWorkflow(handle: WorkflowHandle, { cluster, random }: FaultContext) {
  const { events } = await handle.fetchHistory();
  const tasks = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
  const signalReapplyType = 1;
  await cluster.client.workflowService.resetWorkflowExecution({
    namespace: "default",
    workflowExecution: { workflowId: handle.workflowId },
    workflowTaskFinishEventId: random.pickOne(tasks).eventId,
    resetReapplyExcludeTypes: [signalReapplyType],
    requestId: randomUUID(),
  });
}

const defineUnconditionalFault =
  (inject: (context: FaultContext) => Promise<unknown>): Fault =>
  async (context) => {
    await inject(context);
    return true;
  };

/** Each fault, with its probability weight. */
export const faults: Record<string, [weight: number, fault: Fault]> = {
  "kill -9 worker 1": [6, defineKillFault("workers", 0)],
  "reset a workflow": [24, defineWorkflowFault(resetWorkflow, true)],
  "kill -9 server 1": [5, defineKillFault("servers", 0)],
  "terminate a workflow": [15, defineWorkflowFault(terminateWorkflow)],
  "kill -9 Temporal": [
    2,
    defineUnconditionalFault(({ cluster }) => cluster.restartTemporal({ wipe: false })),
  ],
  "cancel a workflow": [15, defineWorkflowFault(cancelWorkflow)],
  "kill -9 worker 2": [6, defineKillFault("workers", 1)],
  "delete a workflow": [15, defineWorkflowFault(deleteWorkflow)],
  "kill -9 PostgreSQL": [2, defineUnconditionalFault(({ cluster }) => cluster.postgres!.restart())],
  "kill -9 server 2": [5, defineKillFault("servers", 1)],
  "wipe Temporal's database": [
    1,
    defineUnconditionalFault(({ cluster }) => cluster.restartTemporal({ wipe: true })),
  ],
  "refuse connections at the destination": [
    2,
    defineUnconditionalFault(({ destinationServer }) => destinationServer.refuseConnections(1500)),
  ],
  "throttle sends at the destination": [
    2,
    defineUnconditionalFault(async ({ destinationServer }) =>
      destinationServer.throttleSends(2000),
    ),
  ],
  "pause and resume an operation": [
    4,
    defineUnconditionalFault(async ({ clients, destinationServer, random }) => {
      const operation = random.pickOne(Object.keys(destinationServer.definitions));
      await clients.admin.pause(operation, { reason: "Chaos run" });
      // The run continues during the pause. If `resume` fails, the checker reports stuck reviews.
      sleep(3000)
        .then(() => clients.admin.resume(operation))
        .catch(() => {});
    }),
  ],
  "pause a worker": [
    2,
    defineUnconditionalFault(async ({ cluster, destinationServer, random }) => {
      const targetProcess = random.pickOne(cluster.workers);
      await targetProcess.waitUntilReady();
      await destinationServer.waitForNextSend();
      // Longer than a send's lease. The run continues during the pause.
      void targetProcess.pauseProcess(9000);
    }),
  ],
};

/** Schedules every fault once before any repeats, so that a short run covers them all. */
export function planFaults(faultCount: number, database: string, random: Random) {
  const applicableFaults = Object.entries(faults).filter(
    ([name]) => database === "postgres" || !name.includes("PostgreSQL"),
  );
  const weights = Object.fromEntries(applicableFaults.map(([name, [weight]]) => [name, weight]));
  return Array.from(
    { length: faultCount },
    (_, index) => applicableFaults[index]?.[0] ?? random.pickWeighted(weights),
  );
}
