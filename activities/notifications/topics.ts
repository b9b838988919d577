import { evaluatePolicy } from "../../domain/policy/evaluation.ts";
import { isOverridden } from "../../domain/policy/override.ts";
import { isOpen, isUnsettled, type ReviewState } from "../../domain/review/state.ts";
import type { NotificationKind } from "../../ledger/index.ts";

/** The kinds that are rendered as messages for people, unlike a raw `event` or a Slack `update`. */
export type MessageKind = Exclude<NotificationKind, "event" | "update">;

/** Returns the review's end status, if it has one. Not every end status is final. */
function getEndStatus({ status, attempt }: ReviewState): string | undefined {
  if (attempt) return isUnsettled(attempt) ? undefined : attempt.status;
  return status === "pending" || status === "approved" ? undefined : status;
}

/**
 * Returns the key of the review's current condition for `kind`, or undefined if `kind` does not
 * apply. A notification is sent only while its stored topic equals this one, so that obsolete
 * notifications are dropped after an outage.
 */
export function getTopic(kind: MessageKind, state: ReviewState): string | undefined {
  const { round, status, attempt } = state;
  const isPending = status === "pending";
  switch (kind) {
    case "turn":
    case "reminder":
      return isPending ? `turn/${round.round}/${evaluatePolicy(round).stage}` : undefined;
    case "stale":
    case "question":
      return isPending ? kind : undefined;
    case "unfillable":
      return isPending && round.unfillableRoles ? `${kind}/${round.round}` : undefined;
    case "blocked":
      return isOpen(state) ? `${kind}/${round.round}` : undefined;
    case "overridden":
    case "objection":
      return isOverridden(round) ? `${kind}/${round.round}` : undefined;
    case "held":
      return status === "approved" && !attempt ? `held/${round.round}` : undefined;
    case "unknown":
      return attempt?.status === "unknown" ? `unknown/${attempt.operationId}` : undefined;
    case "finished": {
      const endStatus = getEndStatus(state);
      if (endStatus === "succeeded" && round.policy.rule === "none") return undefined;
      return endStatus && `${endStatus}/${round.round}/${round.attempts}`;
    }
  }
}
