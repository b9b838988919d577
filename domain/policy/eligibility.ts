import { hasPooledSeats, listStages, type Stage } from "../config/policy.ts";
import type { Principal } from "../principal.ts";
import type { Refusal } from "../review/reason.ts";
import type { CountedDecision, ReviewState } from "../review/state.ts";
import { findConflict, findDisqualification } from "./conflicts.ts";
import { type Decider, isRetractedBy, listPersonIds, sharesPerson } from "./decider.ts";
import { type Evaluation, evaluatePolicy, mayApproveLatestChange } from "./evaluation.ts";
import { type Provenance, verdictTraits } from "./verdict.ts";

type ProposedDecision = Decider & Pick<CountedDecision, "verdict">;

/** The index of the latest started stage that includes `role`, or -1 if none has started. */
export function findStageIndex(
  { round }: ReviewState,
  evaluation: Evaluation,
  role: string,
): number {
  return listStages(round.policy).findLastIndex(
    ({ roles, escalate }, index) =>
      index <= evaluation.stage &&
      (roles.includes(role) || (escalate?.to === role && round.escalated.includes(index))),
  );
}

export function acceptsProvenance(
  stage: Stage | undefined,
  role: string,
  provenance: Provenance,
): boolean {
  return provenance !== "automated" || Boolean(stage?.automated?.includes(role));
}

/** Why a holder of the role may not give this verdict on an open round. */
export function findIneligibility(
  state: ReviewState,
  evaluation: Evaluation,
  decision: ProposedDecision,
): Refusal | undefined {
  const { principal, role, verdict } = decision;
  switch (verdict) {
    case "ask":
      return undefined;
    case "retract":
      return state.round.decisions.some((other) => isRetractedBy(other, decision))
        ? undefined
        : { code: "conflict", reason: { code: "nothing-to-retract", principal, role } };
    case "approve":
    case "reject":
    case "answer":
      return findSeatRefusal(state, evaluation, decision);
    default:
      return verdict satisfies never;
  }
}

function findSeatRefusal(
  state: ReviewState,
  evaluation: Evaluation,
  proposed: ProposedDecision,
): Refusal | undefined {
  const { principal, role, verdict, delegation } = proposed;
  const disqualification = findDisqualification(state, proposed);
  if (disqualification) return disqualification;
  const stage = findStageIndex(state, evaluation, role);
  if (stage < 0) return { code: "conflict", reason: { code: "stage-not-started", role } };

  const { policy, decisions } = state.round;
  const ownDecisions = decisions.filter((decision) => sharesPerson(decision, proposed));
  const otherSeat = policy.onePersonMayFillSeveralRoles
    ? undefined
    : ownDecisions.find(
        (decision) =>
          verdictTraits[decision.verdict].fillsSeat &&
          (decision.role !== role || decision.stage !== stage),
      );
  const rejection = ownDecisions.find((decision) => decision.verdict === "reject");
  if (rejection && (verdict !== "reject" || otherSeat))
    return {
      code: "conflict",
      reason: { code: "already-rejected", principal: rejection.principal },
    };
  if (verdict !== "approve") return undefined;
  const conflict = findConflict(state, proposed);
  if (conflict) return conflict;
  if (otherSeat)
    return {
      code: "forbidden",
      reason: { code: "already-seated", principal: otherSeat.principal, role: otherSeat.role },
    };
  // A delegate's approval replaces only that delegate's own, for the same delegator.
  const replaced = ownDecisions.find(
    (decision) =>
      decision.verdict === "approve" &&
      decision.role === role &&
      decision.stage === stage &&
      String(listPersonIds(decision)) !== String(listPersonIds(proposed)),
  );
  if (!delegation || !replaced) return undefined;
  return replaced.principal === principal
    ? { code: "forbidden", reason: { code: "already-seated", principal, role } }
    : {
        code: "conflict",
        reason: { code: "already-represented", delegator: delegation.delegator },
      };
}

/** The status that the round would have with one more counted decision. */
export function predictStatus(
  state: ReviewState,
  decision: ProposedDecision,
): Evaluation["status"] {
  const { round } = state;
  const stage = findStageIndex(state, evaluatePolicy(round), decision.role);
  return evaluatePolicy({
    ...round,
    decisions: [...round.decisions, { ...decision, stage } as CountedDecision],
  }).status;
}

/** Whether an approval by this holder of `role` would fill a missing seat. */
export function isAwaitedReviewer(
  state: ReviewState,
  evaluation: Evaluation,
  reviewer: Decider & Pick<Principal, "kind">,
): boolean {
  const { kind, role } = reviewer;
  const { policy, author, decisions } = state.round;
  const stages = listStages(policy);
  const provenance = kind === "human" ? "human" : "automated";
  if (!evaluation.missing.some(({ roles }) => roles.includes(role))) return false;
  if (!acceptsProvenance(stages[findStageIndex(state, evaluation, role)], role, provenance))
    return false;
  if (findIneligibility(state, evaluation, { ...reviewer, verdict: "approve" })) return false;
  if (evaluation.needsFreshApproval)
    return (
      !listPersonIds(reviewer).includes(author) && mayApproveLatestChange(decisions, provenance)
    );
  const isPooled = hasPooledSeats(stages[evaluation.stage] as Stage);
  return !decisions.some(
    (decision) =>
      sharesPerson(decision, reviewer) &&
      decision.stage === evaluation.stage &&
      decision.verdict === "approve" &&
      (isPooled || decision.role === role),
  );
}
