import { once } from "node:events";
import { createWriteStream, fstatSync, openSync } from "node:fs";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type FileContent, readAttachment } from "./files.ts";

/** A shell's pipeline may be slow to start. A parent process, which connects a socket, writes at once. */
const idleTimeoutsMs = { fifo: 5000, other: 250 };

export type PipedInput =
  | { type: "inherited" }
  | { type: "file"; descriptor: number; content: FileContent }
  /** Stdin is open and has sent nothing, as in CI. `lateInput` aborts if it does. */
  | { type: "idle"; lateInput: AbortSignal };

/** Copies piped or redirected stdin, so that the command reads exactly what was proposed. */
export async function capturePipedInput(): Promise<PipedInput> {
  const stats = fstatSync(0);
  if (stats.isCharacterDevice()) return { type: "inherited" };
  const { stdin } = process;
  const readable = once(stdin, "readable");
  const timeoutMs = stats.isFIFO() ? idleTimeoutsMs.fifo : idleTimeoutsMs.other;
  const isIdle = await Promise.race([
    readable.then(() => false),
    ...(stats.isFile() ? [] : [sleep(timeoutMs, true, { ref: false })]),
  ]);
  if (!isIdle) {
    // Unlinked on return, so that nothing changes it during the wait and a killed process leaves no copy.
    await using directory = await mkdtempDisposable(join(tmpdir(), "countersign-run-"));
    const path = join(directory.path, "stdin");
    await pipeline(stdin, createWriteStream(path));
    return { type: "file", descriptor: openSync(path, "r"), content: await readAttachment(path) };
  }
  const controller = new AbortController();
  const abort = (): void =>
    controller.abort(
      "Input arrived after the command was proposed, so nobody reviewed it. Write it to a file first, and redirect that.",
    );
  void readable.then(() => stdin.read() && abort(), abort);
  stdin.unref();
  return { type: "idle", lateInput: controller.signal };
}
