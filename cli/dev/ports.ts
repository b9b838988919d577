import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import { Problem } from "../../domain/problem.ts";

export const loopback = "127.0.0.1";

async function listenOnLoopback(port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(port, loopback);
  await once(server, "listening");
  return server;
}

/**
 * Returns a loopback port that stays free for about a minute. A connection closed by the listener leaves
 * the port in TIME_WAIT: it can be bound by number, but Linux never assigns it to a bind on
 * port 0. Temporal's dev server reserves its internal ports in the same way, so the two never collide.
 */
export async function findFreePort(): Promise<number> {
  const server = await listenOnLoopback(0);
  const { port } = server.address() as AddressInfo;
  await once(connect(port, loopback).resume(), "close");
  await once(server.close(), "close");
  return port;
}

export async function assertPortFree(
  port: number,
  serviceName: string,
  flag: string,
): Promise<void> {
  const createPortError = (reason: string): Problem =>
    new Problem(
      "invalid",
      `Port ${port}, for ${serviceName}, ${reason}. Choose another with ${flag}.`,
    );
  if (!Number.isInteger(port) || port < 1 || port > 65_535) {
    throw createPortError("is not a whole number from 1 to 65535");
  }
  const server = await listenOnLoopback(port).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? createPortError("is in use by another program")
      : createPortError(`cannot be opened (${error.code})`);
  });
  await once(server.close(), "close");
}
