import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ApplyResult } from "../../domain/api/queries.ts";
import type { Configuration } from "../../domain/config/configuration.ts";
import type { Environment } from "../../domain/config/environment.ts";
import { Problem } from "../../domain/problem.ts";
import { promptConfirmation } from "../output/terminal.ts";
import { loadTemporalModule } from "../temporal-module.ts";
import { assertPortFree, findFreePort, loopback } from "./ports.ts";
import { startTemporal } from "./temporal-server.ts";

export interface DevOptions {
  configuration: Configuration;
  data: string;
  port: number;
  temporalPort: number;
  /** Defaults to `temporalPort + 1000`, as in the Temporal CLI, or to any free port if that is in use. */
  temporalUiPort?: number;
  environment: Environment;
  /** Logs the progress of slow steps, such as installing Temporal. */
  log?: (line: string) => void;
}

export interface DevEnvironment {
  url: string;
  temporalAddress: string;
  temporalUiUrl: string;
  adminToken: string;
  applied: ApplyResult;
  /** Starts the worker, and rejects if it or Temporal exits. Until it starts, its tasks stay queued in the ledger. */
  run(): Promise<never>;
  stop(): Promise<void>;
}

/** Starts Temporal with its UI, a worker and the API, on loopback and SQLite. Resolves once requests are served. */
export async function startDev(options: DevOptions): Promise<DevEnvironment> {
  const { data: dataDirectory, port, temporalPort, configuration } = options;
  await assertPortFree(port, "Countersign", "--port");
  if (new Set([port, temporalPort, options.temporalUiPort]).size < 3)
    throw new Problem("invalid", "--port, --temporal-port and --temporal-ui-port must all differ.");
  // The data directory contains the admin token and is usually inside a Git repository.
  if (mkdirSync(dataDirectory, { recursive: true, mode: 0o700 }))
    writeFileSync(join(dataDirectory, ".gitignore"), "*\n");
  const uiPort = options.temporalUiPort ?? (await choosePort(temporalPort + 1000, port));

  const disposers: (() => Promise<unknown>)[] = [];
  let isStopping = false;
  const stopServices = async (): Promise<void> => {
    isStopping = true;
    for (let dispose = disposers.pop(); dispose; dispose = disposers.pop())
      await dispose().catch(() => {});
  };
  try {
    // Temporal starts first: its lock on the data directory also protects the ledger.
    const temporalPromise = startTemporal({
      port: temporalPort,
      uiPort,
      directory: dataDirectory,
      // Temporal logs an error for each initial poll that a stopping worker cancels.
      log: (line) => isStopping || options.log?.(line),
    });
    const modulesPromise = Promise.all([
      import("../services.ts"),
      import("../../ledger/index.ts"),
      import("../../server/server.ts"),
    ]);
    modulesPromise.catch(() => {});
    const temporal = await temporalPromise;
    disposers.push(temporal.stop);
    const [
      { openBaseServices, startApiServer, startTemporalWorker },
      { applyConfiguration, previewConfiguration },
    ] = await modulesPromise;

    const url = `http://${loopback}:${port}`;
    const adminToken =
      options.environment.COUNTERSIGN_ADMIN_TOKEN || readOrCreateAdminToken(dataDirectory);
    const environment: Record<string, string | undefined> = {
      ...options.environment,
      COUNTERSIGN_PUBLIC_URL: options.environment.COUNTERSIGN_PUBLIC_URL || url,
      COUNTERSIGN_LOG_LEVEL: options.environment.COUNTERSIGN_LOG_LEVEL || "warn",
      COUNTERSIGN_ADMIN_TOKEN: adminToken,
      COUNTERSIGN_KEY_DIRECTORY: options.environment.COUNTERSIGN_KEY_DIRECTORY || dataDirectory,
      COUNTERSIGN_TEMPORAL_UI_URL: temporal.uiUrl,
      DATABASE_URL: `sqlite:${join(dataDirectory, "ledger.db")}`,
    };
    const temporalModule = await loadTemporalModule(environment);
    const services = await openBaseServices(environment);
    disposers.push(services.close);
    // The ledger is open, so restore the user's DATABASE_URL for their sources and destinations.
    environment.DATABASE_URL = options.environment.DATABASE_URL;
    const preview = await previewConfiguration(services.ledger, configuration);
    const dropEvents = preview.dropsEvents > 0;
    if (dropEvents) {
      const loss = `The configuration removes a channel with unsent events (up to ${preview.dropsEvents}).`;
      await promptConfirmation(
        `${loss} Drop them?`,
        `${loss} Start at a terminal to confirm, or restore the channel.`,
      );
    }
    const applied = {
      ...preview,
      ...(await applyConfiguration(services.ledger, undefined, configuration, { dropEvents })),
    };

    // Temporal's SDK loads last: it is slower than all other modules together, and printing the URLs does not need it.
    const connection = { address: temporal.address };
    const { promise: sdkRequested, resolve: loadSdk } = Promise.withResolvers<void>();
    const clientPromise = sdkRequested
      .then(() => import("../temporal-client.ts"))
      .then(({ createTemporalClient }) =>
        createTemporalClient({ connectionOptions: connection }, temporalModule),
      );
    const server = await startApiServer(
      { ...services, temporal: clientPromise },
      { host: loopback, port },
    );
    disposers.push(async () => {
      loadSdk();
      await server.stop();
      await (await clientPromise).connection.close();
    });

    const runWorker = async (): Promise<never> => {
      loadSdk();
      // `stop` does not wait for a worker that is still starting: it has no send in flight.
      const workerStopped = clientPromise.then(async (temporal) => {
        const worker = await startTemporalWorker({ ...services, temporal, connection });
        disposers.push(worker.stop);
        await (isStopping ? worker.stop() : worker.stopped);
      });
      throw new Error(
        await Promise.race([
          temporal.exited.then((exitStatus) => `Temporal stopped (${exitStatus}).`),
          workerStopped.then(() => "The worker stopped."),
        ]),
      );
    };
    return {
      url,
      temporalAddress: temporal.address,
      temporalUiUrl: temporal.uiUrl as string,
      adminToken,
      applied,
      run: runWorker,
      stop: stopServices,
    };
  } catch (error) {
    await stopServices();
    throw error;
  }
}

function choosePort(preferredPort: number, reservedPort: number): Promise<number> {
  return preferredPort === reservedPort
    ? findFreePort()
    : assertPortFree(preferredPort, "", "").then(() => preferredPort, findFreePort);
}

export function getAdminTokenPath(dataDirectory: string): string {
  return join(dataDirectory, "admin-token");
}

function readOrCreateAdminToken(dataDirectory: string): string {
  const tokenPath = getAdminTokenPath(dataDirectory);
  if (!existsSync(tokenPath))
    writeFileSync(tokenPath, `cs_${randomBytes(32).toString("base64url")}\n`, { mode: 0o600 });
  return readFileSync(tokenPath, "utf8").trim();
}
