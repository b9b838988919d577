import type { FastifyInstance } from "fastify";
import { destination, type Logger, pino, stdTimeFunctions } from "pino";
import { SourceReader } from "../connectors/source-reader.ts";
import type { Environment } from "../domain/config/environment.ts";
import { Problem } from "../domain/problem.ts";
import { type Ledger, openLedger } from "../ledger/index.ts";
import { createMetrics } from "../server/metrics.ts";
import type { Services as ServerServices } from "../server/services.ts";
import type { RunningWorker, WorkerOptions } from "../worker/worker.ts";
import { RestoreGuard } from "./restore-guard.ts";
import { readSettings } from "./settings.ts";
import { loadTemporalModule } from "./temporal-module.ts";

/** The dependencies of a server and a worker, which share them when they run in one process. */
export interface Services extends Omit<ServerServices, "temporal">, WorkerOptions {
  close(): Promise<void>;
}

export interface ListenAddress {
  host: string;
  port: number;
}

export async function openServices(environment: Environment): Promise<Services> {
  const { readTemporalSettings, createTemporalClient } = await import("./temporal-client.ts");
  const settings = readTemporalSettings(environment);
  const temporalModule = await loadTemporalModule(environment);
  const baseServices = await openBaseServices(environment);
  const temporal = createTemporalClient(settings, temporalModule);
  return {
    ...baseServices,
    temporal,
    connection: settings.connectionOptions,
    close: async () =>
      void (await Promise.all([temporal.connection.close(), baseServices.close()])),
  };
}

/** Opens every service except Temporal, whose SDK takes longer to load than the rest of the program. */
export async function openBaseServices(
  environment: Environment,
): Promise<Omit<Services, "temporal" | "connection">> {
  const settings = readSettings(environment);
  const ledger = await openConfiguredLedger(environment);
  const metrics = createMetrics(ledger);
  return {
    ledger,
    environment,
    log: createLogger(settings.COUNTERSIGN_LOG_LEVEL),
    metrics,
    onRepairs: (count) => metrics.sweepRepairs.inc(count),
    adminToken: settings.COUNTERSIGN_ADMIN_TOKEN,
    recordKey: settings.COUNTERSIGN_RECORD_KEY,
    publicUrl: settings.COUNTERSIGN_PUBLIC_URL,
    temporalUiUrl: settings.COUNTERSIGN_TEMPORAL_UI_URL,
    close: ledger.close,
  };
}

export async function openConfiguredLedger(environment: Environment): Promise<Ledger> {
  try {
    return await openLedger(readSettings(environment).DATABASE_URL, {
      sources: new SourceReader(environment),
    });
  } catch (error) {
    if (error instanceof Problem) throw error;
    // The message omits the URL, which may contain a password.
    const { message, code } = error as NodeJS.ErrnoException;
    const advice = /CERT|UNABLE_TO_VERIFY/.test(String(code))
      ? " Unlike pg_dump, Countersign verifies the certificate under sslmode=require too. For a private authority, end the URL with ?sslmode=verify-full&sslrootcert=/path/to/ca.pem, which suits both, and use the host name that is in the certificate."
      : "";
    throw new Problem(
      "unavailable",
      `The database of DATABASE_URL cannot be opened: ${message || code}.${advice}`,
    );
  }
}

function createLogger(level: string): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // An error's other fields may contain a database row or a URL.
      serializers: {
        err: (error?: NodeJS.ErrnoException) =>
          error && { message: error.message, code: error.code, stack: error.stack },
      },
    },
    destination(2),
  );
}

export async function startApiServer(
  services: ServerServices,
  address: ListenAddress,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { createServer } = await import("../server/server.ts");
  const server = await createServer(services);
  const restoreGuard = new RestoreGuard(services);
  server.addHook("preHandler", async ({ routeOptions }) => {
    if (routeOptions.url === "/v1/reviews/:id/claim") await restoreGuard.ensureChecked();
  });
  const url = await startListening(server, address);
  restoreGuard.start();
  return { url, stop: () => server.close().finally(() => restoreGuard.stop()) };
}

export async function startListening(
  app: FastifyInstance,
  { host, port }: ListenAddress,
): Promise<string> {
  await app.ready();
  try {
    return await app.listen({ host, port });
  } catch (error) {
    await app.close();
    const { code } = error as NodeJS.ErrnoException;
    const cause =
      code === "EADDRINUSE" ? "is in use by another program" : `cannot be opened (${code})`;
    throw new Problem("invalid", `Port ${port} on ${host} ${cause}. Check --port and --host.`);
  }
}

export async function startTemporalWorker(services: WorkerOptions): Promise<RunningWorker> {
  const { startWorker } = await import("../worker/worker.ts");
  const restoreGuard = new RestoreGuard(services);
  const checkForRestore = (): Promise<void> => restoreGuard.ensureChecked();
  const { activityInterceptors } = await loadTemporalModule(services.environment);
  const worker = await startWorker({ ...services, checkForRestore, activityInterceptors });
  restoreGuard.start();
  const stopped = worker.stopped.finally(() => restoreGuard.stop());
  return { stopped, stop: async () => void (await Promise.all([worker.stop(), stopped])) };
}
