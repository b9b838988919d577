import type { z } from "zod";
import { checkSchema } from "../api/validation.ts";
import { formatPointer } from "../pointers.ts";

type ErrorLocation = Pick<VerificationError, "record" | "review" | "event">;

/** The cause and location of a verification failure. */
export class VerificationError extends Error {
  override readonly name = "VerificationError";
  /** The record's 1-based index in the file. */
  record?: number;
  review?: string;
  /** The event's 1-based index in the record. */
  event?: number;

  constructor(message: string, location: ErrorLocation = {}) {
    super(message);
    Object.assign(this, location);
  }
}

export function assertRecord(condition: unknown, message: string): asserts condition {
  if (!condition) throw new VerificationError(message);
}

/** Runs `check`, and adds `location` to any `VerificationError` that it throws. */
export async function withErrorLocation<T>(
  location: ErrorLocation,
  check: () => T | Promise<T>,
): Promise<T> {
  try {
    return await check();
  } catch (error) {
    throw error instanceof VerificationError ? Object.assign(error, location) : error;
  }
}

/** Returns `value` itself, not a parsed copy: digests must also cover fields that `schema` omits. */
export function validateShape<T>(schema: z.ZodType<T>, value: unknown, typeName: string): T {
  const [fault] = checkSchema(schema, value).issues ?? [];
  if (!fault) return value as T;
  const pointer = formatPointer(fault.path).slice(0, 300) || "the root";
  throw new VerificationError(`Invalid ${typeName} at ${pointer}: ${fault.message}.`);
}
