import { matchesPattern } from "../patterns.ts";
import { getNamedSince, type Principal } from "../principal.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { InvalidationReason } from "../review/reason.ts";
import type { CountedDecision, Round } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { findMatchingNames, isAssignedRole, isExcluded, listAssignees } from "./assignment.ts";
import { getLapseTime } from "./deadlines.ts";
import { getReviewerRoles } from "./reviewers.ts";

/** Why an approval no longer counts. Undefined if it still does, or for any other verdict. */
export function findVoidReason(
  round: Round,
  decision: CountedDecision,
  inputs: ReviewInputs,
): InvalidationReason | undefined {
  const { verdict, principal, via, viaGrants = 0 } = decision;
  if (verdict !== "approve") return undefined;
  const { approvalLasts } = round.policy;
  if (approvalLasts && inputs.now >= getLapseTime(round, decision))
    return { code: "lapsed", approvalLasts };
  const seatLoss = findSeatLoss(round, decision, inputs);
  if (seatLoss) return seatLoss;
  if (!via) return undefined;
  const mayStillRelay = Object.entries(getHead(inputs, "principal", via)?.relaysSince ?? {}).some(
    ([pattern, since]) => since <= viaGrants && matchesPattern(pattern, principal),
  );
  return mayStillRelay ? undefined : { code: "relay-revoked", via, principal };
}

function findSeatLoss(
  round: Round,
  { principal, role, grants, delegation }: CountedDecision,
  inputs: ReviewInputs,
): InvalidationReason | undefined {
  const findLoss = (id: string, role: string, version: number): InvalidationReason | undefined => {
    const head = getHead(inputs, "principal", id);
    if (!head || getHeldSince(round, head, role) > version)
      return { code: "role-revoked", principal: id, role };
    // The principal can have gained an alias that `excludedReviewers` names.
    const names = findMatchingNames(round, head);
    return isExcluded(round, { principal: id, names })
      ? { code: "excluded", principal: id }
      : undefined;
  };
  if (!delegation) return findLoss(principal, role, grants);
  const { id, nonce, delegator, delegate, delegateRole } = delegation;
  if (getHead(inputs, "delegation", id)?.nonce !== nonce)
    return { code: "delegation-revoked", delegator, delegate };
  return findLoss(delegator, role, delegation.grants) ?? findLoss(delegate, delegateRole, grants);
}

/** The version of its grants since which `principal` has had `role` in `round`, or Infinity. */
function getHeldSince(round: Round, principal: Principal, role: string): number {
  if (!isAssignedRole(round.policy, role))
    return getOwnValue(principal.heldSince, role) ?? Infinity;
  if (!getReviewerRoles(round, principal).includes(role)) return Infinity;
  const nameVersions = listAssignees(round, role).map((name) => getNamedSince(principal, name));
  return Math.max(principal.activeSince ?? 0, Math.min(...nameVersions));
}
