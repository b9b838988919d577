import type { ProblemCode } from "../domain/problem.ts";

/** `unreachable` and `timeout` come from the client; every other code is the server's. */
export type ErrorCode = ProblemCode | "unreachable" | "timeout";

/**
 * A failed request. `code` is stable, and `message` names the cause.
 *
 * @example
 * try {
 *   await countersign.decide(id, { digest, role, verdict: "approve" });
 * } catch (error) {
 *   if (!(error instanceof CountersignError && error.code === "stale")) throw error;
 * }
 */
export class CountersignError extends Error {
  override readonly name = "CountersignError";
  readonly code: ErrorCode;
  /** The HTTP status, if there was a response. */
  readonly status: number | undefined;

  constructor(code: ErrorCode, message: string, status?: number, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get isTransient(): boolean {
    return ["unreachable", "unavailable", "internal", "rate-limited"].includes(this.code);
  }
}

export function hasErrorCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof CountersignError && codes.includes(error.code);
}
