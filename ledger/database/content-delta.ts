import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";

/** Later deltas from the same base repeat a delta's changes, so a large one is not worth storing. */
const maxDeltaRatio = 0.1;

/** Compresses `text` with `baseText` as the dictionary. Returns undefined if they have too little in common. */
export function encodeDelta(text: string, baseText: string): string | undefined {
  const delta = zstdCompressSync(text, {
    dictionary: Buffer.from(baseText),
    params: { [constants.ZSTD_c_checksumFlag]: 1 },
  }).toString("base64");
  return delta.length <= text.length * maxDeltaRatio ? delta : undefined;
}

export function decodeDelta(delta: string, baseText: string): string {
  const dictionary = Buffer.from(baseText);
  return zstdDecompressSync(Buffer.from(delta, "base64"), { dictionary }).toString();
}
