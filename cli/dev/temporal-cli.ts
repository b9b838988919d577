import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import type { Environment } from "../../domain/config/environment.ts";
import { Problem } from "../../domain/problem.ts";

const execFileAsync = promisify(execFile);
const executableSuffix = process.platform === "win32" ? ".exe" : "";
const pinnedVersions = { cli: "1.7.0", server: "1.31.0" };

export interface TemporalCli {
  path: string;
  /** Identifies the build, because conda-forge's build reports its CLI version as 0.0.0-DEV. */
  serverVersion: string;
}

/** Finds the Temporal CLI, and installs the pinned version in the user's cache if there is none. */
export async function findTemporalCli(
  environment: Environment = process.env,
  log?: (line: string) => void,
): Promise<TemporalCli> {
  const configuredPath = environment.COUNTERSIGN_TEMPORAL_CLI;
  if (configuredPath) {
    const configuredCli = await probeTemporalCli(
      findOnPath(configuredPath, environment)[0] ?? resolve(configuredPath),
    );
    if (configuredCli) return configuredCli;
    throw new Problem(
      "invalid",
      `COUNTERSIGN_TEMPORAL_CLI is ${configuredPath}, which does not run as the Temporal CLI.`,
    );
  }

  const cacheDirectory = resolve(
    environment.XDG_CACHE_HOME || join(homedir(), ".cache"),
    "countersign",
  );
  // The name that the SDK gives to its download of this version.
  const path = join(cacheDirectory, `temporal-v${pinnedVersions.cli}${executableSuffix}`);
  if (!existsSync(path)) {
    for (const candidate of findOnPath("temporal", environment)) {
      const cli = await probeTemporalCli(candidate);
      if (cli?.serverVersion === pinnedVersions.server) return cli;
    }
    log?.(`Installing Temporal CLI ${pinnedVersions.cli} in ${cacheDirectory}. This happens once.`);
    await installTemporalCli(cacheDirectory, path, environment);
  }
  return { path, serverVersion: pinnedVersions.server };
}

function findOnPath(program: string, environment: Environment): string[] {
  return (environment.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((directory) => join(resolve(directory), program + executableSuffix))
    .filter(existsSync);
}

async function probeTemporalCli(path: string): Promise<TemporalCli | undefined> {
  const output = await execFileAsync(path, ["--version"], { timeout: 30_000 }).catch(
    () => undefined,
  );
  const serverVersion = output?.stdout.match(/\(Server (\d[\w.-]*)/)?.[1];
  return serverVersion ? { path, serverVersion } : undefined;
}

/** Each installer ends with an atomic rename, so a concurrent process never sees a partial file. */
async function installTemporalCli(
  cacheDirectory: string,
  path: string,
  environment: Environment,
): Promise<void> {
  const [micromamba] = findOnPath("micromamba", environment);
  const installers = {
    ...(micromamba && { "conda-forge": () => installFromConda(micromamba, cacheDirectory, path) }),
    "Temporal's download": () => downloadWithSdk(cacheDirectory),
  };
  const failures: string[] = [];
  for (const [name, runInstaller] of Object.entries(installers)) {
    try {
      await mkdir(cacheDirectory, { recursive: true });
      await runInstaller();
    } catch (error) {
      const { stderr, message } = error as Error & { stderr?: string };
      failures.push(`  ${name}: ${(stderr || message).trim().slice(-500)}`);
    }
    if (existsSync(path)) return;
  }
  throw new Problem(
    "unavailable",
    [
      `Temporal CLI ${pinnedVersions.cli} could not be installed in ${cacheDirectory}.`,
      ...failures,
      `Get it from https://github.com/temporalio/cli/releases/tag/v${pinnedVersions.cli}, then put it on PATH or set COUNTERSIGN_TEMPORAL_CLI to its path.`,
    ].join("\n"),
  );
}

async function installFromConda(
  micromamba: string,
  cacheDirectory: string,
  path: string,
): Promise<void> {
  const stagingDirectory = await mkdtemp(join(cacheDirectory, "installing-"));
  const prefix = join(stagingDirectory, "environment");
  try {
    await execFileAsync(micromamba, [
      ...["create", "--yes", "--quiet", "--prefix", prefix],
      ...[
        "--override-channels",
        "--channel",
        "conda-forge",
        `temporalio-cli==${pinnedVersions.cli}`,
      ],
    ]);
    await rename(join(prefix, "bin", `temporal${executableSuffix}`), path);
  } finally {
    await rm(stagingDirectory, { recursive: true, force: true });
  }
}

/**
 * The SDK downloads only in order to start a server. That runs in a child process, because it
 * also initializes the SDK's runtime, which in this process the worker must be the first to do.
 */
async function downloadWithSdk(downloadDir: string): Promise<void> {
  const script = `
    const [, sdk, executable] = process.argv;
    require(sdk).TestWorkflowEnvironment
      .createLocal({ server: { executable: JSON.parse(executable) } })
      .then((started) => started.teardown())
      .catch((error) => { console.error(error.message); process.exitCode = 1; });`;
  const sdkPath = createRequire(import.meta.url).resolve("@temporalio/testing");
  const executable = { type: "cached-download", version: `v${pinnedVersions.cli}`, downloadDir };
  await execFileAsync(process.execPath, ["--eval", script, sdkPath, JSON.stringify(executable)]);
}
