import { hasPooledSeats, listStages, type Stage } from "../config/policy.ts";
import type { Refusal } from "../review/reason.ts";
import type { CountedDecision, ReviewState, Round } from "../review/state.ts";
import { findConflict } from "./conflicts.ts";
import { type Decider, sharesPerson } from "./decider.ts";
import type { Viewer } from "./delegation.ts";
import { listOpenSeats, type OpenSeats } from "./evaluation.ts";
import { isOverridden } from "./override.ts";
import { listSeats } from "./reviewers.ts";
import { type Verdict, verdictTraits } from "./verdict.ts";

// Until the claim, a skipped reviewer's verdict is an ordinary decision. After it, it is a follow-up.

export function isFollowUpVerdict(verdict: Verdict): boolean {
  return verdict === "approve" || verdict === "reject";
}

function listResponses({ decisions, followUps = [] }: Round): CountedDecision[] {
  return [...decisions, ...followUps].filter(({ verdict }) => verdictTraits[verdict].fillsSeat);
}

/** The seats of every stage that the override skipped, and that nobody has responded in since. */
export function listFollowUpSeats({
  round,
  erased,
}: ReviewState): (OpenSeats & { stage: number })[] {
  if (erased || !isOverridden(round)) return [];
  const responses = listResponses(round);
  return listStages(round.policy).flatMap((definition, stage) =>
    listOpenSeats(
      definition,
      responses.filter((response) => response.stage === stage),
      round.escalated.includes(stage),
    ).map((seats) => ({ ...seats, stage })),
  );
}

/** The index of the stage in which `role` owes a follow-up, if it owes one. */
export function findFollowUpStage(state: ReviewState, role: string): number | undefined {
  return listFollowUpSeats(state).find(({ roles }) => roles.includes(role))?.stage;
}

/** Why a holder of the role may not record a follow-up. The verifier shares it. */
export function findFollowUpRefusal(state: ReviewState, decider: Decider): Refusal | undefined {
  const { principal, role } = decider;
  const { policy } = state.round;
  const stage = findFollowUpStage(state, role);
  if (stage === undefined)
    return { code: "conflict", reason: `The role ${role} owes no follow-up on this round.` };
  const isPooled = hasPooledSeats(listStages(policy)[stage] as Stage);
  const ownResponse = listResponses(state.round).find(
    (other) =>
      sharesPerson(other, decider) &&
      (other.override ||
        !policy.onePersonMayFillSeveralRoles ||
        (other.stage === stage && (isPooled || other.role === role))),
  );
  return ownResponse
    ? { code: "forbidden", reason: { code: "already-seated", principal, role: ownResponse.role } }
    : findConflict(state, decider);
}

/** The roles in which `viewer` was skipped and has yet to respond. */
export function listFollowUpRoles(state: ReviewState, viewer: Viewer): string[] {
  if (viewer.kind !== "human" || !isOverridden(state.round)) return [];
  const seats = listSeats(state, viewer).filter((seat) => !findFollowUpRefusal(state, seat));
  return [...new Set(seats.map(({ role }) => role))];
}
