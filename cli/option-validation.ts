import { z } from "zod";
import { checkSchema } from "../domain/api/validation.ts";
import { Problem } from "../domain/problem.ts";
import { Duration, parseDurationMs } from "../domain/values.ts";

/** Parses a duration to milliseconds. 0 means no waiting. */
export const TimeoutOption = z
  .string()
  .refine(
    (text) => text === "0" || Duration.safeParse(text).success,
    "must be 0 or a duration, such as 30s, 10m or 24h",
  )
  .transform((text) => (text === "0" ? 0 : parseDurationMs(text)));

/** Validates `options` against `schema`. The error names each invalid option by its flag. */
export function readOptions<T>(schema: z.ZodType<T>, options: unknown): T {
  const result = checkSchema(schema, options);
  if (!result.issues) return result.value;
  const messages = result.issues.map(({ path, message }) => `--${String(path[0])} ${message}.`);
  throw new Problem("invalid", messages.join(" "));
}

export function readTimeoutMs(options: unknown): number | undefined {
  return readOptions(z.object({ timeout: TimeoutOption.optional() }), options).timeout;
}
