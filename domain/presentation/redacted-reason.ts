import { JobError, type Reason } from "../review/reason.ts";
import { formatReason } from "./reasons.ts";

const placeholder = "…";

/** The keys of reasons whose values are IDs, context keys, codes, times or durations. */
const identifierKeys = new Set([
  ...["code", "status", "reporter", "resource", "key", "keys", "review", "operation", "policies"],
  ...["principal", "proposer", "author", "via", "delegator", "delegate", "role", "roles"],
  ...["until", "notBefore", "at", "deadline", "decideWithin", "approvalLasts"],
]);

/**
 * Formats `reason` for a store that erasure does not reach. Strings under any other key are
 * replaced: a message, an expression, an error or a pointer may quote a payload or a fact.
 */
export function formatRedactedReason(reason: Reason | string): string {
  return formatReason(redactValue(reason) as Reason | string);
}

function redactValue(value: unknown): unknown {
  if (typeof value === "string") return JobError.safeParse(value).success ? value : placeholder;
  if (Array.isArray(value)) return value.map(redactValue);
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      identifierKeys.has(key) ? item : redactValue(item),
    ]),
  );
}
