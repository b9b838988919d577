import type { ErrorCode, Review } from "../client/index.ts";

export const exitCodes = {
  ok: 0,
  error: 1,
  invalid: 2,
  refused: 3,
  unreachable: 4,
  rejected: 10,
  answered: 11,
  expired: 12,
  withdrawn: 13,
  failed: 14,
  unknown: 15,
  pending: 16,
  incomplete: 17,
} as const;

export const exitCodeDescriptions: Record<keyof typeof exitCodes, string> = {
  ok: "Done. After a wait: the action succeeded, or its proposer can claim it.",
  error: "An unexpected error, a record that does not verify, or a declined prompt.",
  invalid: "Bad usage, input or configuration; or a missing --yes, --digest or --round.",
  refused:
    "Refused: a bad token, no permission, no such review, a decision that does not count, or a conflict.",
  unreachable:
    "The server or its database is unreachable, or a rate limit applies. A change may have been made: see --request-id.",
  rejected: "Rejected.",
  answered: "Answered, in place of the action.",
  expired: "Expired.",
  withdrawn: "Withdrawn.",
  failed: "Approved, but the execution failed, and nothing took effect.",
  unknown: "The outcome is unknown.",
  pending: "The timeout elapsed before the review had a result.",
  incomplete: "The action ran and ended without completing, so some effects may remain.",
};

export function getReviewExitCode({ status, execution }: Review): number {
  if (execution.status === "succeeded" || execution.claimable) return exitCodes.ok;
  if (execution.status !== "none" && execution.status !== "running")
    return exitCodes[execution.status];
  return status === "approved" || status === "stale" ? exitCodes.pending : exitCodes[status];
}

export function getErrorExitCode(code: ErrorCode): number {
  if (code === "invalid" || code === "too-large") return exitCodes.invalid;
  if (code === "unreachable" || code === "unavailable" || code === "rate-limited")
    return exitCodes.unreachable;
  if (code === "timeout") return exitCodes.pending;
  return code === "internal" ? exitCodes.error : exitCodes.refused;
}
