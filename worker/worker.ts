import { createRequire } from "node:module";
import {
  type ActivityInterceptorsFactory,
  type InjectedSinks,
  NativeConnection,
  type NativeConnectionOptions,
  Runtime,
} from "@temporalio/worker";
import type { Logger } from "pino";
import { createActivities } from "../activities/index.ts";
import type { Services } from "../activities/services.ts";
import { verifyProgress } from "../activities/verify-progress.ts";
import { createDestinationPool } from "../connectors/destination-pool.ts";
import { KeyedSemaphore } from "../domain/keyed-semaphore.ts";
import { createWakeUpListener } from "../workflows/dispatch.ts";
import { taskQueue, type WorkflowSinks } from "../workflows/messages.ts";
import { HardenedWorker } from "./hardened-worker.ts";
import { SearchAttributeRegistry } from "./search-attributes.ts";
import { runTimers } from "./timers.ts";
import { createTolerantCodec } from "./untrusted-payloads.ts";

export interface WorkerOptions extends Omit<Services, "destinations"> {
  connection: NativeConnectionOptions;
  activityInterceptors?: ActivityInterceptorsFactory[];
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Waits for in-flight sends to finish. */
  stop(): Promise<void>;
}

export function getWorkflowBundlePath(): string {
  return createRequire(import.meta.url).resolve("#built/workflow-bundle.js");
}

export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const attributeRegistry = new SearchAttributeRegistry(options.temporal, options.log);
  await attributeRegistry.refresh();
  const services: Services = {
    ...options,
    unusableAttributes: attributeRegistry.unusableNames,
    sendPermits: new KeyedSemaphore(),
    destinations: createDestinationPool(options.environment),
  };
  installRuntime(options.log);
  const { payloadCodecs } = options.temporal.options.loadedDataConverter;
  const connection = await NativeConnection.connect(options.connection);
  const worker = await HardenedWorker.create({
    connection,
    namespace: options.temporal.options.namespace,
    taskQueue,
    workflowBundle: { codePath: getWorkflowBundlePath() },
    activities: createActivities(services),
    sinks: {
      ledger: { verifyProgress: { fn: (_, hint) => verifyProgress(services, hint) } },
    } satisfies InjectedSinks<WorkflowSinks>,
    dataConverter: {
      payloadCodecs: payloadCodecs.length > 0 ? [createTolerantCodec(payloadCodecs)] : [],
    },
    interceptors: { activity: options.activityInterceptors },
    maxCachedWorkflows: 500,
    // Well above the highest `concurrency`, so that sends that hang leave slots for other destinations.
    maxConcurrentActivityTaskExecutions: 2000,
    stickyQueueScheduleToStartTimeout: "3s",
    shutdownGraceTime: "30s",
  });

  const timerController = new AbortController();
  const timers = runTimers(services, connection, attributeRegistry, timerController.signal);
  const signalWoken = createWakeUpListener(options.temporal, options.log);
  options.ledger.committed.on("woken", signalWoken);
  const stopped = worker.run().finally(async () => {
    options.ledger.committed.off("woken", signalWoken);
    timerController.abort();
    await Promise.all([timers.then(() => connection.close()), services.destinations.close()]);
  });
  return {
    stopped,
    stop() {
      if (worker.getState() === "RUNNING") worker.shutdown();
      return stopped;
    },
  };
}

let isRuntimeInstalled = false;

/** Temporal's runtime is a process singleton. It logs to `log`, and the caller handles OS signals. */
function installRuntime(log: Logger): void {
  if (isRuntimeInstalled) return;
  isRuntimeInstalled = true;
  const createLogMethod =
    (level: "trace" | "debug" | "warn" | "error") =>
    (message: string, { error, taskToken: _, ...fields }: Record<string, unknown> = {}): void =>
      log[level]({ ...fields, err: error }, message);
  const logMethods = {
    TRACE: createLogMethod("trace"),
    DEBUG: createLogMethod("trace"),
    INFO: createLogMethod("debug"),
    WARN: createLogMethod("warn"),
    ERROR: createLogMethod("error"),
  };
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: "WARN", other: "ERROR" }, forward: {} } },
    logger: {
      log: (level, message, fields) => logMethods[level](message, fields),
      trace: logMethods.TRACE,
      debug: logMethods.DEBUG,
      info: logMethods.INFO,
      warn: logMethods.WARN,
      error: logMethods.ERROR,
    },
  });
}
