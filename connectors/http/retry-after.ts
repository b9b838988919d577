import type { IncomingHttpHeaders } from "node:http";

/** Parses a `Retry-After` header, in seconds or as an HTTP date. Returns 0 if it is absent or invalid. */
export function parseRetryAfterMs({
  "retry-after": value = "",
  date,
}: IncomingHttpHeaders): number {
  if (/^\d{1,9}(\.\d+)?$/.test(value)) return Math.ceil(Number(value) * 1000);
  // Relative to the server's own clock, which need not agree with ours.
  const delayMs = parseHttpDate(value) - (parseHttpDate(date ?? "") || Date.now());
  return Math.max(delayMs || 0, 0);
}

/** `Date.parse` alone also accepts text such as "-1". */
function parseHttpDate(text: string): number {
  return text.endsWith(" GMT") ? Date.parse(text) : Number.NaN;
}
