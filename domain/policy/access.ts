import type { Configuration } from "../config/configuration.ts";
import { hasPermission, type Principal } from "../principal.ts";
import { Problem } from "../problem.ts";
import type { Actor } from "../review/events.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { assertAccessUnexpired } from "./access-expiry.ts";
import { attachDelegators, type Viewer } from "./delegation.ts";
import { resolvePrincipalId } from "./identity.ts";
import { findOverrideRole } from "./override.ts";
import { listSeats } from "./reviewers.ts";

export function requirePrincipal(inputs: ReviewInputs, id: string): Principal {
  const principal = getHead(inputs, "principal", id);
  if (!principal) throw new Problem("unauthenticated", `There is no principal ${id}.`);
  return principal;
}

/** The principal that the rules apply to: `sender`, or the person that it relays for. */
export function resolveActor(
  inputs: ReviewInputs,
  sender: string,
  onBehalfOf?: string,
): { person: Viewer; actor: Actor } {
  const relay = requirePrincipal(inputs, sender);
  assertAccessUnexpired(relay, inputs.now, "unauthenticated");
  if (onBehalfOf === undefined)
    return { person: toViewer(relay, inputs), actor: { principal: sender } };
  const person = getHead(inputs, "principal", resolvePrincipalId(inputs, onBehalfOf));
  if (!person || !hasPermission(relay, "relaysFor", person.id))
    throw new Problem(
      "forbidden",
      `/onBehalfOf: ${onBehalfOf} is nobody that ${sender} relays for.`,
    );
  assertAccessUnexpired(person, inputs.now, "forbidden");
  return { person: toViewer(person, inputs), actor: { principal: person.id, via: sender } };
}

function toViewer(principal: Principal, inputs: ReviewInputs): Viewer {
  return attachDelegators(principal, (id) => getHead(inputs, "principal", id), inputs.now);
}

/** True for the proposer while it may propose the operation, and for its relay while that may relay. */
export function isProposer({ proposer, via, round }: ReviewState, principal: Principal): boolean {
  return (
    (principal.id === proposer && hasPermission(principal, "proposes", round.operation)) ||
    (principal.id === via && hasPermission(principal, "relaysFor", proposer))
  );
}

export function isReviewer(state: ReviewState, viewer: Viewer): boolean {
  return listSeats(state, viewer).length > 0;
}

export function mayOperateReview({ round }: ReviewState, principal: Principal): boolean {
  return hasPermission(principal, "operates", round.operation);
}

export function isParticipant(state: ReviewState, principal: Principal): boolean {
  return (
    isProposer(state, principal) ||
    isReviewer(state, principal) ||
    findOverrideRole(state.round, principal) !== undefined ||
    mayOperateReview(state, principal)
  );
}

export function mayReadReview(state: ReviewState, principal: Principal): boolean {
  return (
    isParticipant(state, principal) || hasPermission(principal, "reads", state.round.operation)
  );
}

export function hasSharedResults({ round }: ReviewState, { operations }: Configuration): boolean {
  return Boolean(getOwnValue(operations, round.operation)?.shareResults);
}

/** A result can contain anything that the destination returns, such as a new credential. */
export function mayReadResults(
  state: ReviewState,
  principal: Principal,
  configuration: Configuration,
): boolean {
  return (
    isProposer(state, principal) ||
    mayOperateReview(state, principal) ||
    hasSharedResults(state, configuration)
  );
}

export function hasClaimedCurrentRound(
  { attempt, round }: ReviewState,
  principal: Principal,
): boolean {
  return attempt?.claimant === principal.id && attempt.round === round.round;
}

export function assertAllowed(isAllowed: boolean, message: string): asserts isAllowed {
  if (!isAllowed) throw new Problem("forbidden", message);
}
