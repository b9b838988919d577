import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findFreePort } from "../../cli/dev/ports.ts";
import { type EmbeddedTemporal, startTemporal } from "../../cli/dev/temporal-server.ts";

export interface TestTemporal extends EmbeddedTemporal {
  /** The server's `action` metric, which counts what Temporal Cloud bills, by action type. */
  countActions(): Promise<Record<string, number>>;
  /** Kills the server, and starts it on the same port with an empty database. */
  wipe(): Promise<void>;
  /** Kills the server and keeps its data, until `restart`. */
  kill(): Promise<void>;
  /** Kills the server if it is running, and starts it on the same port and data. */
  restart(): Promise<void>;
}

/** Starts the embedded server, on a free port and in a directory that `stop` removes. */
export async function startTestTemporal({
  ui = false,
  dynamicConfig = {},
} = {}): Promise<TestTemporal> {
  const options = {
    dynamicConfig,
    port: await findFreePort(),
    uiPort: ui ? await findFreePort() : undefined,
    metricsPort: await findFreePort(),
    directory: await mkdtemp(join(tmpdir(), "countersign-temporal-")),
  };
  const removeDirectory = () => rm(options.directory, { recursive: true, force: true });
  let server = await startTemporal(options).catch(async (error) => {
    await removeDirectory();
    throw error;
  });
  return {
    ...server,
    get pid() {
      return server.pid;
    },
    get exited() {
      return server.exited;
    },
    async countActions() {
      const response = await fetch(`http://127.0.0.1:${options.metricsPort}/metrics`);
      const samples = (await response.text()).matchAll(
        /^(?:temporal_)?action(?:_total)?\{(.*)\} (\S+)$/gm,
      );
      const counts: Record<string, number> = {};
      for (const [, labels = "", value] of samples) {
        if (!labels.includes('namespace="default"')) continue;
        const type = /action_type="(.*?)"/.exec(labels)?.[1] ?? "";
        counts[type] = (counts[type] ?? 0) + Number(value);
      }
      return counts;
    },
    async wipe() {
      await server.stop();
      await removeDirectory();
      server = await startTemporal(options);
    },
    kill: () => server.stop(),
    async restart() {
      await server.stop();
      server = await startTemporal(options);
    },
    async stop() {
      await server.stop();
      await removeDirectory();
    },
  };
}
