import type { Refusal } from "../review/reason.ts";
import type { ReviewState } from "../review/state.ts";
import { getRoleHolder, isExcluded } from "./assignment.ts";
import { type Decider, listPersonIds } from "./decider.ts";
import { listEditors } from "./editors.ts";

/** Set if `excludedReviewers` names the decider or its delegator. */
export function findExclusion({ round }: ReviewState, decider: Decider): Refusal | undefined {
  const person = [decider, getRoleHolder(decider)].find((other) => isExcluded(round, other));
  return person && { code: "forbidden", reason: { code: "excluded", principal: person.principal } };
}

/** Why the decider may give no verdict that fills a seat. */
export function findDisqualification(state: ReviewState, decider: Decider): Refusal | undefined {
  const exclusion = findExclusion(state, decider);
  if (exclusion || !decider.delegation) return exclusion;
  // The policy's exceptions are for role holders, so they cover the delegator and not the delegate.
  return (
    findAuthorship(state, [decider.principal], {}) ??
    findAuthorship(state, [decider.delegation.delegator], state.round.policy)
  );
}

/** Why the decider may not approve, override or follow up, whatever has been decided so far. */
export function findConflict(state: ReviewState, decider: Decider): Refusal | undefined {
  const [error] = state.round.reviewerErrors ?? [];
  return (
    findDisqualification(state, decider) ??
    findAuthorship(state, listPersonIds(decider), state.round.policy) ??
    (error && { code: "conflict", reason: { code: "reviewers-unresolved", ...error } })
  );
}

function findAuthorship(
  { proposer, via, round }: ReviewState,
  ids: string[],
  exceptions: { proposerMayApprove?: boolean; editorMayApprove?: boolean },
): Refusal | undefined {
  for (const principal of ids) {
    if ([proposer, via].includes(principal) && !exceptions.proposerMayApprove)
      return { code: "forbidden", reason: { code: "own-proposal", principal } };
    if (listEditors(round).includes(principal) && !exceptions.editorMayApprove)
      return { code: "forbidden", reason: { code: "own-edit", principal } };
  }
  return undefined;
}
