import { isBarred, isSelfApproval } from "./delegation.ts";
import { findOverride, isPooled, isStageComplete, sharesParty } from "./policy.ts";
import { getRoles } from "./principals.ts";
import { type Expectation, listLateRefusals } from "./refusals.ts";
import {
  type Decider,
  type Decision,
  isOpen,
  listTruthyKeys,
  type ModelState,
  principals,
  type Review,
  type Round,
} from "./types.ts";

export const findOverrideRole = (model: ModelState, { policy }: Round, person: string) =>
  policy.override?.roles.find(
    (role) => principals[person]?.kind === "human" && getRoles(model, person).includes(role),
  );

export function getOverrideExpectation(
  model: ModelState,
  review: Review,
  { id, person, round: roundNumber }: Pick<Decision, "id" | "person" | "round">,
): Expectation {
  const { round } = review;
  const role = findOverrideRole(model, round, person);
  const hasOverridablePrecondition = round.terms.preconditions?.some(
    ({ overridable }) => overridable,
  );
  return {
    refusals: [
      ...listLateRefusals(review, roundNumber, model.getStaleness(review)),
      ...listTruthyKeys({
        forbidden:
          !role || isBarred(model, review, { person }) || isSelfApproval(review, { person }),
        conflict:
          round.assignment.hasFailed ||
          findOverride(round.votes) ||
          (review.status === "approved" && !hasOverridablePrecondition) ||
          round.votes.some(({ verdict }) => verdict === "reject"),
      }),
    ],
    applyEffect: (current) => {
      const vote = { id, person, role: role!, stage: -1, verdict: "override", at: model.now };
      current.round.votes = [...round.votes, vote];
    },
  };
}

/** The index of the first stage in which `role` could fill a skipped seat with no follow-up, or -1. */
function findSkippedStage({ policy, votes, followUps, escalatedStages }: Round, role: string) {
  const responses = [...votes, ...followUps].map((vote) => ({ ...vote, verdict: "approve" }));
  return policy.stages.findIndex((stage, index) => {
    const stageVotes = responses.filter((vote) => vote.stage === index);
    const hasOpenSeat = isPooled(stage)
      ? stage.roles.includes(role)
      : !isStageComplete(
          { ...stage, roles: stage.roles.filter((other) => other === role), escalate: undefined },
          stageVotes,
        );
    const isSubstitute = escalatedStages.includes(index) && stage.escalate?.to === role;
    return !isStageComplete(stage, stageVotes) && (hasOpenSeat || isSubstitute);
  });
}

export const listSkippedRoles = (round: Round) =>
  ["chief", "copy", "facts"].filter((role) => findSkippedStage(round, role) >= 0);

/** Returns undefined if the decision is not a follow-up. */
export function findFollowUpExpectation(
  model: ModelState,
  review: Review,
  decision: Decision & Decider,
): Expectation | undefined {
  const { round } = review;
  const { policy } = round;
  const { person, verdict, role } = decision;
  const override = findOverride(round.votes);
  const stage = findSkippedStage(round, role);
  const isFollowUp =
    override &&
    !isOpen(review) &&
    decision.round === round.number &&
    principals[person]?.kind === "human" &&
    (verdict === "approve" || verdict === "reject") &&
    stage >= 0;
  if (!isFollowUp) return undefined;
  const hasResponded = [...round.votes, ...round.followUps].some(
    (vote) =>
      sharesParty(vote, decision) &&
      (vote === override ||
        !policy.onePersonMayFillSeveralRoles ||
        (vote.stage === stage && (vote.role === role || isPooled(policy.stages[stage]!)))),
  );
  return {
    refusals: listTruthyKeys({
      invalid: policy.requireReason?.includes(verdict) && !decision.reason,
      forbidden:
        hasResponded || isSelfApproval(review, decision) || isBarred(model, review, decision),
    }),
    applyEffect: (current) => {
      current.round.followUps = [...round.followUps, { ...decision, stage, at: model.now }];
    },
  };
}
