import { isBarred, isSelfApproval, resolveDecider } from "./delegation.ts";
import { findFollowUpExpectation } from "./override.ts";
import {
  evaluateVotes,
  findOverride,
  findStageIndex,
  listCarriedVotes,
  listParties,
  sharesParty,
} from "./policy.ts";
import { type Expectation, isRelayRevoked, listLateRefusals } from "./refusals.ts";
import {
  type Decision,
  extractAction,
  isJsonEqual,
  isOpen,
  listTruthyKeys,
  type ModelState,
  principals,
  type Review,
} from "./types.ts";

export function getDecideExpectation(
  model: ModelState,
  review: Review,
  request: Decision,
): Expectation {
  const { person, role, verdict } = request;
  const { round } = review;
  const { policy } = round;
  const decider = resolveDecider(model, review.id, review.rounds[request.round - 1]!, person, role);
  if (!decider || isRelayRevoked(model, request)) return { refusals: ["forbidden"] };
  const decision = { ...request, ...decider };
  const followUp = findFollowUpExpectation(model, review, decision);
  if (followUp) return followUp;

  const staleness = isOpen(review) && model.getStaleness(review);
  const mayCarry = staleness && listCarriedVotes(round, round).length > 0;
  const isAcceptedWhileStale =
    ["reject", "retract"].includes(verdict) &&
    (staleness === "blocked" || mayCarry || round.changedContextKeys.length === 0);
  const lateRefusals = listLateRefusals(review, decision.round, staleness && !isAcceptedWhileStale);
  if (lateRefusals.length > 0) return { refusals: lateRefusals, isRecorded: true };

  const invalid =
    (verdict === "answer" || policy.requireReason?.includes(verdict)) && !decision.reason;
  if (verdict === "ask") return { refusals: listTruthyKeys({ invalid }) };
  const override = findOverride(round.votes);
  const ownVotes = round.votes.filter((vote) => sharesParty(vote, decider));
  const excludeVotes = (excluded: unknown[]) =>
    round.votes.filter((vote) => !excluded.includes(vote));
  if (verdict === "retract") {
    const approvals = ownVotes.filter(
      (vote) =>
        vote.role === role && vote.verdict === "approve" && listParties(vote).includes(person),
    );
    return {
      refusals: listTruthyKeys({ invalid, conflict: approvals.length === 0 }),
      applyEffect: (current) => {
        current.round.votes = excludeVotes(approvals);
      },
    };
  }

  const stage = findStageIndex(round, role);
  const sameSeatVotes = ownVotes.filter((vote) => vote.role === role && vote.stage === stage);
  const takesSecondSeat =
    ownVotes.length > sameSeatVotes.length && !policy.onePersonMayFillSeveralRoles;
  const hasRejected = ownVotes.some((vote) => vote.verdict === "reject");
  const isQuorumRejection = verdict === "reject" && policy.stages[stage]?.rule === "quorum";
  const reversedApprovals = ownVotes.filter(
    (vote) => isQuorumRejection && vote.stage === stage && vote.verdict === "approve",
  );
  const rejection = { ...decision, verdict: "reject", stage, at: model.now };
  const isIndecisiveAnswer =
    verdict === "answer" && evaluateVotes(round, [...round.votes, rejection]).status !== "rejected";
  const isApproval = verdict === "approve";
  // A delegate's approval replaces only that delegate's own, for the same delegator.
  const isRepresented =
    decider.delegator &&
    sameSeatVotes.some((vote) => !isJsonEqual(listParties(vote), listParties(decider)));
  return {
    refusals: listTruthyKeys({
      invalid,
      conflict:
        stage < 0 ||
        isIndecisiveAnswer ||
        (isApproval && (round.assignment.hasFailed || isRepresented)) ||
        (hasRejected && (verdict !== "reject" || takesSecondSeat)),
      forbidden:
        isBarred(model, review, decider) ||
        (isApproval && (takesSecondSeat || isRepresented || isSelfApproval(review, decider))),
    }),
    applyEffect: (current) => {
      if (principals[person]?.kind === "human" || policy.stages[stage]?.automated?.includes(role)) {
        current.round.votes = [
          ...excludeVotes([
            ...sameSeatVotes,
            ...reversedApprovals,
            verdict === "reject" && override,
          ]),
          { ...decision, stage, at: model.now },
        ];
        if (verdict === "reject")
          current.round.rejectedActions = [...round.rejectedActions, extractAction(round.draft)];
      }
    },
  };
}
