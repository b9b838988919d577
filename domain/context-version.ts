import { compareNumber } from "lossless-json";
import { z } from "zod";

const decimalPattern = /^-?\d{1,40}(\.\d{1,40})?$/;

function parseEpochNanoseconds(text: string): bigint | undefined {
  try {
    return Temporal.Instant.from(text).epochNanoseconds;
  } catch {
    return undefined;
  }
}

const errorMessage =
  "must be a number, a string of up to 40 digits, or a time with a zone, such as 2030-05-17T14:00:00Z";

/** The source system's own version of a context. */
export const ContextVersion = z.union(
  [
    z.number(),
    z
      .string()
      .max(100)
      .refine((text) => decimalPattern.test(text) || parseEpochNanoseconds(text) !== undefined, {
        error: errorMessage,
      }),
  ],
  errorMessage,
);
export type ContextVersion = z.infer<typeof ContextVersion>;

/** Returns `text` as a number if that changes none of its digits. */
export function parseVersionText(text: string): ContextVersion {
  return decimalPattern.test(text) && String(Number(text)) === text ? Number(text) : text;
}

export function isTimeVersion(version: ContextVersion): boolean {
  return typeof version === "string" && !decimalPattern.test(version);
}

/** Compares two numbers, or two times, exactly. Returns a negative number if `a` is earlier. */
export function compareVersions(a: ContextVersion, b: ContextVersion): number {
  const toDecimal = (version: ContextVersion): string =>
    String(isTimeVersion(version) ? parseEpochNanoseconds(String(version)) : version);
  return compareNumber(toDecimal(a), toDecimal(b));
}
