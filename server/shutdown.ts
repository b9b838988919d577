import type { Socket } from "node:net";
import type { FastifyInstance } from "fastify";

const shutdownGracePeriodMs = 8000;

/**
 * Node closes only the connections that are idle when `close` is called. It would wait for a
 * keep-alive connection that was active then, and for a browser's preconnected socket.
 */
export function closeConnectionsOnShutdown(app: FastifyInstance): void {
  const { server } = app;
  const sockets = new Set<Socket>();
  server.on("connection", (socket) =>
    sockets.add(socket.on("close", () => sockets.delete(socket))),
  );
  app.addHook("preClose", async () => {
    const deadline = Date.now() + shutdownGracePeriodMs;
    const timer = setInterval(() => {
      server.closeIdleConnections();
      for (const socket of sockets)
        if (socket.bytesRead === 0 || Date.now() > deadline) socket.destroy();
      if (sockets.size === 0) clearInterval(timer);
    }, 50).unref();
  });
}
