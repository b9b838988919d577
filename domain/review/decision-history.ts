import { type LoggedDecision, listAttempts, type ReviewState } from "./state.ts";

/** The decisions that once counted and are not among `standingDecisions`, oldest first. */
export function listFormerDecisions(
  { decisionLog = [] }: ReviewState,
  standingDecisions: LoggedDecision[],
): LoggedDecision[] {
  const keys = ["principal", "verdict", "round", "decidedAt"] as const;
  return decisionLog.filter(
    (logged) => !standingDecisions.some((other) => keys.every((key) => other[key] === logged[key])),
  );
}

/**
 * When `principal` decided or, without one, when anyone decided or the action started. A review that
 * nobody has decided also dates from its proposal.
 */
export function listActivityTimes(state: ReviewState, principal?: string): string[] {
  const decisionTimes = (state.decisionLog ?? [])
    .filter((decision) => !principal || decision.principal === principal)
    .map(({ decidedAt }) => decidedAt);
  if (principal) return decisionTimes;
  const claimTimes = listAttempts(state).map(({ claimedAt }) => claimedAt);
  return [...(decisionTimes.length > 0 ? decisionTimes : [state.proposedAt]), ...claimTimes];
}
