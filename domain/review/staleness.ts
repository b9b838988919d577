import { findSource } from "../config/configuration.ts";
import { validatePayload } from "../config/payload-schema.ts";
import { coversFields } from "../context-fields.ts";
import { toCanonicalJson } from "../digest.ts";
import { findLateSuccess, hashLateSuccess, type LateSuccess } from "../execution/hold.ts";
import { affectsPointer } from "../pointers.ts";
import { findRejectionStage, listCarriedApprovals, listRejections } from "../policy/carry.ts";
import { getPolicyFingerprint, getTermsFingerprint } from "../policy/fingerprint.ts";
import { RouteProblem } from "../policy/route-selection.ts";
import {
  assertContextsListed,
  getRoutingFingerprint,
  listRequiredContexts,
  type Routing,
  requireOperation,
} from "../policy/routing.ts";
import { differsFromProposer } from "../policy/trusted-facts.ts";
import { hasPermission } from "../principal.ts";
import { Problem } from "../problem.ts";
import { getContextChangesKey, getDraft, getHead, type ReviewInputs } from "./inputs.ts";
import type { Draft } from "./packet.ts";
import type { InputChange, StalenessReason } from "./reason.ts";
import { routeNextRound } from "./rerouting.ts";
import { hasAssignmentChanged } from "./round-assignment.ts";
import type { ReviewState, Round } from "./state.ts";

const maxRapidReopens = 3;
const unstableRetryDelayMs = 3_600_000;

export interface Staleness<Cause = StalenessReason> {
  reason: Cause;
  /** No new round can open until the cause is fixed. */
  isBlocked?: boolean;
  /** Set if the facts change too often: when the next round opens all the same. */
  blockedUntil?: number;
  /** The context that must be written to unblock the round. */
  missingContext?: { key: string; fields?: string[] };
}

/** Compares the current round with `inputs`. Returns undefined if the round is up to date. */
export function findStaleness(state: ReviewState, inputs: ReviewInputs): Staleness | undefined {
  const staleness = findInputChange(state, inputs);
  if (!staleness) return undefined;
  if (inputs.fullRecordIds.has(state.id))
    return { reason: { code: "record-full", cause: staleness.reason }, isBlocked: true };
  const { proposer } = state;
  const { operation } = state.round;
  if (hasPermission(getHead(inputs, "principal", proposer), "proposes", operation))
    return staleness;
  // A new round would show the proposer facts that it may no longer read.
  return {
    ...staleness,
    reason: { code: "reopening-forbidden", cause: staleness.reason, proposer, operation },
    isBlocked: true,
  };
}

function findInputChange(
  state: ReviewState,
  inputs: ReviewInputs,
): Staleness<InputChange> | undefined {
  const { round } = state;
  const deleted = round.contexts.find(({ key }) => !getHead(inputs, "context", key)?.facts);
  if (deleted) return { reason: { code: "context-deleted", key: deleted.key }, isBlocked: true };
  const routingChange = findRoutingChange(state, inputs);
  if (routingChange?.isBlocked) return routingChange;
  const duplicate = findUnseenDuplicate(state, inputs);
  if (duplicate) {
    const routing = tryRouteDraft(state, getDraft(round, inputs), inputs);
    if ("reason" in routing) return routing;
    // With no reviewer to see the duplicate's receipt, a new round would repeat the action.
    const isBlocked = routing.policy.rule === "none";
    const code = duplicate.isIncomplete ? "duplicate-incomplete" : "duplicate-succeeded";
    return { reason: { code }, isBlocked };
  }
  const keys = listChangedContexts(round, inputs);
  // Under one configuration, the changed facts are the cause of another route.
  if (routingChange && (keys.length === 0 || hasConfigurationChanged(round, inputs)))
    return routingChange;
  if (keys.length === 0)
    return hasAssignmentChanged(state, inputs)
      ? { reason: { code: "reviewers-changed" } }
      : undefined;
  const reason: InputChange = { code: "facts-changed", keys };
  const blockedUntil = Date.parse(round.openedAt) + unstableRetryDelayMs;
  const isPulled = keys.some((key) => findSource(inputs.configuration, key));
  const isBlocked = isPulled && isReopeningRapidly(round) && inputs.now < blockedUntil;
  return isBlocked ? { reason, isBlocked, blockedUntil } : { reason };
}

/** An unreviewed action reads its sources before it runs, so a volatile fact would reopen it for ever. */
export function isReopeningRapidly({ policy, rapidReopenCount = 0 }: Round): boolean {
  return policy.rule === "none" && rapidReopenCount >= maxRapidReopens;
}

/**
 * Whether a stale round's approvals could still be claimed, so that it must accept objections.
 * Only changed facts are certain to end the round, and a scope can carry approvals past those.
 */
export function acceptsObjections(
  { round }: ReviewState,
  { isBlocked }: Staleness,
  inputs: ReviewInputs,
): boolean {
  const changedFacts = listChangedContexts(round, inputs);
  if (isBlocked || changedFacts.length === 0) return true;
  if (!round.policy.carry) return false;
  const draft = getDraft(round, inputs);
  const transition = { before: round, after: round, draftBefore: draft, draftAfter: draft };
  return listCarriedApprovals({ ...transition, changedFacts }).length > 0;
}

/** The keys of the contexts in which any later revision changed a field that `round` depends on. */
export function listChangedContexts(round: Round, inputs: ReviewInputs): string[] {
  return round.contexts
    .filter(({ key, revision, fields, selfWrittenBy }) => {
      const head = getHead(inputs, "context", key);
      // Another writer has confirmed the proposer's facts, so expressions may now use them.
      if (selfWrittenBy && String(head?.writers) !== String(selfWrittenBy)) return true;
      if (head?.revision === revision) return false;
      if (!fields) return true;
      return inputs.contextChanges
        .get(getContextChangesKey({ key, revision, fields }))
        .some((difference) => fields.some((field) => affectsPointer(difference, field)));
    })
    .map(({ key }) => key);
}

/** A late success of the identical action in another review, recorded after this round opened. */
export function findUnseenDuplicate(
  { id, holdKeys, round }: ReviewState,
  inputs: ReviewInputs,
): LateSuccess | undefined {
  const duplicate = holdKeys && findLateSuccess(getHead(inputs, "hold", holdKeys.action), id);
  const isUnseen = duplicate && hashLateSuccess(id, duplicate) !== round.knownDuplicate;
  return isUnseen ? duplicate : undefined;
}

/** Whether the round's action could be routed differently now. */
export function hasRouteInputChanged(state: ReviewState, inputs: ReviewInputs): boolean {
  const { round } = state;
  return (
    hasConfigurationChanged(round, inputs) ||
    differsFromProposer(round.routing?.proposer, state, inputs) ||
    (round.contexts.some(({ factName }) => factName) &&
      listChangedContexts(round, inputs).length > 0)
  );
}

function hasConfigurationChanged(round: Round, { configuration }: ReviewInputs): boolean {
  return getRoutingFingerprint(configuration, round.operation) !== round.routingFingerprint;
}

/** How the current configuration and facts route the round's action differently, if it does. */
export function findRoutingChange(
  state: ReviewState,
  inputs: ReviewInputs,
): Staleness<InputChange> | undefined {
  const { round } = state;
  if (!hasRouteInputChanged(state, inputs)) return undefined;
  const routing = tryRouteDraft(state, getDraft(round, inputs), inputs);
  if ("reason" in routing) return routing;
  const { policy, destination, terms, required } = routing;
  if (getPolicyFingerprint(policy) !== getPolicyFingerprint(round.policy)) {
    const rejection = listRejections(round).find(
      (decision) => findRejectionStage(policy, decision) < 0,
    );
    if (!rejection) return { reason: { code: "policy-changed" } };
    const { principal, role } = rejection;
    return { reason: { code: "rejection-not-carriable", principal, role }, isBlocked: true };
  }
  if (toCanonicalJson(destination) !== toCanonicalJson(round.destination))
    return { reason: { code: "destination-changed" } };
  if (getTermsFingerprint(terms) !== getTermsFingerprint(round))
    return { reason: { code: "terms-changed" } };
  // Only required contexts have a `reason` in the outline. Its wording is not compared.
  const requiredBefore = round.contexts.filter(({ reason }) => reason !== undefined);
  if (serializeDependencies(required) !== serializeDependencies(requiredBefore))
    return { reason: { code: "requirements-changed" } };
  return undefined;
}

/** Returns what blocks the round if `draft` would now be refused as a proposal. */
function tryRouteDraft(
  state: ReviewState,
  draft: Draft,
  inputs: ReviewInputs,
): Routing | Staleness<InputChange> {
  const { configuration } = inputs;
  try {
    const { schema } = requireOperation(configuration, draft.action.operation);
    assertContextsListed(configuration, draft);
    if (schema !== undefined) validatePayload(schema, draft.action.payload);
    const missingContext = listRequiredContexts(configuration, draft.action).find(
      ({ key, fields }) => !coversFields(getHead(inputs, "context", key), fields),
    );
    if (!missingContext) return routeNextRound(state, draft, inputs);
    const { key } = missingContext;
    return { reason: { code: "context-missing", key }, isBlocked: true, missingContext };
  } catch (error) {
    if (error instanceof RouteProblem) return { reason: error.reason, isBlocked: true };
    if (!(error instanceof Problem)) throw error;
    const { operation } = state.round;
    return { reason: { code: "action-refused", operation }, isBlocked: true };
  }
}

function serializeDependencies(dependencies: { key: string; fields?: string[] }[]): string {
  return toCanonicalJson(dependencies.map(({ key, fields }) => ({ key, fields })));
}
