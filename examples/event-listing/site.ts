import { once } from "node:events";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type Listing, renderListingsPage } from "./page.ts";

export interface Site {
  url: string;
  port: number;
  stop(): void;
}

/**
 * The destination that Countersign publishes to. Every POST adds a listing, so a duplicate would be
 * visible. After `POST /drop-next-reply`, it stores the next listing and then closes the connection
 * without a response.
 */
export async function startSite(listingsPath: string, preferredPort: number): Promise<Site> {
  const listings: Listing[] = existsSync(listingsPath)
    ? JSON.parse(readFileSync(listingsPath, "utf8"))
    : [];
  let dropsNextReply = false;

  async function handleRequest(
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<unknown> {
    const sendJson = (status: number, body: unknown): unknown =>
      response
        .writeHead(status, { "content-type": "application/json" })
        .end(`${JSON.stringify(body)}\n`);
    const [, section, id = ""] = (request.url ?? "").split(/[/?]/);
    switch (`${request.method} /${section}`) {
      case "GET /":
        return response
          .writeHead(200, { "content-type": "text/html; charset=utf-8" })
          .end(renderListingsPage(listings));
      case "GET /listings":
        return sendJson(200, listings);
      case "GET /operations":
        return listings.some(({ operationId }) => operationId === id)
          ? sendJson(200, { id, status: "applied" })
          : sendJson(404, { id, status: "absent" });
      case "POST /drop-next-reply":
        dropsNextReply = true;
        return sendJson(200, { dropsNextReply });
      case "POST /listings": {
        const { title, text } = ((await json(request).catch(() => null)) ?? {}) as Partial<Listing>;
        const operationId = request.headers["idempotency-key"];
        if (
          typeof title !== "string" ||
          typeof text !== "string" ||
          typeof operationId !== "string"
        )
          return sendJson(422, {
            error: "A listing needs a title, a text and an Idempotency-Key.",
          });
        listings.push({ event: decodeURIComponent(id), title, text, operationId });
        writeFileSync(`${listingsPath}.new`, JSON.stringify(listings), { flush: true });
        renameSync(`${listingsPath}.new`, listingsPath);
        if (!dropsNextReply) return sendJson(201, { id: operationId, status: "applied" });
        dropsNextReply = false;
        return response.destroy();
      }
      default:
        return sendJson(404, { error: "There is no such page." });
    }
  }

  const server = createServer((request, response) =>
    handleRequest(request, response).catch(() => response.destroy()),
  );
  const listenOnPort = (port: number): Promise<unknown> =>
    once(server.listen(port, "127.0.0.1"), "listening");
  await listenOnPort(preferredPort).catch(() => listenOnPort(0));
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${port}`,
    port,
    stop: () => server.close().closeAllConnections(),
  };
}
