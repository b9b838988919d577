import { once } from "node:events";
import type { Command } from "commander";
import { defaultPort } from "../../client/transport.ts";
import { createClient } from "../api-client.ts";
import type { DevEnvironment } from "../dev/dev.ts";
import { waitForInterrupt } from "../interrupt.ts";
import { addCommand, createConfigOption, parseNonNegativeInteger } from "../options.ts";
import {
  type OutputOptions,
  printResult,
  printToStderr,
  sanitizeLine,
} from "../output/terminal.ts";

interface DevCommandOptions extends OutputOptions {
  config: string;
  data: string;
  port: number;
  temporalPort: number;
  temporalUiPort?: number;
}

export function addDevCommands(program: Command): void {
  addCommand(program, "dev", {
    summary: "run Temporal, a worker, the API and the inbox in one, on loopback",
    details:
      "It applies the configuration to a SQLite ledger, then prints the addresses, sign-in links and what to try; with --json, as one object. A second start continues where the first stopped, and Temporal stops when `dev` does. The administrator's token is COUNTERSIGN_ADMIN_TOKEN, or else the file `admin-token` in the data directory. It ignores `TEMPORAL_*`, and never keeps its ledger in DATABASE_URL.",
    examples: ["dev --port 8000"],
  })
    .addOption(createConfigOption())
    .option(
      "--data <directory>",
      "the data directory; a new one gets its own .gitignore",
      ".countersign",
    )
    .option(
      "--port <number>",
      "the port of the API and the inbox",
      parseNonNegativeInteger,
      defaultPort,
    )
    .option("--temporal-port <number>", "Temporal's port", parseNonNegativeInteger, 7233)
    .option(
      "--temporal-ui-port <number>",
      "the port of Temporal UI (default: Temporal's port + 1000, or any free one)",
      parseNonNegativeInteger,
    )
    .action(async (options: DevCommandOptions) => {
      // If this process was forked, it stops when its parent exits and the IPC channel disconnects.
      const shutdownRequested = Promise.race([
        waitForInterrupt(),
        once(process, "disconnect").then(() => {}),
      ]);
      if (process.connected === false) return;
      process.channel?.unref();
      const dev = await Promise.race([startAndPrintDev(options), shutdownRequested]);
      // Interrupted during startup. Temporal's supervisor stops it when this process exits.
      if (!dev) process.exit();
      try {
        await Promise.race([shutdownRequested, dev.run()]);
      } finally {
        await dev.stop();
        // A worker that is still starting would keep retrying its connection to Temporal.
        setImmediate(process.exit);
      }
    });
}

async function startAndPrintDev(options: DevCommandOptions): Promise<DevEnvironment> {
  // `TEMPORAL_*` variables refer to the user's own cluster, and the Temporal CLI would read them too.
  for (const name of Object.keys(process.env))
    if (name.startsWith("TEMPORAL_")) delete process.env[name];
  const [{ loadConfiguration }, { startDev }, { formatStartupMessage, issueSignInLinks }] =
    await Promise.all([
      import("../configuration-file.ts"),
      import("../dev/dev.ts"),
      import("../dev/startup-message.ts"),
    ]);
  const configuration = await loadConfiguration(options.config, process.env);
  const dev = await startDev({
    ...options,
    configuration,
    environment: process.env,
    log: (text) => printToStderr(sanitizeLine(text)),
  });
  try {
    const { url, temporalAddress, temporalUiUrl, adminToken, applied } = dev;
    const links = await issueSignInLinks(createClient({ url, token: adminToken }), configuration);
    const startupInfo = { url, ...links, temporalAddress, temporalUiUrl, applied };
    printResult(options, startupInfo, () =>
      formatStartupMessage(startupInfo, configuration, options.data),
    );
    return dev;
  } catch (error) {
    await dev.stop();
    throw error;
  }
}
