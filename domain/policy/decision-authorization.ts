import type { ProblemCode } from "../problem.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { PacketOutline } from "../review/packet.ts";
import type { InvalidationReason, Refusal } from "../review/reason.ts";
import { acceptsObjections, findStaleness } from "../review/staleness.ts";
import { isOpen, type ReviewState } from "../review/state.ts";
import { mayReadReview } from "./access.ts";
import { describeAccessExpiry, hasAccessExpired } from "./access-expiry.ts";
import { findMatchingNames, isAssignedRole } from "./assignment.ts";
import { listPersonIds } from "./decider.ts";
import { isDelegationInForce, listReceivedDelegations, type Viewer } from "./delegation.ts";
import { listEditors } from "./editors.ts";
import { findIneligibility, predictStatus } from "./eligibility.ts";
import { evaluatePolicy } from "./evaluation.ts";
import { findFollowUpRefusal, findFollowUpStage, isFollowUpVerdict } from "./follow-up.ts";
import { findDuplicatePersonRefusal } from "./identity.ts";
import { findOverrideRefusal, findOverrideRole } from "./override.ts";
import { listDecidingRoles, listSeats, type Reviewer } from "./reviewers.ts";
import { type Verdict, verdictTraits } from "./verdict.ts";

// The parts of `authorizeCommand` for decisions and overrides.

/** `round` is undefined if the decision's digest belongs to no round. */
type Decision = { round?: PacketOutline; role: string; verdict: Verdict };
export type DecisionIntent = { type: "decide" } & Decision;

export interface CommandRefusal extends Refusal {
  /** Set if a decision is refused only because it is late. It is then recorded as not counted. */
  lateReason?: InvalidationReason;
}

export function authorizeDecision(
  state: ReviewState,
  decision: Decision,
  viewer: Viewer,
  inputs: ReviewInputs,
): CommandRefusal | undefined {
  const { round, role, verdict } = decision;
  const forbid = (reason: string): Refusal => ({ code: "forbidden", reason });
  if (viewer.administrator) return forbid(`${viewer.id} is an administrator, and may not decide.`);
  const seat = resolveSeat(state, { ...decision, round: round ?? state.round }, viewer, inputs);
  const expiry = !seat && findDelegatorExpiry(state, role, viewer, inputs);
  if (expiry) return forbid(expiry);
  if (!seat && !listDecidingRoles(viewer).includes(role))
    return forbid(`${viewer.id} does not hold the role ${role}.`);
  if (!round)
    return { code: "stale", reason: `/digest: it belongs to no round of review ${state.id}.` };
  if (!seat)
    return forbid(
      isAssignedRole(round.policy, role)
        ? `${viewer.id} is not among this round's assignees for the role ${role}.`
        : `The policy of this review has no role ${role}.`,
    );
  const lateness =
    !isFollowUp(state, decision, viewer) && findLateness(state, round.round, verdict, inputs);
  if (lateness) {
    const reason = mayReadReview(state, viewer)
      ? lateness.reason
      : "It came after a later round had opened.";
    return { code: lateness.code, reason, lateReason: lateness.reason };
  }
  return findSeatRefusal(state, seat, verdict, viewer, inputs);
}

/** The cause, if `viewer` would have a seat in `role` but for a delegator's expired access. */
function findDelegatorExpiry(
  state: ReviewState,
  role: string,
  viewer: Viewer,
  inputs: ReviewInputs,
): string | undefined {
  for (const delegation of listReceivedDelegations(viewer)) {
    const principal = getHead(inputs, "principal", delegation.delegator);
    if (!principal || !hasAccessExpired(principal, inputs.now)) continue;
    const seats = listSeats(state, { ...viewer, delegators: [{ delegation, principal }] });
    const hasSeat = seats.some((seat) => seat.delegation && seat.role === role);
    if (hasSeat && isDelegationInForce(delegation, inputs.now))
      return `The delegation ${delegation.id} has stopped. ${describeAccessExpiry(principal)}`;
  }
  return undefined;
}

/** The seat that the decision is given in. Among several delegators, the first for whom it is accepted. */
export function resolveSeat(
  state: ReviewState,
  { round, role, verdict }: Decision,
  viewer: Viewer,
  inputs: ReviewInputs,
): Reviewer | undefined {
  const seats = round ? listSeats({ id: state.id, round }, viewer) : [];
  const [first, ...others] = seats.filter((seat) => seat.role === role);
  if (!first || others.length === 0 || round?.round !== state.round.round) return first;
  return (
    [first, ...others].find((seat) => !findSeatRefusal(state, seat, verdict, viewer, inputs)) ??
    first
  );
}

/** Whether the decision is a skipped reviewer's verdict on an override that can no longer be stopped. */
export function isFollowUp(
  state: ReviewState,
  { round, role, verdict }: Decision,
  { kind }: Viewer,
): boolean {
  return (
    !isOpen(state) &&
    round?.round === state.round.round &&
    kind === "human" &&
    isFollowUpVerdict(verdict) &&
    findFollowUpStage(state, role) !== undefined
  );
}

/** Without `digest`, it asks about the current round. */
export function authorizeOverride(
  state: ReviewState,
  digest: string | undefined,
  viewer: Viewer,
  inputs: ReviewInputs,
): Refusal | undefined {
  const { round } = state;
  const role = findOverrideRole(round, viewer);
  if (!role)
    return {
      code: "forbidden",
      reason: `${viewer.id} is not a person who holds one of the override.roles of this review's policy.`,
    };
  if ((digest ?? round.digest) !== round.digest)
    return {
      code: "stale",
      reason: `/digest: it is not that of round ${round.round}, the current one.`,
    };
  const decider = { principal: viewer.id, role, names: findMatchingNames(round, viewer) };
  return (
    findLateness(state, round.round, "approve", inputs) ??
    findOverrideRefusal(state, decider) ??
    findDuplicatePersonRefusal(viewer, listAuthorIds(state), inputs)
  );
}

function findSeatRefusal(
  state: ReviewState,
  seat: Reviewer,
  verdict: Verdict,
  viewer: Viewer,
  inputs: ReviewInputs,
): Refusal | undefined {
  if (!isOpen(state)) return findFollowUpRefusal(state, seat);
  const decision = { ...seat, verdict };
  const delegator = viewer.delegators?.find(
    ({ delegation }) => delegation.id === seat.delegation?.id,
  );
  const conflictingIds = listConflictingPrincipals(state, verdict);
  return (
    findIneligibility(state, evaluatePolicy(state.round), decision) ??
    findAnswerRefusal(state, decision) ??
    findDuplicatePersonRefusal(viewer, conflictingIds, inputs) ??
    (delegator && findDuplicatePersonRefusal(delegator.principal, conflictingIds, inputs))
  );
}

function findAnswerRefusal(
  state: ReviewState,
  decision: Reviewer & { verdict: Verdict },
): Refusal | undefined {
  if (decision.verdict !== "answer") return undefined;
  const isDecisive = predictStatus(state, { ...decision, verdict: "reject" }) === "rejected";
  return isDecisive ? undefined : { code: "conflict", reason: { code: "answer-not-decisive" } };
}

/** Those whose part in the round bars the same person from `verdict` under another principal ID. */
function listConflictingPrincipals(state: ReviewState, verdict: Verdict): string[] {
  if (!verdictTraits[verdict].fillsSeat) return [];
  const ids = state.round.decisions
    .filter((other) => verdictTraits[other.verdict].fillsSeat)
    .flatMap(listPersonIds);
  return verdict === "approve" ? [...ids, ...listAuthorIds(state)] : ids;
}

/** The proposer and the editors, unless the policy lets them approve. */
function listAuthorIds({ proposer, round }: ReviewState): string[] {
  return [
    ...(round.policy.proposerMayApprove ? [] : [proposer]),
    ...(round.policy.editorMayApprove ? [] : listEditors(round)),
  ];
}

function findLateness(
  state: ReviewState,
  roundNumber: number,
  verdict: Verdict,
  inputs: ReviewInputs,
): { code: ProblemCode; reason: InvalidationReason } | undefined {
  const { round, status, attempt } = state;
  if (roundNumber !== round.round)
    return {
      code: "stale",
      reason: { code: "after-new-round", round: round.round, cause: round.why },
    };
  if (attempt) return { code: "already-used", reason: { code: "after-claim" } };
  if (status === "expired") return { code: "expired", reason: { code: "after-expiry" } };
  if (!isOpen(state)) return { code: "conflict", reason: { code: "after-close", status } };
  const staleness = findStaleness(state, inputs);
  if (!staleness) return undefined;
  if (verdictTraits[verdict].isObjection && acceptsObjections(state, staleness, inputs))
    return undefined;
  return { code: "stale", reason: { code: "after-change", cause: staleness.reason } };
}
