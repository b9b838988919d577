import { ApplicationFailure } from "@temporalio/activity";
import type { Logger } from "pino";

/**
 * Temporal stores a failure's message and stack in the history, and an unexpected error may quote
 * a payload or a database row. So the log gets the error, and the history its code.
 */
export function toRedactedFailure(log: Logger, activity: string, error: unknown): Error {
  if (error instanceof ApplicationFailure) return error;
  log.warn({ activity, err: error }, "An activity failed");
  const { code, name } = Object(error);
  const type = /^[\w-]{1,50}$/.exec(String(code ?? name))?.[0] ?? "Error";
  return ApplicationFailure.retryable(
    `Activity ${activity} failed with ${type}. The worker's log has the error.`,
    type,
  );
}
