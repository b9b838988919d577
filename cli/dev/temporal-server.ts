import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { nodeFetch } from "../../client/node-fetch.ts";
import { Problem } from "../../domain/problem.ts";
import { assertPortFree, findFreePort, loopback } from "./ports.ts";
import { spawnSupervised } from "./process-supervisor.ts";
import { findTemporalCli } from "./temporal-cli.ts";
import { reserveDatabase } from "./temporal-database.ts";

export interface TemporalOptions {
  port: number;
  /** If omitted, the Temporal UI is disabled. */
  uiPort?: number;
  /** The port of the server's Prometheus metrics. By default any free one. */
  metricsPort?: number;
  directory: string;
  /** Overrides of the server's dynamic configuration. */
  dynamicConfig?: Record<string, unknown>;
  /** Logs an installation or a version change, and the server's stderr after startup. */
  log?: (line: string) => void;
}

export interface EmbeddedTemporal {
  address: string;
  uiUrl: string | undefined;
  cliPath: string;
  /** The ID of the server process itself. */
  pid: number;
  /** Resolves, with the signal or the exit code, when the server exits for any reason. */
  exited: Promise<unknown>;
  stop(): Promise<void>;
}

const startupTimeoutSeconds = 60;

const dynamicConfig = {
  // The worker that schedules an activity receives it in the response, bypassing the task queue.
  "system.enableActivityEagerExecution": true,
  // By default the single shard polls for new tasks only 20 times a second.
  "history.transferProcessorMaxPollRPS": 500,
  // By default a timer may be delayed by up to a second.
  "history.timerProcessorMaxTimeShift": "100ms",
  // By default a run that lasted under a second delays the next one, and so the next round.
  "history.workflowIdReuseMinimalInterval": "0s",
  // By default a workflow task is discarded when 100 signals arrive during it, so a burst stalls it.
  "history.maximumBufferedEventsBatch": 5000,
  // With one worker, extra partitions only leave tasks in partitions that it is not polling.
  "matching.numTaskqueueReadPartitions": 1,
  "matching.numTaskqueueWritePartitions": 1,
  // The check would report this installation to Temporal's vendor.
  "frontend.enableServerVersionCheck": false,
};

/** Starts a persistent Temporal dev server on loopback, and resolves once it serves requests. */
export async function startTemporal(options: TemporalOptions): Promise<EmbeddedTemporal> {
  const { port, uiPort, directory, log } = options;
  await assertPortFree(port, "Temporal", "--temporal-port");
  if (uiPort !== undefined) await assertPortFree(uiPort, "Temporal UI", "--temporal-ui-port");
  const cli = await findTemporalCli(process.env, log);
  const httpPort = await findFreePort();
  const database = reserveDatabase(directory, cli.serverVersion, log);

  const server = spawnSupervised(
    cli.path,
    buildServerArguments(options, httpPort),
    database.directory,
  );
  const startupOutput: string[] = [];
  let logLine: TemporalOptions["log"] = (line) => startupOutput.push(line);
  server.on("error", (error) => logLine?.(error.message));
  createInterface(server.stderr).on("line", (line) => logLine?.(line));
  server.stdout.resume();

  const startupController = new AbortController();
  const exited = new Promise((resolve) => {
    server.once("close", (code, signal) => {
      database.release();
      startupController.abort(`stopped while starting (${signal ?? `exit code ${code}`})`);
      resolve(signal ?? code);
    });
  });
  // Every commit is already on disk, and a graceful shutdown only waits for long polls to end.
  const stopServer = async (): Promise<void> => {
    server.kill("SIGKILL");
    await exited;
  };

  const startupTimer = setTimeout(
    () => startupController.abort(`was not ready within ${startupTimeoutSeconds} seconds`),
    startupTimeoutSeconds * 1000,
  );
  while (
    !startupController.signal.aborted &&
    !(await isServing(httpPort, startupController.signal).catch(() => false))
  )
    await sleep(10);
  clearTimeout(startupTimer);
  if (startupController.signal.aborted || server.pid === undefined) {
    await stopServer();
    throw new Problem(
      "unavailable",
      [
        `Temporal (${cli.path}) ${startupController.signal.reason}.`,
        ...startupOutput.slice(0, 10).map((line) => `  ${line.slice(0, 500)}`),
        `If its database is damaged, delete ${database.directory}: reviews resume from the ledger.`,
      ].join("\n"),
    );
  }
  database.markComplete();
  logLine = log;
  return {
    address: `${loopback}:${port}`,
    uiUrl: uiPort === undefined ? undefined : `http://${loopback}:${uiPort}`,
    cliPath: cli.path,
    pid: server.pid,
    exited,
    stop: stopServer,
  };
}

function buildServerArguments(options: TemporalOptions, httpPort: number): string[] {
  return [
    ...["server", "start-dev", "--log-level=error", `--ip=${loopback}`],
    ...[`--port=${options.port}`, `--http-port=${httpPort}`],
    // Relative, because Temporal puts it in a URI unescaped: a # or ? in a directory name would truncate it.
    "--db-filename=temporal.db",
    options.uiPort === undefined ? "--headless" : `--ui-port=${options.uiPort}`,
    ...(options.metricsPort ? [`--metrics-port=${options.metricsPort}`] : []),
    ...["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"],
    ...Object.entries({ ...dynamicConfig, ...options.dynamicConfig }).map(
      ([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`,
    ),
  ];
}

/**
 * The port opens before the services behind it do. So this probes the matching service (a task
 * queue) and the history service (an absent workflow) over the HTTP API, which needs no SDK.
 */
async function isServing(httpPort: number, signal: AbortSignal): Promise<boolean> {
  const fetchStatus = async (path: string): Promise<number> => {
    const url = `http://${loopback}:${httpPort}/api/v1/namespaces/default/${path}`;
    const response = await nodeFetch(url, {
      method: "GET",
      headers: {},
      redirect: "error",
      signal,
    });
    await response.text();
    return response.status;
  };
  return (
    (await fetchStatus("task-queues/countersign")) === 200 &&
    (await fetchStatus("workflows/readiness")) === 404
  );
}
