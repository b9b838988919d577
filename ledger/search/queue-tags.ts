import { getDecisionDeadline } from "../../domain/policy/deadlines.ts";
import { listPersonIds } from "../../domain/policy/decider.ts";
import type { Viewer } from "../../domain/policy/delegation.ts";
import { listEditors } from "../../domain/policy/editors.ts";
import { listAwaitedKeys, listViewerKeys, toNameKey } from "../../domain/policy/reviewer-keys.ts";
import { listOpenAskers } from "../../domain/review/questions.ts";
import type { ReviewState } from "../../domain/review/state.ts";

/** Has as many digits as any time in epoch milliseconds, so the tags sort by time. */
const noDeadline = 999_999_999_999_999;

/** In epoch milliseconds. */
export function getQueueDeadline({ status, round }: ReviewState): number {
  return Math.min(status === "pending" ? getDecisionDeadline(round) : Infinity, noDeadline);
}

/** The tags that `readQueue` orders and counts by. */
export function buildQueueTags(state: ReviewState): string[] {
  if (listAwaitedKeys(state).length === 0) return [];
  const { proposer, via = proposer, round, status } = state;
  // For these people, the `awaits:` tags alone do not say whose turn it is.
  const involvedKeys = [
    proposer,
    via,
    ...listEditors(round),
    ...round.decisions.flatMap(listPersonIds),
    ...(round.excludedReviewers ?? []).map(toNameKey),
    ...(status === "pending" ? [] : ["*"]),
  ];
  return [
    `due:${String(getQueueDeadline(state)).padStart(String(noDeadline).length, "0")}`,
    ...involvedKeys.map((key) => `involves:${key}`),
    ...(listOpenAskers(state).length > 0 ? [`questions:${proposer}`, `questions:${via}`] : []),
  ];
}

/** Only the rules can tell whether a review with one of these waits for `viewer`. */
export function listInvolvementTags(viewer: Viewer): string[] {
  const keys = listViewerKeys(viewer);
  const nameKeys = keys.filter((key) => key.startsWith("@"));
  const delegatedKeys = keys.filter((key) => /^[>#]/.test(key));
  return [
    ...[viewer.id, "*", ...nameKeys].map((key) => `involves:${key}`),
    ...delegatedKeys.map((key) => `awaits:${key}`),
  ];
}
