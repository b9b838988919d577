import type { z } from "zod";
import { findFreePort } from "../../cli/dev/ports.ts";
import { openServices, startApiServer, startTemporalWorker } from "../../cli/services.ts";
import { Countersign } from "../../client/index.ts";
import type { Configuration } from "../../domain/config/configuration.ts";
import type { Grants } from "../../domain/principal.ts";
import type { RunningWorker } from "../../worker/worker.ts";
import { startDatabases } from "./database.ts";
import { startTestTemporal } from "./temporal.ts";

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** Starts a real Temporal server, and an in-process ledger, API server and worker. Use one per file. */
export async function startStack(
  configuration: z.input<typeof Configuration>,
  options: {
    environment?: Record<string, string>;
    engine?: "sqlite" | "postgres";
    ui?: boolean;
    dynamicConfig?: Record<string, unknown>;
  } = {},
) {
  const [temporal, databases] = await Promise.all([
    startTestTemporal(options),
    startDatabases(options.engine),
  ]);
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const environment = {
    DATABASE_URL: await databases.create(),
    TEMPORAL_ADDRESS: temporal.address,
    COUNTERSIGN_ADMIN_TOKEN: "the-test-administrator",
    COUNTERSIGN_PUBLIC_URL: url,
    COUNTERSIGN_TEMPORAL_UI_URL: temporal.uiUrl ?? "",
    COUNTERSIGN_LOG_LEVEL: process.env.TEST_LOG_LEVEL ?? "silent",
    ...options.environment,
  };
  const services = await openServices(environment);
  const server = await startApiServer(services, { host: "127.0.0.1", port });
  let worker: RunningWorker | undefined = await startTemporalWorker(services);
  const admin = new Countersign({ url, token: environment.COUNTERSIGN_ADMIN_TOKEN });
  await admin.admin.applyConfiguration(configuration);

  const stopWorker = async () => {
    await worker?.stop();
    worker = undefined;
  };
  return {
    url,
    admin,
    temporal,
    services,
    /** The variables that connect a `countersign server` or `worker` process to this stack. */
    environment,
    /** Creates a principal, and returns a client authenticated as it. */
    async createPrincipal(id: string, grants: z.input<typeof Grants>) {
      await admin.admin.putPrincipal(id, grants);
      const { token } = await admin.admin.issueToken(id);
      return Object.assign(new Countersign({ url, token }), { token });
    },
    getWorkflowHandle: (reviewId: string, runId?: string) =>
      services.temporal.workflow.getHandle(`review/${reviewId}`, runId),
    stopWorker,
    async startWorker() {
      worker ??= await startTemporalWorker(services);
    },
    async stop() {
      await server.stop();
      await stopWorker();
      await services.close();
      await Promise.all([temporal.stop(), databases.stop()]);
    },
  };
}
