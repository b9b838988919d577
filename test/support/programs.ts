import { type ChildProcess, execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

/** Searches PATH, then `extraDirectories`. */
export function findProgram(name: string, extraDirectories: string[] = []): string | undefined {
  return [...(process.env.PATH ?? "").split(delimiter), ...extraDirectories]
    .map((directory) => join(directory, name))
    .find((path) => existsSync(path));
}

/** Returns the prefix `directory` in the cache, after installing `packageSpecs` if `program` is missing. */
export async function ensureInstalled(
  program: string,
  directory: string,
  ...packageSpecs: string[]
): Promise<string> {
  const cacheDirectory = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const prefix = join(cacheDirectory, "countersign", directory);
  if (existsSync(join(prefix, "bin", program))) return prefix;
  if (!findProgram("micromamba"))
    throw new Error(
      `These tests need ${packageSpecs.join(", ")}. Put it, or micromamba to install it, on PATH.`,
    );
  await promisify(execFile)("micromamba", [
    "create",
    "-y",
    "-p",
    prefix,
    "-c",
    "conda-forge",
    ...packageSpecs,
  ]);
  return prefix;
}

/** Resolves once `child` has printed `text`; rejects with its output if it exits first. */
export function waitForOutput(child: ChildProcess, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = "";
    const handleChunk = (chunk: Buffer): void => {
      output = output.slice(-4000) + chunk;
      if (output.includes(text)) resolve();
    };
    child.stdout?.on("data", handleChunk);
    child.stderr?.on("data", handleChunk);
    child.once("error", reject);
    child.once("close", () =>
      reject(new Error(`${child.spawnfile} exited without printing "${text}":\n${output}`)),
    );
  });
}

/** Returns a function that terminates `child`, which is also terminated when this process exits. */
export function superviseProcess(
  child: ChildProcess,
  defaultSignal: NodeJS.Signals,
): (signal?: NodeJS.Signals) => Promise<void> {
  const killChild = (): boolean => child.kill(defaultSignal);
  process.once("exit", killChild);
  child.once("exit", () => process.off("exit", killChild));
  return async (signal = defaultSignal) => {
    if (child.kill(signal)) await once(child, "exit");
  };
}
