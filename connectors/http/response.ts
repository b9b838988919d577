import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { quoteLongNumbers } from "../../domain/api/long-numbers.ts";
import { maxBodyBytes, maxDepth, parseJson } from "../../domain/api/validation.ts";
import type { Json } from "../../domain/values.ts";

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** Decompressed. */
  body: Buffer;
  /** Why `body` is incomplete. */
  bodyError?: "is incomplete" | "is larger than 1 MiB" | "cannot be decompressed";
}

type Body = Pick<HttpResponse, "body" | "bodyError">;
type Decompressor = (body: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const decompressors = new Map<string, Decompressor>([
  ["gzip", promisify(zlib.gunzip)],
  ["x-gzip", promisify(zlib.gunzip)],
  ["deflate", promisify(zlib.inflate)],
  ["br", promisify(zlib.brotliDecompress)],
  ["zstd", promisify(zlib.zstdDecompress)],
]);

/** Reads at most `maxBodyBytes`, before and after decompression. Never throws. */
export async function readResponse(response: IncomingMessage): Promise<HttpResponse> {
  const { statusCode: status = 0, headers } = response;
  const received = await readBody(response);
  // Some servers put `identity` or a charset in this header, and send the body uncompressed.
  const decompress = decompressors.get(headers["content-encoding"]?.toLowerCase() ?? "");
  if (!decompress || received.body.length === 0) return { status, headers, ...received };
  const body = Buffer.alloc(0);
  if (received.bodyError) return { status, headers, ...received, body };
  try {
    const options = { maxOutputLength: maxBodyBytes };
    return { status, headers, body: await decompress(received.body, options) };
  } catch (error) {
    const isTooLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
    const bodyError = isTooLarge ? "is larger than 1 MiB" : "cannot be decompressed";
    return { status, headers, body, bodyError };
  }
}

async function readBody(response: IncomingMessage): Promise<Body> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  try {
    for await (const chunk of response) {
      chunks.push(chunk);
      byteCount += chunk.length;
      if (byteCount > maxBodyBytes) {
        return { body: Buffer.concat(chunks), bodyError: "is larger than 1 MiB" };
      }
    }
    return { body: Buffer.concat(chunks) };
  } catch {
    return { body: Buffer.alloc(0), bodyError: "is incomplete" };
  }
}

/**
 * Parses the response body, keeping long numbers as strings. Throws unless it is complete,
 * unambiguous JSON. The parsers' errors are discarded: they quote the body, which may hold secrets.
 */
export function parseJsonBody({ body, bodyError }: HttpResponse): Json {
  if (bodyError) throw new Error(`the response ${bodyError}`);
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(body);
    JSON.parse(text);
  } catch {
    throw new Error("the response is not JSON");
  }
  try {
    return parseJson(quoteLongNumbers(text));
  } catch {
    throw new Error(
      `the response has a duplicate key, a lone surrogate or more than ${maxDepth} levels of nesting`,
    );
  }
}
