import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished, test } from "vitest";
import { checks, type Subject } from "../../connectors/conformance/index.ts";
import type { Json, Operation } from "../../connectors/destination.ts";
import { openDestination } from "../../connectors/destination-factory.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { DestinationDefinition, type SendingDefinition } from "../../domain/config/destinations.ts";

export const createTimeoutSignal = () => AbortSignal.timeout(20_000);

export function createOperation(target: string, payload: Json = { room: "East" }): Operation {
  const action = { operation: "publish", target, payload };
  return {
    operationId: randomUUID(),
    reviewId: "E17",
    action,
    claimedAt: new Date().toISOString(),
  };
}

export function openUnmanagedDestination(definition: object, environment = {}) {
  return openDestination(
    validateInput(DestinationDefinition, definition) as SendingDefinition,
    environment,
  );
}

/** Opens a destination that is closed when the test ends. */
export async function openTestDestination(definition: object, environment = {}) {
  const destination = await openUnmanagedDestination(definition, environment);
  onTestFinished(() => destination.close?.());
  return destination;
}

export function testConformance(createSubject: () => Subject | Promise<Subject>) {
  for (const { name, run } of checks) test(name, async () => run(await createSubject()));
}

export type ReceivedRequest = Pick<IncomingMessage, "method" | "headers"> & {
  url: string;
  body: string;
};

export function sendJson(response: ServerResponse, status: number, body: unknown) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Starts an HTTP server for the current test, and records its requests. */
export async function startHttpServer(
  handleRequest: (request: ReceivedRequest, response: ServerResponse) => unknown,
) {
  const requests: ReceivedRequest[] = [];
  const server = createServer(async (request, response) => {
    const { method, url = "", headers } = request;
    const received = { method, url, headers, body: await text(request) };
    requests.push(received);
    handleRequest(received, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { host: "127.0.0.1", port, url: `http://127.0.0.1:${port}`, requests };
}

/**
 * Starts a server that implements the whole contract (deduplication, lookup, fence), except for
 * `defect`.
 */
export async function createHttpSubject(
  defect?: "ignores idempotency keys" | "ignores fences",
): Promise<Subject> {
  const effects: string[] = [];
  const appliedIds = new Set<string>();
  const fencedIds = new Set<string>();
  const server = await startHttpServer(({ url, headers, body }, response) => {
    const [, kind, name = ""] = url.split("/");
    if (kind === "fences") {
      if (defect !== "ignores fences") fencedIds.add(name);
      return sendJson(response, 200, { fenced: name });
    }
    if (kind === "operations") {
      const status = appliedIds.has(name) ? "applied" : "absent";
      return sendJson(response, appliedIds.has(name) ? 200 : 404, { id: name, status });
    }
    const id = String(headers["idempotency-key"]);
    if (!JSON.parse(body).room) return sendJson(response, 422, { error: "no room" });
    if (!appliedIds.has(id) && fencedIds.has(id))
      return sendJson(response, 409, { error: "fenced" });
    if (!appliedIds.has(id) || defect === "ignores idempotency keys") effects.push(name);
    appliedIds.add(id);
    sendJson(response, 201, { id });
  });
  return {
    server,
    deduplicates: true,
    open: ({ host, port }) =>
      openUnmanagedDestination({
        type: "http",
        url: `http://${host}:${port}/listings/{target}`,
        deduplicatesFor: "24h",
        lookup: {
          url: `http://${host}:${port}/operations/{operationId}`,
          match: { "/id": "{operationId}", "/status": "applied" },
          absent: { "/id": "{operationId}", "/status": "absent" },
        },
        fence: {
          url: `http://${host}:${port}/fences/{operationId}`,
          match: { "/fenced": "{operationId}" },
        },
      }),
    action: (name) => createOperation(name).action,
    refusedAction: (name) => createOperation(name, {}).action,
    effects: (name) => effects.filter((effect) => effect === name).length,
  };
}
