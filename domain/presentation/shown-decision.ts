import type { ShownDecision } from "../api/review.ts";
import { getLapseTime } from "../policy/deadlines.ts";
import { type CountedDecision, isOpen, type ReviewState } from "../review/state.ts";
import { formatIsoTime } from "../values.ts";

/** `readReason` reads a decision's content. */
export function showDecision(
  state: ReviewState,
  decision: CountedDecision,
  readReason: (decision: CountedDecision) => string | undefined,
): ShownDecision {
  const { round } = state;
  const { grants: _grants, viaGrants: _via, content: _content, stage: _, ...fields } = decision;
  const canLapse = decision.verdict === "approve" && isOpen(state) && round.policy.approvalLasts;
  const lapsesAt = canLapse ? formatIsoTime(getLapseTime(round, decision)) : undefined;
  return { ...fields, reason: readReason(decision), lapsesAt };
}
