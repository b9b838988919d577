import { hash } from "node:crypto";
import canonicalize from "canonicalize";

/** Serializes a JSON value in its RFC 8785 canonical form. */
export function toCanonicalJson(value: unknown): string {
  return canonicalize(value) as string;
}

export function hashText(text: string): string {
  return `sha256:${hash("sha256", text)}`;
}

export function hashJson(value: unknown): string {
  return hashText(toCanonicalJson(value));
}

/**
 * Derives a version 8 UUID (RFC 9562) from only the packet `digest` and the `attempt` number, so
 * every worker computes the same ID.
 */
export function deriveOperationId(digest: string, attempt: number): string {
  const bytes = hash("sha256", `${digest}/${attempt}`, "buffer");
  bytes[6] = 0x80 | (bytes.readUInt8(6) & 0x0f);
  bytes[8] = 0x80 | (bytes.readUInt8(8) & 0x3f);
  return bytes.toString("hex", 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
