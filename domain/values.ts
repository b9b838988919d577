import { z } from "zod";
import { normalizeDuration, parseDurationMs, storedDurationPattern } from "./durations.ts";
import { isMissingTimeZone, toRfc3339 } from "./times.ts";

export { parseDurationMs };

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * Passed through without a copy: the JSON parser has validated it, and a copy could lose keys such
 * as `__proto__`.
 */
export const Json = z
  .unknown()
  .refine((value) => value !== undefined, "is required")
  .describe("Any JSON value") as z.ZodType<Json, Json>;

/** Needs no quoting in a shell, and stays inside its directory if it is used as a path. */
export const Id = z
  .string()
  .regex(/^[A-Za-z0-9][A-Za-z0-9._:@+/#-]{0,199}$/, {
    error: "must be 1 to 200 letters, digits and ._:@+/#- and start with a letter or digit",
    abort: true,
  })
  .refine((id) => !/\/\.{0,2}(\/|$)/.test(id), "must not have an empty, . or .. segment after a /")
  .meta({ title: "name" });

/** A principal's name in another system. */
export const Alias = z.string().regex(/^\P{Cc}{1,320}$/u, "must be 1 to 320 printable characters");

/** Fits a prefix and the longest ASCII target. A PostgreSQL index entry has at most 2,704 bytes. */
export const maxContextKeyBytes = 2400;
/** Includes line separators and the bidirectional controls that would reorder the text after a key. */
const controlPattern = /[\p{Cc}\u2028-\u202E\u2066-\u2069]/u;

/** Arbitrary text, often derived from a target, so it must be escaped wherever it is displayed. */
export const ContextKey = z
  .string()
  .min(1, "must not be empty")
  .refine((key) => !controlPattern.test(key), "must not contain a control character")
  .refine((key) => key !== "." && key !== "..", "must not be . or ..")
  .refine(
    (key) => new TextEncoder().encode(key).length <= maxContextKeyBytes,
    "must be at most 2,400 bytes of UTF-8",
  );

/** Other braces and `*` are refused, because they would be mistaken for a placeholder or a pattern. */
export const ContextKeyTemplate = z.string().refine((template) => {
  const key = template.replace(/\{\w+\}/g, "x");
  return ContextKey.safeParse(key).success && !/[{}*]/.test(key);
}, "must be a context key, which may contain placeholders such as {target}, but no other braces and no *");

export const Digest = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, "must be sha256: and 64 lower-case hex digits");

export const Pattern = z
  .string()
  .min(1)
  .max(2000)
  .meta({ title: "pattern", description: "A pattern in which * matches any text" });

export const Pointer = z
  .string()
  .max(1000)
  .regex(/^(\/([^~/]|~[01])*)*$/, "must be a JSON Pointer, such as /amount")
  .meta({ title: "pointer" });

/** CEL source text. `listExpressionIssues` checks its syntax and types. */
export const Expression = z.string().min(1).max(2000).meta({ title: "expression" });

const maxTimeLength = 80;
const Rfc3339Time = z.iso.datetime({
  offset: true,
  error: ({ input }) =>
    typeof input === "string" && isMissingTimeZone(input)
      ? "has no time zone; write it as in 2030-05-17T14:00:00Z or 2030-05-17 14:00+02:00"
      : "must be a valid, unambiguous time with a zone, such as 2030-05-17T14:00:00Z",
});

/** Parses to RFC 3339. Text in that form is unchanged, because it is part of digests. */
export const Time = z
  .string()
  .max(maxTimeLength, { abort: true })
  .overwrite((text) => (Rfc3339Time.safeParse(text).success ? text : (toRfc3339(text) ?? text)))
  .check(Rfc3339Time);

const durationErrorMessage =
  "must be a duration above zero, such as 500ms, 30s, 10m, 1h30m, 7d or 2w";

/** Parses to a whole number and one unit. Text in that form is unchanged, because it is part of digests. */
export const Duration = z
  .string(durationErrorMessage)
  .overwrite(normalizeDuration)
  .refine((text) => storedDurationPattern.test(text), { error: durationErrorMessage, abort: true })
  .refine((text) => parseDurationMs(text) <= parseDurationMs("3650d"), "must be at most 3650d")
  .meta({ title: "duration" });

export function formatIsoTime(timeMs: number): string {
  return new Date(timeMs).toISOString();
}

/**
 * Returns `start` plus `duration` in epoch milliseconds, or Infinity if `duration` is undefined.
 */
export function addDuration(start: string, duration: string | undefined): number {
  return duration === undefined ? Infinity : Date.parse(start) + parseDurationMs(duration);
}

/** Ignores inherited properties, because `name` is user input and may be `constructor`. */
export function getOwnValue<T>(record: Record<string, T> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
