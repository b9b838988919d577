import { z } from "zod";

// Scalars as ledgers and records store them. They are separate from the request schemas in
// values.ts, and may only be widened: a tighter request limit must not invalidate stored data.

export const StoredId = z
  .string()
  .regex(/^[A-Za-z0-9][A-Za-z0-9._:@+/#-]*$/, "must be an ID of letters, digits and ._:@+/#-");

export const StoredContextKey = z.string().regex(/^\P{Cc}+$/u, "must be printable text");

export const StoredDigest = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, "must be sha256: and 64 lower-case hex digits");

export const StoredTime = z.iso.datetime({ offset: true, error: "must be an RFC 3339 time" });

export const StoredDuration = z.string().regex(/^[1-9]\d*(ms|s|m|h|d)$/, "must be a duration");
