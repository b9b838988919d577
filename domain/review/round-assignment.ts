import { readsVariable } from "../expressions/syntax.ts";
import { hasAssignment, isSameAssignment } from "../policy/assignment.ts";
import { evaluateAssignment, listAssignmentExpressions } from "../policy/assignment-evaluation.ts";
import type { Assignment } from "../policy/stored-reviewers.ts";
import {
  differsFromProposer,
  getProposerAttributes,
  loadFactsScope,
} from "../policy/trusted-facts.ts";
import type { ReviewInputs } from "./inputs.ts";
import type { PacketOutline } from "./packet.ts";
import type { ReviewState } from "./state.ts";

/** The assignment of a round with `policy` and `contexts`, and the `proposer` that it was given for. */
export function resolveAssignment(
  state: ReviewState,
  { policy, contexts }: Pick<PacketOutline, "policy" | "contexts">,
  inputs: ReviewInputs,
): { assignment?: Assignment } & Pick<PacketOutline, "assignedFor"> {
  if (!hasAssignment(policy)) return {};
  const readsProposer = listAssignmentExpressions(policy).some((source) =>
    readsVariable(source, "proposer"),
  );
  const proposer = readsProposer ? getProposerAttributes(state, inputs) : undefined;
  return {
    assignment: evaluateAssignment(policy, { ...loadFactsScope(contexts, inputs), proposer }),
    assignedFor: proposer,
  };
}

export function hasProposerChanged(state: ReviewState, inputs: ReviewInputs): boolean {
  return differsFromProposer(state.round.assignedFor, state, inputs);
}

/** Changed facts or a changed policy open a new round by themselves, which leaves the proposer. */
export function hasAssignmentChanged(state: ReviewState, inputs: ReviewInputs): boolean {
  return (
    hasProposerChanged(state, inputs) &&
    !isSameAssignment(state.round, resolveAssignment(state, state.round, inputs).assignment ?? {})
  );
}
