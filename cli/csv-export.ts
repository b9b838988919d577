import { pipeline } from "node:stream/promises";
import type { Countersign, ReviewFilter } from "../client/index.ts";
import { incompleteCsvRow } from "../domain/presentation/incomplete-csv.ts";

/** A shell has already created the file behind standard output, so a failure is also written there. */
export async function printCsv(client: Countersign, filter: ReviewFilter): Promise<void> {
  let lastChunk: Uint8Array | undefined;
  async function* readChunks(): AsyncGenerator<Uint8Array> {
    for await (lastChunk of client.exportCsv(filter)) yield lastChunk;
  }
  try {
    await pipeline(readChunks, process.stdout, { end: false });
  } catch (error) {
    if (lastChunk && !Buffer.from(lastChunk).includes(incompleteCsvRow))
      process.stdout.write(incompleteCsvRow);
    throw error;
  }
}
