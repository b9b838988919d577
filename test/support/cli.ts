import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const cliPath = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export interface CliOptions {
  /** Added to this process's environment, from which Countersign's own settings are removed. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Standard input, which is then closed. `startCli` leaves it open if there is none. */
  input?: string | Uint8Array;
}

export interface CliResult {
  /** Null if a signal terminated the process. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunningCli {
  child: ChildProcessWithoutNullStreams;
  /** Resolves once stdout or stderr matches `pattern`; rejects if the process exits first. */
  waitForOutput(pattern: RegExp): Promise<RegExpMatchArray>;
  ended: Promise<CliResult>;
}

/** Runs the built CLI until it exits. */
export function runCli(args: string[], options: CliOptions = {}): Promise<CliResult> {
  return startCli(args, { input: "", ...options }).ended;
}

export function startCli(args: string[], options?: CliOptions): RunningCli {
  return startNode([cliPath, ...args], options);
}

export function startNode(args: string[], { env, cwd, input }: CliOptions = {}): RunningCli {
  const inheritedVariables = Object.entries(process.env).filter(
    ([name]) => !/^(COUNTERSIGN_(URL|TOKEN|ADMIN_TOKEN)|DATABASE_URL|FORCE_COLOR)$/.test(name),
  );
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...Object.fromEntries(inheritedVariables), ...env },
  });
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
      child.emit("output");
    });
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  const waitForOutput = (pattern: RegExp): Promise<RegExpMatchArray> =>
    new Promise((resolve, reject) => {
      const checkOutput = (): void => {
        const match = output.stdout.match(pattern) ?? output.stderr.match(pattern);
        if (match) resolve(match);
      };
      child.on("output", checkOutput);
      checkOutput();
      ended.then(({ stdout, stderr }) =>
        reject(new Error(`The process exited without printing ${pattern}:\n${stdout}${stderr}`)),
      );
    });
  return { child, waitForOutput, ended };
}
