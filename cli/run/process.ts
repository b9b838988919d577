import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { NothingHappened } from "../../client/index.ts";
import type { PipedInput } from "./piped-input.ts";
import { listProcessTree } from "./process-tree.ts";

const terminationSignals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const exitTimeoutMs = 60_000;

export type ExitStatus = { exitCode: number | null; signal: NodeJS.Signals | null };

/** Passes termination signals to `listener`, so the outcome can still be reported. Returns a disposer. */
export function handleSignals(listener: (signal: NodeJS.Signals) => void): () => void {
  for (const signal of terminationSignals) process.on(signal, listener);
  return () => {
    for (const signal of terminationSignals) process.off(signal, listener);
  };
}

/** Runs a program on `input`, with inherited stdout and stderr, and forwards signals to it. */
export async function runProcess(
  [program = "", ...args]: string[],
  operationId: string,
  input: PipedInput,
): Promise<ExitStatus> {
  const hasTerminal = [process.stdin, process.stdout, process.stderr].some(({ isTTY }) => isTTY);
  // A new process group would lose the terminal, and with it any prompt.
  const hasOwnGroup = !hasTerminal && process.platform !== "win32";
  const env = { ...process.env, COUNTERSIGN_OPERATION_ID: operationId };
  let child: ChildProcess;
  try {
    const stdin =
      input.type === "file" ? input.descriptor : input.type === "idle" ? "pipe" : "inherit";
    child = spawn(program, args, {
      stdio: [stdin, "inherit", "inherit"],
      env,
      detached: hasOwnGroup,
    });
    await once(child, "spawn");
  } catch (error) {
    throw new NothingHappened(`The command could not be started: ${(error as Error).message}.`);
  }

  const childId = child.pid as number;
  const signaledIds = new Set<number>();
  let listingError: Error | undefined;
  const forwardSignal = (signal: NodeJS.Signals): void => {
    // A terminal sends these two to the child as well, and Terraform aborts on a second signal.
    if (hasTerminal && (signal === "SIGINT" || signal === "SIGQUIT")) return;
    try {
      for (const id of hasOwnGroup ? [-childId] : listProcessTree(childId)) signaledIds.add(id);
    } catch (error) {
      listingError = new Error(
        `The command's children may still run: ${(error as Error).message}.`,
      );
      signaledIds.add(childId);
    }
    for (const id of signaledIds) sendSignal(id, signal);
  };
  const removeSignalHandlers = handleSignals(forwardSignal);
  if (input.type === "idle") {
    input.lateInput.onabort = () => forwardSignal("SIGTERM");
    if (process.stdin.readableEnded) child.stdin?.end();
    else process.stdin.on("end", () => child.stdin?.end());
  }
  try {
    const [exitCode, signal] = await once(child, "exit");
    await waitForExit(signaledIds);
    if (listingError) throw listingError;
    return { exitCode, signal };
  } finally {
    removeSignalHandlers();
  }
}

/** A negative `id` names a process group. Returns false if no such process is left. */
function sendSignal(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch {
    return false;
  }
}

/** A shell exits on a signal before its children do, and they may still act. */
async function waitForExit(ids: Set<number>): Promise<void> {
  const deadline = performance.now() + exitTimeoutMs;
  for (const id of ids) {
    while (sendSignal(id, 0)) {
      if (performance.now() > deadline)
        throw new Error(
          `Process ${id < 0 ? `group ${-id}` : id} still ran ${exitTimeoutMs / 1000} s after the command exited.`,
        );
      await sleep(50);
    }
  }
}
