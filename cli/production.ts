import { Problem } from "../domain/problem.ts";
import { createWorkerProbes } from "../server/health.ts";
import {
  type ListenAddress,
  type Services,
  startApiServer,
  startListening,
  startTemporalWorker,
} from "./services.ts";
import { checkTemporalConnection } from "./temporal-check.ts";

/** Serves until `shutdownRequested` resolves, then completes the in-flight requests. */
export async function runServer(
  services: Services,
  address: ListenAddress,
  shutdownRequested: Promise<void>,
): Promise<void> {
  const { log } = services;
  await checkTemporalConnection(services).catch((problem: Problem) => {
    if (problem.code !== "unavailable") throw problem;
    log.warn(
      `${problem.message} Until it is reachable, decisions are recorded and nothing is sent.`,
    );
  });
  const server = await startApiServer(services, address);
  log.info({ url: server.url, ledger: services.ledger.id }, "The server is ready");
  await shutdownRequested;
  log.info("The server is stopping");
  await server.stop();
}

/** Runs a worker until `shutdownRequested` resolves, then completes the in-flight sends. */
export async function runWorker(
  services: Services,
  { host, port }: { host: string; port?: number },
  shutdownRequested: Promise<void>,
): Promise<void> {
  const { log } = services;
  let isRunning = false;
  const probes = createWorkerProbes(services, async () => {
    if (!isRunning) throw new Problem("unavailable", "The worker is starting or stopping.");
    await checkTemporalConnection(services);
  });
  const url = port === undefined ? undefined : await startListening(probes, { host, port });
  try {
    await checkTemporalConnection(services, 10_000);
    const worker = await startTemporalWorker(services);
    isRunning = true;
    log.info({ url, ledger: services.ledger.id }, "The worker is ready");
    await Promise.race([shutdownRequested, worker.stopped]);
    isRunning = false;
    log.info("The worker is stopping");
    await worker.stop();
  } finally {
    await probes.close();
  }
}
