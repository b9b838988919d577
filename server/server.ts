import {
  type FastifyBaseLogger,
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
  fastify,
  LogController,
} from "fastify";
import { quoteLongNumbers } from "../domain/api/long-numbers.ts";
import { maxBodyBytes, parseJson } from "../domain/api/validation.ts";
import type { Principal } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { ContextKey } from "../domain/values.ts";
import { createWakeUpListener } from "../workflows/dispatch.ts";
import { Api } from "./api.ts";
import { CallWaiters } from "./call-waiters.ts";
import { addHealthRoutes } from "./health.ts";
import { isPageRequest, serveInbox } from "./inbox.ts";
import { LongPoller } from "./long-poller.ts";
import { buildOpenApiDocument } from "./openapi.ts";
import { handleClientError, sendProblem } from "./problems.ts";
import { addCallRoutes } from "./routes/calls.ts";
import { addCommandRoutes } from "./routes/commands.ts";
import { addConfigurationRoutes } from "./routes/configuration.ts";
import { addContextRoutes } from "./routes/contexts.ts";
import { addCredentialRoutes } from "./routes/credentials.ts";
import { addDelegationRoutes } from "./routes/delegations.ts";
import { addDestinationRoutes } from "./routes/destinations.ts";
import { addHistoryRoutes } from "./routes/history.ts";
import { addNotificationRoutes } from "./routes/notifications.ts";
import { addPauseRoutes } from "./routes/pauses.ts";
import { addPrincipalRoutes } from "./routes/principals.ts";
import { addRecordRoutes } from "./routes/records.ts";
import { addReviewCsvRoute } from "./routes/review-csv.ts";
import { addReviewRoutes } from "./routes/reviews.ts";
import { addWorkListRoutes } from "./routes/work-list.ts";
import type { Services } from "./services.ts";
import { closeConnectionsOnShutdown } from "./shutdown.ts";
import { registerFailureRateLimits } from "./sign-in/rate-limit.ts";
import { SignalDispatcher } from "./signal-dispatcher.ts";

export async function createServer(services: Services): Promise<FastifyInstance> {
  const { ledger } = services;
  const app = fastify({
    loggerInstance: services.log as FastifyBaseLogger,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: maxBodyBytes,
    requestTimeout: 120_000,
    // Large enough that an overlong ID reaches validation, which reports a specific error.
    routerOptions: { maxParamLength: 16_384 },
    // No route matches a URL with malformed percent-encoding, such as a link that a mail cut short.
    frameworkErrors: (error, request, reply: FastifyReply) =>
      error.code === "FST_ERR_BAD_URL" && isPageRequest(request)
        ? reply.redirect("/not-found")
        : sendProblem(error, request, reply),
    clientErrorHandler: handleClientError,
    return503OnClosing: false,
    trustProxy: services.environment.COUNTERSIGN_TRUSTED_PROXIES || false,
  });
  app.setErrorHandler(sendProblem);
  app.setNotFoundHandler(({ method, url }) => {
    throw new Problem(
      "not-found",
      `There is no ${method} ${url.split("?")[0]?.slice(0, 300)}. GET /openapi.json lists the routes.`,
    );
  });
  // Parses every body as JSON regardless of Content-Type: `curl -d` sends the form type.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, parseBody);

  app.addHook("onResponse", logRequest);

  const signalDispatcher = new SignalDispatcher(services);
  const longPoller = new LongPoller(ledger);
  const callWaiters = new CallWaiters(services);
  ledger.committed.on("fanOut", signalDispatcher.startFanOuts);
  const signalWoken = createWakeUpListener(services.temporal, services.log);
  ledger.committed.on("woken", signalWoken);
  app.addHook("preClose", async () => longPoller.abortAll());
  closeConnectionsOnShutdown(app);
  app.addHook("onClose", async () => {
    ledger.committed.off("fanOut", signalDispatcher.startFanOuts);
    ledger.committed.off("woken", signalWoken);
    await Promise.all([signalDispatcher.drain(), callWaiters.close()]);
  });

  await registerFailureRateLimits(app);
  const api = new Api(app, services);
  await serveInbox(app, api);
  addNotificationRoutes(api);
  addWorkListRoutes(api);
  addPauseRoutes(api);
  addDestinationRoutes(api);
  addCommandRoutes(api, signalDispatcher);
  addReviewRoutes(api, longPoller);
  addReviewCsvRoute(api);
  await addRecordRoutes(api);
  addCallRoutes(api, signalDispatcher, longPoller, callWaiters);
  addContextRoutes(api);
  addPrincipalRoutes(api);
  addDelegationRoutes(api);
  addCredentialRoutes(api);
  addConfigurationRoutes(api);
  addHistoryRoutes(api);

  let openApiDocument: object | undefined;
  app.get("/openapi.json", async () => (openApiDocument ??= buildOpenApiDocument(api.routes)));
  addHealthRoutes(app, services);
  return app;
}

/** Logs the route and never the URL or body, which may contain a sign-in link or a payload. */
async function logRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
  const route = request.routeOptions.url;
  const identifiers = route === "/v1/reviews" ? request.body : request.params;
  const { id, key } = (identifiers ?? {}) as Record<string, unknown>;
  const subject = ContextKey.safeParse(id ?? key).data;
  request.log[request.method === "GET" ? "debug" : "info"](
    {
      method: request.method,
      route,
      [route?.startsWith("/v1/reviews") ? "review" : "subject"]: subject,
      principal: request.getDecorator<Principal | null>("viewer")?.id,
      status: reply.statusCode,
      ms: Math.round(reply.elapsedTime),
    },
    "Request completed",
  );
}

/** Facts keep a 64-bit ID as text. Any other body is refused if a number's digits would change. */
async function parseBody({ routeOptions }: FastifyRequest, body: Buffer): Promise<unknown> {
  if (body.length === 0) return undefined;
  const text = decodeUtf8(body);
  return parseJson(routeOptions.url === "/v1/contexts/:key" ? quoteLongNumbers(text) : text);
}

function decodeUtf8(body: Buffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(body);
  } catch {
    throw new Problem("invalid", "The body is not UTF-8 text.");
  }
}
