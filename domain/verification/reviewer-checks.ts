import { toCanonicalJson } from "../digest.ts";
import {
  getRoleHolder,
  hasAssignment,
  isAssignedRole,
  isAssignee,
  isSameAssignment,
} from "../policy/assignment.ts";
import { evaluateAssignment } from "../policy/assignment-evaluation.ts";
import { coversReview, isDelegationInForce } from "../policy/delegation.ts";
import type { Proposer, ProposerAttributes } from "../policy/proposer.ts";
import { Assignment } from "../policy/stored-reviewers.ts";
import { buildFactsScope } from "../policy/trusted-facts.ts";
import type { EventOfType, RecordedDecision } from "../review/events.ts";
import type { Replay } from "./replay.ts";
import { assertRecord, validateShape } from "./verification-error.ts";

export function checkOnBehalfOf({
  via,
  requireOnBehalfOf,
  senderKind,
}: EventOfType<"proposed">): void {
  assertRecord(
    !requireOnBehalfOf || via || senderKind === "human",
    `The operation has requireOnBehalfOf, but a principal of kind ${senderKind} proposed it for nobody.`,
  );
}

/** Checks that the `proposer` which expressions read, stored in `field`, is the review's. */
export function checkProposerAttributes(
  { proposer, via }: Proposer,
  attributes: ProposerAttributes | undefined,
  field: string,
): void {
  assertRecord(
    !attributes || (attributes.id === proposer && attributes.via === via),
    `Field ${field} names ${attributes?.id}; expected the proposer ${proposer}.`,
  );
}

/** Evaluates the policy's expressions again, unless the packet's content has been erased. */
export function checkAssignment(
  { state, evidence }: Replay,
  { outline }: EventOfType<"round-opened">,
): void {
  const { policy, assignedFor: proposer } = outline;
  checkProposerAttributes(state, proposer, "assignedFor");
  assertRecord(
    hasAssignment(policy) === Boolean(outline.assignment),
    `Round ${outline.round} must have an assignment exactly if its policy has assignees or excludedReviewers.`,
  );
  const stored = evidence.getContent(outline.assignment);
  if (stored === undefined) return;
  const actual = validateShape(Assignment.strict(), stored, "assignment");
  const contexts = evidence.getPacket(state.proposer, outline)?.contexts;
  if (!contexts) return;
  const expected = evaluateAssignment(policy, { ...buildFactsScope(contexts), proposer });
  assertRecord(
    isSameAssignment(actual, expected),
    `Round ${outline.round} has ${toCanonicalJson(actual)}; its policy and facts give ${toCanonicalJson(expected)}.`,
  );
}

/** Checks that the assignees and the delegation gave the decision's author its role. */
export function checkSeat(replay: Replay, decision: RecordedDecision): void {
  const { state, evidence, now, timestamp } = replay;
  const { round } = state;
  const { principal, role, delegation } = decision;
  const holder = getRoleHolder(decision);
  const isErased = evidence.getContent(round.assignment) === undefined;
  assertRecord(
    !isAssignedRole(round.policy, role) || isErased || isAssignee(round, role, holder),
    `${holder.principal} is not among the assignees of role ${role}.`,
  );
  if (!delegation) return;
  const { id, delegate, delegator, delegateRole } = delegation;
  assertRecord(
    round.policy.delegateRoles?.includes(delegateRole),
    `The policy's delegateRoles do not include ${delegateRole}.`,
  );
  assertRecord(
    delegate === principal && delegator !== principal && coversReview(delegation, state.id),
    `Delegation ${id} does not let ${principal} decide review ${state.id}.`,
  );
  assertRecord(
    isDelegationInForce(delegation, now),
    `Delegation ${id} was not in force at ${timestamp}.`,
  );
}
