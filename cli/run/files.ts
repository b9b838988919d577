import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { Problem } from "../../domain/problem.ts";

export type FileHashes = Record<string, string>;

export interface FileContent {
  hash: string;
  size: number;
  /** Absent if the file is not UTF-8, or is over the limit. */
  text?: string;
}

const maxAttachmentBytes = 512 * 1024;
/** A control character, such as a tar archive's padding, takes 6 bytes of a request's 1 MiB. */
const maxJsonBytes = 900 * 1024;

export async function hashFiles(paths: string[]): Promise<FileHashes> {
  return Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await hashFile(path)])),
  );
}

/** Returns a message that names the first file that no longer matches `hashes`, if any. */
export async function describeFileChange(hashes: FileHashes): Promise<string | undefined> {
  for (const [path, hash] of Object.entries(hashes)) {
    if ((await hashFile(path).catch(() => undefined)) !== hash)
      return `The file ${path} has changed since it was proposed. Run the command again to have it reviewed.`;
  }
  return undefined;
}

async function hashFile(path: string, flag = "--file"): Promise<string> {
  const hash = createHash("sha256");
  try {
    // Reading a pipe would consume its data, or block forever.
    if (!(await stat(path)).isFile()) throw new Error("it is not a regular file");
    for await (const chunk of createReadStream(path)) hash.update(chunk);
  } catch (error) {
    throw new Problem("invalid", `${flag} ${path} cannot be read: ${(error as Error).message}.`);
  }
  return `sha256:${hash.digest("hex")}`;
}

/** Reads a file for reviewers. */
export async function readAttachment(path: string): Promise<FileContent> {
  const hash = await hashFile(path, "--attach");
  const { size } = await stat(path);
  if (size > maxAttachmentBytes) return { hash, size };
  // Hashed again, so that the hash is of the bytes that are shown.
  const bytes = await readFile(path);
  const decoded = new TextDecoder().decode(bytes);
  const isText = isUtf8(bytes) && Buffer.byteLength(JSON.stringify(decoded)) <= maxJsonBytes;
  const text = isText ? decoded : undefined;
  return { hash: `sha256:${createHash("sha256").update(bytes).digest("hex")}`, size, text };
}

export function describeUnshownFile(size: number): string {
  return `${size} bytes, which are not UTF-8 text of at most ${maxAttachmentBytes / 1024} KiB`;
}
