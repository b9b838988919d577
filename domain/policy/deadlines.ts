import { listStages } from "../config/policy.ts";
import type { CountedDecision, Round } from "../review/state.ts";
import { addDuration } from "../values.ts";
import type { Evaluation } from "./evaluation.ts";

// Each function returns epoch milliseconds, or Infinity if the policy sets no such time.

export function getLapseTime({ policy }: Round, approval: CountedDecision): number {
  return addDuration(approval.decidedAt, policy.approvalLasts);
}

export function getWindowEndTime({ notAfter }: Round): number {
  return notAfter ? Date.parse(notAfter) : Infinity;
}

/** When a round that is still pending expires. */
export function getDecisionDeadline(round: Round): number {
  return Math.min(addDuration(round.openedAt, round.policy.decideWithin), getWindowEndTime(round));
}

export function getEscalationTime(round: Round, { stage, needsFreshApproval }: Evaluation): number {
  if (round.escalated.includes(stage) || needsFreshApproval) return Infinity;
  const approvalTimes = round.decisions
    .filter((decision) => decision.stage < stage && decision.verdict === "approve")
    .map(({ decidedAt }) => decidedAt);
  const stageStartedAt = [round.openedAt, ...approvalTimes].sort().at(-1) as string;
  return addDuration(stageStartedAt, listStages(round.policy)[stage]?.escalate?.after);
}
