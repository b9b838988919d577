import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Effect {
  target: string;
  operationId: string;
  payload: unknown;
}

/** Handles one send. No effect is recorded unless it calls `apply`. */
export type SendBehavior = (send: { apply(): void; response: ServerResponse }) => unknown;

export type TestDestination = Awaited<ReturnType<typeof startDestination>>;

/** A real HTTP destination that does not deduplicate, so every applied send is a separate effect. */
export async function startDestination() {
  const effects: Effect[] = [];
  const behaviorsByTarget = new Map<string, SendBehavior[]>();
  const server = createServer(async (request, response) => {
    const [, collection, resourceId = ""] = (request.url ?? "").split("/").map(decodeURIComponent);
    const body = await text(request);
    if (collection === "operations") {
      const status = effects.some(({ operationId }) => operationId === resourceId)
        ? "applied"
        : "absent";
      response.end(JSON.stringify({ id: resourceId, status }));
      return;
    }
    const operationId = String(request.headers["idempotency-key"]);
    const apply = () =>
      void effects.push({ target: resourceId, operationId, payload: JSON.parse(body) });
    const behavior = behaviorsByTarget.get(resourceId)?.shift();
    if (behavior) return void behavior({ apply, response });
    apply();
    response.end(JSON.stringify({ listed: resourceId }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    /** For `destinations` in a configuration. */
    definition: {
      type: "http" as const,
      url: `${url}/listings/{target}`,
      method: "PUT" as const,
      timeout: "2s",
      backoff: "100ms",
      lookup: {
        url: `${url}/operations/{operationId}`,
        match: { "/id": "{operationId}", "/status": "applied" },
      },
    },
    listEffects: (target: string) => effects.filter((effect) => effect.target === target),
    /** Handles the next sends to `target` with `behaviors`, in order. */
    onNextSend: (target: string, ...behaviors: SendBehavior[]) =>
      void behaviorsByTarget.set(target, behaviors),
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
