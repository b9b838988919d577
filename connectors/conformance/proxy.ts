import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export interface Address {
  host: string;
  port: number;
}

/**
 * A fault applies to one turn: all the bytes that a client sends before the server next responds.
 * That is a request in HTTP and a command in SMTP or PostgreSQL, so the proxy is protocol-agnostic.
 *
 * - `drop-before`: the connection is closed, and the server never receives the turn.
 * - `drop-after`: the server receives the turn, and the connection is closed instead of forwarding
 *   the response.
 * - `delay`: the turn is forwarded after `milliseconds`.
 * - `hold`: the turn is buffered until `release`, then forwarded even if the client has
 *   disconnected.
 */
export type Fault = (
  | { kind: "drop-before" | "drop-after" | "hold" }
  | { kind: "delay"; milliseconds: number }
) & {
  /** The number of turns to forward unchanged first. */
  skip?: number;
};

export interface FaultProxy extends Address {
  /** Queues a fault to be applied once. Resolves when it is applied. */
  inject(fault: Fault): Promise<void>;
  /** Discards the faults that have not been applied. */
  clear(): void;
  /** Forwards the held turns. Resolves once the server has responded or disconnected. */
  release(): Promise<void>;
  /** Closes every connection and refuses new ones until `accept` is called. */
  refuse(): Promise<void>;
  accept(): Promise<void>;
  close(): Promise<void>;
}

const lingerMs = 5000;

/**
 * Starts a TCP proxy on loopback that injects network faults.
 *
 * @example
 * const proxy = await startFaultProxy({ host: "127.0.0.1", port: 8080 });
 * proxy.inject({ kind: "drop-after" });
 */
export async function startFaultProxy(server: Address): Promise<FaultProxy> {
  const host = "127.0.0.1";
  const sockets = new Set<Socket>();
  let faultQueue: { fault: Fault; skip: number; onApplied(): void }[] = [];
  let heldTurns: (() => Promise<unknown>)[] = [];

  function takeNextFault(): Fault | undefined {
    const [next] = faultQueue;
    if (!next || next.skip-- > 0) return undefined;
    faultQueue.shift();
    next.onApplied();
    return next.fault;
  }

  function relayConnection(client: Socket): void {
    const upstream = connect({ host: server.host, port: server.port, noDelay: true });
    const upstreamClosed = new Promise((resolve) => upstream.once("close", resolve));
    let isMidTurn = false;
    let shouldDropResponse = false;
    // All client data, and its disconnection, is queued in order behind a held turn.
    let writeQueue: Promise<unknown> = Promise.resolve();
    const enqueueStep = (step: () => unknown): void => {
      writeQueue = writeQueue.then(step);
    };
    const destroySockets = (): void => {
      client.destroy();
      upstream.destroy();
    };

    function holdTurn(): Promise<void> {
      return new Promise((resumeTurn) => {
        heldTurns.push(() => {
          resumeTurn();
          return Promise.race([
            new Promise((resolve) => upstream.once("data", resolve)),
            upstreamClosed,
          ]);
        });
      });
    }

    client.on("data", (chunk) => {
      const fault = isMidTurn ? undefined : takeNextFault();
      isMidTurn = true;
      if (fault?.kind === "drop-before") return destroySockets();
      if (fault?.kind === "drop-after") shouldDropResponse = true;
      if (fault?.kind === "delay") enqueueStep(() => sleep(fault.milliseconds));
      if (fault?.kind === "hold") {
        const released = holdTurn();
        enqueueStep(() => released);
      }
      enqueueStep(() => upstream.write(chunk));
    });
    upstream.on("data", (chunk) => {
      isMidTurn = false;
      if (shouldDropResponse || client.destroyed) destroySockets();
      else client.write(chunk);
    });
    // Some servers cancel a request when the client disconnects, so wait for the response first.
    client.on("close", () =>
      enqueueStep(() =>
        isMidTurn ? setTimeout(destroySockets, lingerMs).unref() : upstream.end(),
      ),
    );
    upstream.on("close", () => client.end());
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    }
  }

  const listener = createServer({ noDelay: true }, relayConnection).listen(0, host);
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;

  async function stopListening(): Promise<void> {
    for (const socket of sockets) socket.destroy();
    if (listener.listening) await once(listener.close(), "close");
  }

  return {
    host,
    port,
    inject: (fault) =>
      new Promise((onApplied) => faultQueue.push({ fault, skip: fault.skip ?? 0, onApplied })),
    clear() {
      faultQueue = [];
    },
    async release() {
      const releasedTurns = heldTurns;
      heldTurns = [];
      await Promise.all(releasedTurns.map((forwardTurn) => forwardTurn()));
    },
    refuse: stopListening,
    async accept() {
      if (!listener.listening) await once(listener.listen(port, host), "listening");
    },
    close: stopListening,
  };
}
