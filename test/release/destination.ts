import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Effect {
  reviewId: string;
  operationId: string;
  payload: unknown;
}

/** How the destination handles one send. Without a `response`, it confirms the send. */
export interface SendBehavior {
  applies: boolean;
  response?: "refuse" | "disconnect" | "hang";
}

export type Destination = Awaited<ReturnType<typeof startDestination>>;

/**
 * An HTTP destination with lookup and fence endpoints, and a receiver for notifications. It does
 * not deduplicate, so a repeated send appears as a second entry in `effects`.
 */
export async function startDestination(initialEffects: Effect[] = []) {
  const effects = [...initialEffects];
  const notifications: { channel: string; body: any }[] = [];
  const fencedOperationIds = new Set<string>();
  const behaviors = new Map<string, SendBehavior>();
  const state = { requestCount: 0, acceptsConnections: true, acceptsNotifications: true };

  const server = createServer(async (request, response) => {
    const [, resource, id = ""] = request.url!.split("/").map(decodeURIComponent);
    const body = await text(request);
    const sendJson = (status: number, value: object) =>
      void response.writeHead(status).end(JSON.stringify(value));
    state.requestCount += 1;

    if (resource === "notifications") {
      if (!state.acceptsNotifications) return sendJson(503, {});
      notifications.push({ channel: id, body: JSON.parse(body) });
      return void response.end("ok");
    }
    if (resource === "operations") {
      const isApplied = effects.some(({ operationId }) => operationId === id);
      return sendJson(200, { id, status: isApplied ? "applied" : "absent" });
    }
    if (resource === "fences") {
      fencedOperationIds.add(id);
      return sendJson(200, { id, status: "fenced" });
    }

    const operationId = String(request.headers["idempotency-key"]);
    if (fencedOperationIds.has(operationId)) return sendJson(422, { error: "fenced" });
    const behavior = behaviors.get(id) ?? { applies: true };
    behaviors.delete(id);
    if (behavior.applies) effects.push({ reviewId: id, operationId, payload: JSON.parse(body) });
    if (behavior.response === "refuse") sendJson(422, { error: "refused" });
    else if (behavior.response === "disconnect") response.destroy();
    else if (behavior.response !== "hang") sendJson(200, { published: id });
  });
  const origin = await listenOnFreePort(server);

  const closedServer = createServer();
  const closedOrigin = await listenOnFreePort(closedServer);
  await once(closedServer.close(), "close");

  return {
    effects,
    notifications,
    state,
    getOrigin: () => (state.acceptsConnections ? origin : closedOrigin),
    setNextSendBehavior: (reviewId: string, behavior: SendBehavior) =>
      void behaviors.set(reviewId, behavior),
    /** Resolves when the next request has been handled. */
    async waitForRequest() {
      const [request] = await once(server, "request");
      await once(request, "close");
    },
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

async function listenOnFreePort(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
