import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Client, Connection } from "@temporalio/client";
import { startDatabases } from "../test/support/database.ts";
import { startTestTemporal } from "../test/support/temporal.ts";

export type Engine = "sqlite" | "postgres";

/** What all implementations share: one Temporal server, one database engine and one destination. */
export interface Harness {
  engine: Engine;
  temporal: Client;
  temporalAddress: string;
  destinationUrl: string;
  createDatabase(): Promise<string>;
  /** Resolves with the time at which the destination received the whole request for `target`. */
  waitForEffect(target: string): Promise<number>;
  /** Forks `module`, and waits for its ready message. */
  startProcess(module: URL, environment: Record<string, string>): Promise<ChildProcess>;
  registerCleanup(cleanup: () => Promise<unknown>): void;
}

export async function withHarness(
  engine: Engine,
  runSuite: (harness: Harness) => Promise<void>,
): Promise<void> {
  const cleanups: (() => Promise<unknown>)[] = [];
  try {
    const server = await startTestTemporal();
    cleanups.push(server.stop);
    const databases = await startDatabases(engine);
    cleanups.push(databases.stop);
    const connection = await Connection.connect({ address: server.address });
    cleanups.push(() => connection.close());
    const destination = await startDestination();
    cleanups.push(destination.stop);

    await runSuite({
      engine,
      temporal: new Client({ connection }),
      temporalAddress: server.address,
      destinationUrl: destination.url,
      createDatabase: databases.create,
      waitForEffect: destination.waitForEffect,
      registerCleanup: (cleanup) => cleanups.push(cleanup),
      async startProcess(module, environment) {
        const child = fork(module, {
          env: { ...process.env, TEMPORAL_ADDRESS: server.address, ...environment },
        });
        const exited = once(child, "exit");
        cleanups.push(async () => child.kill("SIGKILL") && exited);
        await Promise.race([
          once(child, "message"),
          exited.then(() =>
            Promise.reject(new Error(`Process ${module} exited before its ready message`)),
          ),
        ]);
        return child;
      },
    });
    if (destination.unexpectedTargets.length > 0)
      throw new Error(`Unexpected or repeated effects on ${destination.unexpectedTargets}`);
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}

async function startDestination(): Promise<
  Pick<Harness, "waitForEffect"> & {
    url: string;
    unexpectedTargets: string[];
    stop(): Promise<void>;
  }
> {
  const effectResolvers = new Map<string, (at: number) => void>();
  const unexpectedTargets: string[] = [];
  const server = createServer((request, response) => {
    request.resume().on("end", () => {
      const target = request.url?.slice(1) ?? "";
      effectResolvers.get(target)?.(performance.now());
      if (!effectResolvers.delete(target)) unexpectedTargets.push(target);
      response.end('{"published":true}');
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    unexpectedTargets,
    waitForEffect: (target) => new Promise((resolve) => effectResolvers.set(target, resolve)),
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
