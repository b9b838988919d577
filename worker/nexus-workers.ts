import { type NativeConnection, Worker } from "@temporalio/worker";
import type { Services } from "../activities/services.ts";
import { getNexusTaskQueue } from "../domain/config/nexus.ts";
import { readCurrentConfiguration } from "../ledger/index.ts";
import { createNexusService, jsonTextCodec } from "./nexus-service.ts";

/** One Temporal worker for each Nexus endpoint in the configuration. */
export class NexusWorkers {
  readonly #services: Services;
  readonly #connection: NativeConnection;
  readonly #workers = new Map<string, { worker: Worker; stopped: Promise<unknown> }>();

  constructor(services: Services, connection: NativeConnection) {
    this.#services = services;
    this.#connection = connection;
  }

  /** Starts a worker for each endpoint that has none, and stops those of removed endpoints. */
  async applyConfiguration(): Promise<void> {
    const { nexus } = await readCurrentConfiguration(this.#services.ledger);
    const endpoints = Object.keys(nexus?.endpoints ?? {});
    await this.stop(endpoints);
    for (const endpoint of endpoints)
      if (!this.#workers.has(endpoint)) await this.#startWorker(endpoint);
  }

  async stop(exceptEndpoints: string[] = []): Promise<void> {
    for (const [endpoint, { worker, stopped }] of this.#workers) {
      if (exceptEndpoints.includes(endpoint)) continue;
      if (worker.getState() === "RUNNING") worker.shutdown();
      await stopped;
    }
  }

  async #startWorker(endpoint: string): Promise<void> {
    const { temporal, log } = this.#services;
    const worker = await Worker.create({
      connection: this.#connection,
      namespace: temporal.options.namespace,
      taskQueue: getNexusTaskQueue(endpoint),
      nexusServices: [createNexusService(this.#services, endpoint)],
      // Codecs decode last to first, so `jsonTextCodec` receives plain JSON.
      dataConverter: {
        payloadCodecs: [jsonTextCodec, ...temporal.options.loadedDataConverter.payloadCodecs],
      },
    });
    const stopped = worker
      .run()
      .catch(({ message: cause }: Error) =>
        log.warn({ endpoint, cause }, "A Nexus worker failed; it restarts"),
      )
      .finally(() => this.#workers.delete(endpoint));
    this.#workers.set(endpoint, { worker, stopped });
  }
}
