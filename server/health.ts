import { type FastifyInstance, type FastifyReply, fastify } from "fastify";
import { assertAllowed } from "../domain/policy/access.ts";
import { hasPermission } from "../domain/principal.ts";
import { checkWritable, type Ledger } from "../ledger/index.ts";
import { authenticateRequest } from "./authentication.ts";
import { sendProblem } from "./problems.ts";
import type { Services } from "./services.ts";
import { closeConnectionsOnShutdown } from "./shutdown.ts";

const healthyResponse = { status: "ok" };

/** The probes deliberately omit Temporal: decisions are acknowledged without it. */
export function addHealthRoutes(app: FastifyInstance, services: Services): void {
  app.get("/healthz", () => checkDatabase(services.ledger).then(() => healthyResponse));
  app.get("/readyz", () => checkLedgerReady(services.ledger).then(() => healthyResponse));
  app.get("/metrics", async (request, reply) => {
    assertAllowed(
      hasPermission(await authenticateRequest(services, request), "reads", "*"),
      'The metrics count every review, so they require the grant reads: ["*"].',
    );
    return sendMetrics(services, reply);
  });
}

/** Creates the worker's health and metrics server, for a port that only operators can reach. */
export function createWorkerProbes(
  services: Services,
  checkWorker: () => Promise<void>,
): FastifyInstance {
  const app = fastify().setErrorHandler(sendProblem);
  closeConnectionsOnShutdown(app);
  app.get("/healthz", async () => healthyResponse);
  app.get("/readyz", async () => {
    await Promise.all([checkLedgerReady(services.ledger), checkWorker()]);
    return healthyResponse;
  });
  app.get("/metrics", (_, reply) => sendMetrics(services, reply));
  return app;
}

async function sendMetrics({ metrics }: Services, reply: FastifyReply): Promise<string> {
  const text = await metrics.registry.metrics();
  reply.type(metrics.registry.contentType);
  return text;
}

async function checkDatabase({ db }: Ledger): Promise<void> {
  await db.selectFrom("ledger").select("id").execute();
}

async function checkLedgerReady(ledger: Ledger): Promise<void> {
  await checkDatabase(ledger);
  await checkWritable(ledger);
}
