import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type { Countersign } from "../../client/index.ts";
import type { StreamFilter } from "../../domain/api/queries.ts";
import { Problem } from "../../domain/problem.ts";
import type { RecordPage } from "../../domain/verification/record-format.ts";
import { formatJson } from "../output/terminal.ts";

/** Yields each page's manifest, followed by its records. */
export async function* streamRecords(
  client: Countersign,
  filter: StreamFilter,
): AsyncGenerator<object> {
  let after: string | undefined;
  do {
    const query = { ...filter, after };
    const page = await client.transport.request<RecordPage>("GET", "/v1/records", { query });
    yield* [page.manifest, ...page.records];
    after = page.manifest.next ?? undefined;
  } while (after);
}

/** Writes one value per line. `file` is replaced atomically, so a failure leaves an earlier export intact. */
export async function writeJsonLines(
  values: AsyncIterable<object> | Iterable<object>,
  file?: string,
): Promise<void> {
  async function* generateLines(): AsyncGenerator<string> {
    for await (const value of values) yield `${formatJson(value)}\n`;
  }
  if (file === undefined) return pipeline(generateLines, process.stdout, { end: false });
  const temporaryFile = `${file}.${process.pid}.part`;
  try {
    await pipeline(generateLines, createWriteStream(temporaryFile, { mode: 0o600 }));
    await rename(temporaryFile, file);
  } catch (error) {
    await rm(temporaryFile, { force: true }).catch(() => {});
    const { syscall, code } = error as NodeJS.ErrnoException;
    throw syscall ? new Problem("invalid", `${file} cannot be written (${code}).`) : error;
  }
}
