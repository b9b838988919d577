import type { RecordedDelegation } from "./stored-reviewers.ts";
import type { Verdict } from "./verdict.ts";

/** Who gives a decision, in which role, and for whom. */
export interface Decider {
  principal: string;
  role: string;
  names?: string[];
  delegation?: RecordedDelegation;
}

/** A delegate's decision is also its delegator's, so that the two count once between them. */
export function listPersonIds({ principal, delegation }: Decider): string[] {
  return delegation ? [principal, delegation.delegator] : [principal];
}

export function sharesPerson(a: Decider, b: Decider): boolean {
  return listPersonIds(a).some((id) => listPersonIds(b).includes(id));
}

/** The number of `deciders` that share no person with an earlier one. */
export function countPersons(deciders: Decider[]): number {
  const seenIds = new Set<string>();
  return deciders.filter((decider) => {
    const ids = listPersonIds(decider);
    const isNew = !ids.some((id) => seenIds.has(id));
    for (const id of ids) seenIds.add(id);
    return isNew;
  }).length;
}

/** A delegator may retract a delegate's approval, but not the reverse. */
export function isRetractedBy(
  approval: Decider & { verdict: Verdict },
  { principal, role }: Decider,
): boolean {
  return (
    approval.verdict === "approve" &&
    approval.role === role &&
    listPersonIds(approval).includes(principal)
  );
}
