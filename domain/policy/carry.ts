import { listStages, type Policy, type Scope } from "../config/policy.ts";
import { toCanonicalJson } from "../digest.ts";
import { matchesAnyPattern } from "../patterns.ts";
import { affectsPointer, type Difference, diffJson, isConfinedTo } from "../pointers.ts";
import type { CarryRule } from "../review/events.ts";
import type { Draft, PacketOutline } from "../review/packet.ts";
import type { CountedDecision, Round } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { selectAssignment } from "./assignment.ts";
import { getPolicyFingerprint, getTermsFingerprint } from "./fingerprint.ts";
import type { Assignment } from "./stored-reviewers.ts";

/** A round, and the one that follows it. */
export interface RoundTransition {
  before: Round;
  draftBefore: Draft;
  after: PacketOutline & Assignment;
  draftAfter: Draft;
  /** The keys of the contexts in which a field that `before` depends on has changed. */
  changedFacts: string[];
}

/** The approvals of an unclaimed round that its policy carries into the next. */
export function listCarriedApprovals(
  transition: RoundTransition,
): { decision: CountedDecision; rule: CarryRule }[] {
  const { before, after, draftBefore, draftAfter } = transition;
  const { carry } = after.policy;
  const serializeRouting = (
    { operation, policy, destination, ...outline }: RoundTransition["after"],
    { action }: Draft,
  ): string =>
    toCanonicalJson([
      operation,
      action.target,
      getPolicyFingerprint(policy),
      selectAssignment(outline),
      getTermsFingerprint(outline),
      destination,
    ]);
  if (!carry || serializeRouting(before, draftBefore) !== serializeRouting(after, draftAfter))
    return [];

  const contexts = listChangedDependencies(transition);
  const approvals = listUnopposedApprovals(before);
  if (carry === "latest-change") {
    const isEdit = after.revision > before.revision && contexts.length === 0;
    return isEdit ? approvals.map((decision) => ({ decision, rule: carry })) : [];
  }

  const { payload: payloadBefore, ...restBefore } = draftBefore.action;
  const { payload: payloadAfter, ...restAfter } = draftAfter.action;
  const payload = diffJson(payloadBefore, payloadAfter);
  const scopes = Object.values(carry);
  // A change outside every role's scope needs every role to approve again.
  const isChangeInScopes =
    toCanonicalJson(restBefore) === toCanonicalJson(restAfter) &&
    isConfinedTo(
      payload,
      scopes.flatMap(({ fields = [] }) => fields),
    ) &&
    contexts.every((key) => scopes.some((scope) => matchesAnyPattern(scope.contexts ?? [], key)));
  return approvals
    .filter(
      ({ role }) =>
        isChangeInScopes && isScopeUnchanged(getOwnValue(carry, role), payload, contexts),
    )
    .map((decision) => ({ decision, rule: "scope" }));
}

/** The index of the stage of `policy` that takes over a rejection, or -1 if no stage has its role. */
export function findRejectionStage(policy: Policy, { role, stage }: CountedDecision): number {
  const hasRole = listStages(policy).map(
    ({ roles, escalate }) => roles.includes(role) || escalate?.to === role,
  );
  return hasRole[stage] ? stage : hasRole.indexOf(true);
}

export function listRejections({ decisions }: Round): CountedDecision[] {
  return decisions.filter(({ verdict }) => verdict === "reject");
}

function isScopeUnchanged(
  scope: Scope | undefined,
  payload: Difference,
  contexts: string[],
): boolean {
  return (
    scope !== undefined &&
    !scope.fields?.some((field) => affectsPointer(payload, field)) &&
    !contexts.some((key) => matchesAnyPattern(scope.contexts ?? [], key))
  );
}

/** A rejection blocks carrying in its role; a rejection in the escalation role, in all roles. */
function listUnopposedApprovals(round: Round): CountedDecision[] {
  const { decisions, policy } = round;
  const rejections = listRejections(round);
  if (rejections.some(({ role, stage }) => !listStages(policy)[stage]?.roles.includes(role)))
    return [];
  return decisions.filter(
    ({ verdict, role, override }) =>
      verdict === "approve" && !override && !rejections.some((other) => other.role === role),
  );
}

/** A dependency that was added, dropped or narrowed counts as changed facts. */
function listChangedDependencies({ before, after, changedFacts }: RoundTransition): string[] {
  const serializeFields = ({ contexts }: PacketOutline, key: string): string =>
    toCanonicalJson(
      contexts.filter((context) => context.key === key).map(({ fields }) => fields ?? null),
    );
  return [...before.contexts, ...after.contexts]
    .map(({ key }) => key)
    .filter(
      (key) =>
        changedFacts.includes(key) || serializeFields(before, key) !== serializeFields(after, key),
    );
}
