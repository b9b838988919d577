import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { findFreePort } from "../../cli/dev/ports.ts";
import { startTemporal } from "../../cli/dev/temporal-server.ts";
import { startPostgres } from "../support/postgres.ts";
import { superviseProcess, waitForOutput } from "../support/programs.ts";

const cliPath = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
export const adminToken = "the-administrator-of-the-chaos-run";

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
export type RegisterCleanup = (callback: () => unknown) => void;

/** Starts a CLI process, and restarts it whenever it exits. */
function startSupervisedProcess(
  args: string[],
  readyText: string,
  env: NodeJS.ProcessEnv,
  registerCleanup: RegisterCleanup,
) {
  let child: ChildProcess;
  let shouldRun = true;
  const unexpectedExits: string[] = [];
  let readyPromise: Promise<void>;

  async function startProcess(remainingRetries = 30): Promise<void> {
    if (!shouldRun) return;
    child = spawn(process.execPath, [cliPath, ...args], { env });
    superviseProcess(child, "SIGKILL");
    try {
      await waitForOutput(child, readyText);
      let stderrTail = "";
      child.stderr?.on("data", (chunk) => {
        stderrTail = `${stderrTail}${chunk}`.slice(-500);
      });
      child.once("exit", (code, signal) => {
        if (signal !== "SIGKILL")
          unexpectedExits.push(`${args[0]} exited with ${signal ?? code}: ${stderrTail}`);
        readyPromise = startProcess();
      });
    } catch (error) {
      // Startup can fail while Temporal or the database is unavailable.
      if (remainingRetries === 0) throw error;
      await sleep(500);
      await startProcess(remainingRetries - 1);
    }
  }
  const killProcess = async () => {
    if (child.kill("SIGKILL")) await once(child, "exit");
  };

  readyPromise = startProcess();
  registerCleanup(() => {
    shouldRun = false;
    return killProcess();
  });
  return {
    waitUntilReady: () => readyPromise,
    unexpectedExits,
    killProcess,
    async pauseProcess(durationMs: number) {
      const pausedChild = child;
      pausedChild.kill("SIGSTOP");
      await sleep(durationMs);
      pausedChild.kill("SIGCONT");
    },
  };
}

/** Starts two servers, two workers, Temporal and a database, each in its own process. */
export async function startCluster(database: string, registerCleanup: RegisterCleanup) {
  const directory = await mkdtemp(join(tmpdir(), "countersign-chaos-"));
  registerCleanup(() => rm(directory, { recursive: true, force: true }));
  const postgres = database === "postgres" ? await startPostgres() : undefined;
  registerCleanup(() => postgres?.stop());
  const temporalOptions = { port: await findFreePort(), directory: join(directory, "temporal") };
  let temporal = await startTemporal(temporalOptions);
  registerCleanup(() => temporal.stop());
  const connection = Connection.lazy({
    address: temporal.address,
    channelArgs: { "grpc.max_reconnect_backoff_ms": 500 },
  });
  registerCleanup(() => connection.close());

  // The environment is not inherited: the caller's may point to a real Temporal or database.
  const env = {
    PATH: process.env.PATH,
    HOME: directory,
    DATABASE_URL: postgres?.url ?? `sqlite:${join(directory, "ledger.db")}`,
    TEMPORAL_ADDRESS: temporal.address,
    COUNTERSIGN_ADMIN_TOKEN: adminToken,
  };
  const ports = [await findFreePort(), await findFreePort()];
  const servers = ports.map((port) =>
    startSupervisedProcess(
      ["server", "--port", `${port}`],
      `127.0.0.1:${port}`,
      env,
      registerCleanup,
    ),
  );
  const workers = ports.map(() =>
    startSupervisedProcess(["worker"], "The worker is ready", env, registerCleanup),
  );
  await Promise.all([...servers, ...workers].map(({ waitUntilReady }) => waitUntilReady()));

  return {
    urls: ports.map((port) => `http://127.0.0.1:${port}`),
    servers,
    workers,
    postgres,
    client: new Client({ connection }),
    async restartTemporal({ wipe }: { wipe: boolean }) {
      await temporal.stop();
      if (wipe) await rm(temporalOptions.directory, { recursive: true });
      temporal = await startTemporal(temporalOptions);
    },
  };
}
