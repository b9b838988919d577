import { hasAssignment, listAllAssignees } from "../policy/assignment.ts";
import { listReceivedDelegations } from "../policy/delegation.ts";
import { listNameSubjects, resolvePrincipalId } from "../policy/identity.ts";
import { listCandidateIds, listDelegateIds, listHeldRoles } from "../policy/reviewers.ts";
import type { Delegation } from "../policy/stored-reviewers.ts";
import { type Command, getOnBehalfOf } from "./commands/command.ts";
import { getHead, type InputRequest, type ReviewInputs, type Subject } from "./inputs.ts";
import { hasProposerChanged } from "./round-assignment.ts";
import type { ReviewSnapshot } from "./snapshot.ts";
import { isOpen, type ReviewState, type Round } from "./state.ts";

type InputScope = { snapshot?: ReviewSnapshot; command?: Command };

// The inputs of assignees and delegations. A review that has neither requests nothing here.

/** The subjects of the heads that decide who is assigned, and whether a delegate's decision holds. */
export function listReviewerDependencies(state: ReviewState): Subject[] {
  const { round } = state;
  const subjects = round.decisions.flatMap(({ delegation }): Subject[] =>
    delegation ? listDelegationSubjects(delegation) : [],
  );
  if (!isOpen(state) || !hasAssignment(round.policy)) return subjects;
  return [
    ...subjects,
    ...listAllAssignees(round).flatMap(listNameSubjects),
    ...listHeldRoles(round.policy).map((role) => `role/${role}` as const),
  ];
}

function listDelegationSubjects({ id, delegator }: Delegation): Subject[] {
  return [`principal/${delegator}`, `delegation/${id}`];
}

/** The round, if `resolveReviewers` will read its reviewers' heads. */
function findResolvedRound({ snapshot, command }: InputScope): Round | undefined {
  if (!snapshot || !isOpen(snapshot.state)) return undefined;
  const { round } = snapshot.state;
  return hasAssignment(round.policy) || (round.policy.delegateRoles && !command)
    ? round
    : undefined;
}

/** The round's role holders and assignees, and the delegators of whoever the command is from. */
export function requestReviewers(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const { command } = scope;
  const round = findResolvedRound(scope);
  const ids = round ? listCandidateIds(round, inputs) : [];
  const heads: Subject[] = ids.map((id) => `principal/${id}` as const);
  if (command && "sender" in command) {
    const alias = getOnBehalfOf(command);
    const actorId = alias === undefined ? command.sender : resolvePrincipalId(inputs, alias);
    const delegations = listReceivedDelegations(getHead(inputs, "principal", actorId));
    heads.push(...delegations.flatMap(listDelegationSubjects));
  }
  return {
    heads,
    contents: [
      ...listReassignmentDigests(scope, inputs),
      ...listDecidedAssignmentDigests(scope, inputs),
    ],
  };
}

/** A late decision is authorized with the assignment of the earlier round that it names. */
function listDecidedAssignmentDigests(
  { snapshot, command }: InputScope,
  inputs: ReviewInputs,
): string[] {
  if (!snapshot || command?.type !== "decide") return [];
  const { digest } = command.body;
  const { id, round } = snapshot.state;
  const rounds = digest === round.digest ? [] : inputs.rounds.get(id);
  return rounds.flatMap((opened) => (opened.digest === digest && opened.outline.assignment) || []);
}

/** The facts that `hasAssignmentChanged` reads, if the proposer's attributes have changed. */
function listReassignmentDigests({ snapshot }: InputScope, inputs: ReviewInputs): string[] {
  // The proposer's head is not loaded for a finished review, whose staleness is never checked.
  const state = snapshot?.state;
  if (!state || !inputs.heads.has(`principal/${state.proposer}`)) return [];
  const contexts = hasProposerChanged(state, inputs) ? state.round.contexts : [];
  return contexts.flatMap(({ factName, facts }) => (factName ? facts : []));
}

export function requestDelegates(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const round = findResolvedRound(scope);
  const ids = round ? listDelegateIds(round, inputs) : [];
  return { heads: ids.map((id) => `principal/${id}` as const) };
}
