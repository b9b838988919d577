import { randomUUID } from "node:crypto";
import { ReadableStream } from "node:stream/web";
import type { FetchLike } from "@modelcontextprotocol/client";

/*
 * The MCP SDK reads messages with `JSON.parse`, which rounds a 64-bit ID and turns `1.0` into `1`.
 * Inside the gateway, such a number is a string of this prefix and the number's source text. The
 * prefix is random and is never sent, so no peer's string has it.
 */
const maskPrefix = `${randomUUID()}:`;
const maskedNumberPattern = new RegExp(`"${maskPrefix}([^"]+)"`, "g");
/** Matches a string, an unterminated string up to the end of its line, or a number. */
const stringOrNumberPattern =
  /"[^\r\n]*?(?<!\\)(?:\\\\)*"|"[^\r\n]*|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** Masks each number of `json` whose text would change in a round trip through a double. */
export function maskNumbers(json: string): string {
  return json.replace(stringOrNumberPattern, (token) =>
    token[0] === '"' || String(Number(token)) === token ? token : `"${maskPrefix}${token}"`,
  );
}

export function unmaskNumbers(json: string): string {
  return json.replace(maskedNumberPattern, "$1");
}

/** Serializes `value` with each masked number as its peer wrote it. */
export function stringifyExactly(value: unknown): string {
  return unmaskNumbers(JSON.stringify(value));
}

/** Applies `mapText` to runs of whole lines. No JSON string or number spans a line break. */
export async function* mapLines(
  chunks: AsyncIterable<Uint8Array>,
  mapText: (lines: string) => string,
): AsyncGenerator<Buffer> {
  let partialLine: Uint8Array[] = [];
  for await (const chunk of chunks) {
    const endIndex = Math.max(chunk.lastIndexOf(0x0a), chunk.lastIndexOf(0x0d)) + 1;
    if (endIndex > 0) {
      const lines = Buffer.concat([...partialLine, chunk.subarray(0, endIndex)]);
      partialLine = [];
      yield Buffer.from(mapText(lines.toString()));
    }
    partialLine.push(chunk.subarray(endIndex));
  }
  yield Buffer.from(mapText(Buffer.concat(partialLine).toString()));
}

/** A `fetch` that unmasks the numbers of its request, and masks those of a JSON or SSE response. */
export const fetchWithExactNumbers: FetchLike = async (url, init) => {
  const body = typeof init?.body === "string" ? unmaskNumbers(init.body) : init?.body;
  const response = await fetch(url, { ...init, body });
  if (!response.ok || !response.body) return response;
  const isEventStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
  const mapText = isEventStream ? maskEventData : maskNumbers;
  return new Response(ReadableStream.from(mapLines(response.body, mapText)) as BodyInit, response);
};

function maskEventData(lines: string): string {
  return lines.replace(/(?<![^\r\n])data:[^\r\n]*/g, maskNumbers);
}
