import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { findFreePort } from "../../cli/dev/ports.ts";

export const cliPath = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export interface DevAddresses {
  url: string;
  temporalUiUrl: string;
}

interface DevOptions {
  configurationUrl: URL;
  dataDirectory: string;
  flags: string[];
  /** The variables that the configuration references. */
  environment: Record<string, string>;
}

/**
 * Runs `countersign dev` until `callback` settles or a signal arrives, and sets the exit code.
 * `exited` resolves when `countersign dev` exits.
 */
export async function runWithDev(
  { configurationUrl, dataDirectory, flags, environment }: DevOptions,
  callback: (addresses: DevAddresses, exited: Promise<unknown>) => Promise<unknown>,
): Promise<void> {
  const devProcess = fork(
    cliPath,
    [
      "dev",
      "--json",
      "--config",
      fileURLToPath(configurationUrl),
      "--data",
      dataDirectory,
      ...flags,
    ],
    {
      env: { ...process.env, ...environment, no_proxy: "127.0.0.1" },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      execArgv: [],
    },
  );
  const stderrLines = createInterface(devProcess.stderr as NodeJS.ReadableStream).on(
    "line",
    (line) =>
      console.error(
        line.startsWith('{"error"') ? `countersign: ${JSON.parse(line).error.detail}` : line,
      ),
  );
  const exited = Promise.all([once(devProcess, "exit"), once(stderrLines, "close")]).then(
    ([[code]]) => code ?? 1,
  );
  const stopDev = (): void => void (devProcess.connected && devProcess.disconnect());
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stopDev);

  const ready = new Promise<DevAddresses>((resolve) =>
    createInterface(devProcess.stdout as NodeJS.ReadableStream).on("line", (line) =>
      line.startsWith("{") ? resolve(JSON.parse(line)) : console.log(line),
    ),
  );
  try {
    await Promise.race([ready.then((addresses) => callback(addresses, exited)), exited]);
  } finally {
    stopDev();
    process.exitCode = await exited;
  }
}

/** Calls `callback` with a temporary data directory, and with flags for `dev` that name free ports. */
export async function runIsolated(
  callback: (dataDirectory: string, flags: string[]) => Promise<void>,
): Promise<void> {
  using dataDirectory = mkdtempDisposableSync(join(tmpdir(), "countersign-demo-"));
  const flags: string[] = [];
  for (const flag of ["--port", "--temporal-port", "--temporal-ui-port"])
    flags.push(flag, `${await findFreePort()}`);
  await callback(dataDirectory.path, flags);
}
