import {
  executeAndAssert,
  getSenderFields,
  pickRound,
  pickSender,
  type ReviewStep,
} from "./commands.ts";
import { getDecideExpectation } from "./model/decisions.ts";
import { getEditAndApproveExpectation } from "./model/edit-and-approve.ts";
import { getOverrideExpectation } from "./model/override.ts";
import { findOverride, listPolicyRoles } from "./model/policy.ts";
import { isNamed } from "./model/principals.ts";
import { principals, type Review } from "./model/types.ts";
import type { Simulation } from "./simulation.ts";

/** Usually a holder or an assignee of one of the policy's roles, or a delegate of one. */
export function pickReviewer(simulation: Simulation, { round }: Review) {
  const { random, model } = simulation;
  const role = random.pickOne(listPolicyRoles(round.policy)) ?? "facts";
  const assignees = random.pickOptional(0.85, round.assignment.assignees?.[role]);
  const holders = Object.keys(principals).filter((name) =>
    assignees ? isNamed(model, assignees, name) : principals[name]?.roles?.includes(role),
  );
  const listDelegates = (delegators: string[]) =>
    model.delegations.flatMap(({ delegator, delegate }) =>
      delegators.includes(delegator) ? delegate : [],
    );
  const delegates = listDelegates(holders);
  const isAutomated = round.policy.stages.some(({ automated }) => automated?.includes(role));
  const agents = isAutomated && holders.includes("lint") ? ["lint", "lint", "lint"] : [];
  const candidates = [
    ...holders,
    ...agents,
    ...delegates,
    ...delegates,
    ...listDelegates(delegates),
  ];
  return { role, person: pickSender(simulation, random.pickOne(candidates) ?? "ann") };
}

function pickDecision(simulation: Simulation, review: Review, verdict: string) {
  const { random } = simulation;
  const { role, person } = pickReviewer(simulation, review);
  const { number, digest } = pickRound(simulation, review);
  const via = random.pickOptional(0.1, "relay");
  const reason = random.pickOptional(0.8, "I have read it.");
  const decision = { id: `r${simulation.step}`, person, via, round: number, role, verdict, reason };
  const { sender, onBehalfOf } = getSenderFields(decision);
  return { decision, sender, body: { digest, role, verdict, reason, onBehalfOf } };
}

export const submitDecision: ReviewStep = async (simulation, review) => {
  const { random, model } = simulation;
  const { policy, votes } = review.round;
  // Rejections are more frequent where they need not end the round, or would cancel an override.
  const isOfInterest =
    findOverride(votes) ||
    policy.stages.some((stage) => stage.rule === "all-respond" || stage.endsAtRejections);
  const rejectionWeight = isOfInterest ? 20 : 4;
  const verdict = random.pickWeighted({
    approve: 40,
    reject: rejectionWeight,
    ask: 1,
    answer: 0.7,
    retract: 3,
  });
  const { decision, ...request } = pickDecision(simulation, review, verdict);
  const committed = await executeAndAssert(
    simulation,
    review.id,
    { type: "decide", ...request },
    (current) => getDecideExpectation(model, current, decision),
  );
  if (committed)
    simulation.recordCoverage(committed.notCounted ? "verdict not counted" : `verdict ${verdict}`);
};

export const submitEditAndApproval: ReviewStep = async (simulation, review) => {
  const { random, model } = simulation;
  const { decision, sender, body } = pickDecision(simulation, review, "approve");
  const edit = random.pickOne([
    { text: "first" },
    { text: "third" },
    { amount: random.pickOne([500, 501]) },
  ]);
  const payload = { ...review.round.draft.payload, ...edit };
  const request = { type: "decide", sender, body: { ...body, payload } } as const;
  const committed = await executeAndAssert(simulation, review.id, request, (current) =>
    getEditAndApproveExpectation(model, current, decision, payload),
  );
  const isEdited = model.reviews.get(review.id)!.round.revision > review.round.revision;
  if (isEdited || !committed)
    simulation.recordCoverage(`edit and approve${committed ? "" : " refused"}`);
};

export const submitOverride: ReviewStep = (simulation, review) => {
  const { random, model } = simulation;
  const person = pickSender(simulation, random.pickOne(["oli", "oli", "ivy", "bob", "pat"]));
  const { number, digest } = pickRound(simulation, review);
  const body = { digest, reason: "It is urgent." };
  return executeAndAssert(
    simulation,
    review.id,
    { type: "override", sender: person, body },
    (current) =>
      getOverrideExpectation(model, current, { id: `r${simulation.step}`, person, round: number }),
  );
};
