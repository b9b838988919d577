import type { PrincipalEntry } from "./rule-types.ts";
import { type Action, isJsonEqual, type ModelState, principals } from "./types.ts";

export const getRoles = ({ revoked }: ModelState, name: string) =>
  revoked.has(name) ? [] : (principals[name]?.roles ?? []);

/** Whether one of `names` is the ID or a current alias of `person`. */
export const isNamed = ({ entries }: ModelState, names: string[] | undefined, person: string) =>
  [person, ...(entries.get(person)?.aliases ?? [])].some((name) => names?.includes(name));

/** Ends its delegations, and voids the unclaimed approvals that it gave, relayed or delegated. */
export function revokePrincipal(model: ModelState, name: string) {
  model.revoked.add(name);
  model.entries.delete(name);
  for (const delegation of model.delegations)
    if ([delegation.delegator, delegation.delegate].includes(name)) delegation.until = model.now;
  for (const { round } of model.reviews.values())
    for (const vote of round.votes)
      if ([vote.person, vote.via, vote.delegator].includes(name)) vote.revoked = true;
}

/** An assignee who loses the assigned name loses their unclaimed approvals. */
export function grantPrincipal(model: ModelState, name: string, entry: PrincipalEntry) {
  model.revoked.delete(name);
  model.entries.set(name, entry);
  for (const { round } of model.reviews.values())
    for (const vote of round.votes) {
      const assignees = round.assignment.assignees?.[vote.role];
      if (assignees && (vote.delegator ?? vote.person) === name && !isNamed(model, assignees, name))
        vote.revoked = true;
    }
}

/** Applies a new `principals` section. An unchanged entry leaves its principal as it is. */
export function applyPrincipals(model: ModelState, after: Record<string, PrincipalEntry>) {
  const before = model.configuration.principals ?? {};
  for (const name of Object.keys({ ...before, ...after })) {
    if (!after[name]) revokePrincipal(model, name);
    else if (!isJsonEqual(before[name], after[name])) grantPrincipal(model, name, after[name]);
  }
  model.configuration = { ...model.configuration, principals: after };
}

/** Whether `requireOnBehalfOf` refuses `proposer`. */
export const lacksHumanProposer = (model: ModelState, proposer: string, { operation }: Action) =>
  model.configuration.operations[operation]?.requireOnBehalfOf &&
  principals[proposer]?.kind !== "human";
