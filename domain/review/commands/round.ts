import { findSource } from "../../config/configuration.ts";
import { coversFields } from "../../context-fields.ts";
import { hashJson } from "../../digest.ts";
import {
  findLateSuccess,
  getActionKey,
  hashLateSuccess,
  type LateSuccess,
} from "../../execution/hold.ts";
import { listIdlePreconditions } from "../../execution/preconditions.ts";
import { hasSharedResults } from "../../policy/access.ts";
import { findRejectionStage, listCarriedApprovals, listRejections } from "../../policy/carry.ts";
import {
  getRoutingFingerprint,
  listRequiredContexts,
  requireOperation,
  resolveSendTerms,
} from "../../policy/routing.ts";
import type { RoutingRecord } from "../../policy/routing-record.ts";
import { findSelfWriters } from "../../policy/trusted-facts.ts";
import { Problem } from "../../problem.ts";
import type { Json } from "../../values.ts";
import type { ReviewChange } from "../change.ts";
import { getDraft, getHead, type ReviewInputs } from "../inputs.ts";
import {
  assemblePacket,
  type Draft,
  type EarlierAttempt,
  type PacketOutline,
  type SendTerms,
} from "../packet.ts";
import type { RoundReason } from "../reason.ts";
import { routeNextRound } from "../rerouting.ts";
import { resolveAssignment } from "../round-assignment.ts";
import { findStaleness, findUnseenDuplicate, listChangedContexts } from "../staleness.ts";
import { isLive, isOpen, listAttempts, type ReviewState, type Round } from "../state.ts";
import type { CommandResult } from "./command.ts";

/** A reopening reuses a source read this recent, so that one change does not cause a read for each review. */
const maxReadAgeMs = 1000;
const maxEarlierAttempts = 10;

export type RoundBasis = SendTerms &
  Pick<PacketOutline, "policy" | "destination" | "contexts"> & {
    routing?: RoutingRecord;
  };
export type PullRequired = Required<Pick<CommandResult, "contextsToPull">>;

/** Returns undefined once each pulled context among `contexts` has been read for this command. */
export function findRequiredPull(
  contexts: { key: string; fields?: string[] }[],
  { configuration, pulledKeys }: ReviewInputs,
): PullRequired | undefined {
  const contextsToPull = contexts.filter(
    ({ key }) => !pulledKeys.has(key) && findSource(configuration, key),
  );
  return contextsToPull.length > 0 ? { contextsToPull } : undefined;
}

/** The claim and each send read the sources of the round's facts and preconditions. */
export function findSendPull(
  { contexts, preconditions = [] }: Round,
  inputs: ReviewInputs,
): PullRequired | undefined {
  return findRequiredPull([...contexts, ...preconditions], inputs);
}

/** The policy, destination and facts that a round on `draft` would have now. */
export function resolveRoundBasis(
  state: ReviewState,
  draft: Draft,
  inputs: ReviewInputs,
  { isNewRevision = false } = {},
): RoundBasis | PullRequired {
  const required = listRequiredContexts(inputs.configuration, draft.action);
  // A proposer can add to what the operation requires, but never narrow it.
  const chosen = draft.contexts
    .filter(({ key }) => !required.some((other) => other.key === key && !other.fields))
    .map(({ key, fields }) => ({ key, ...(fields && { fields }) }));
  const dependencies = [...required, ...chosen];
  const isOutdated = ({ key, fields }: { key: string; fields?: string[] }): boolean => {
    const head = getHead(inputs, "context", key);
    // A `readAt` in the future comes from a clock that was ahead, so that read may be old.
    const readAgeMs = Math.abs(inputs.wallTime - (head?.readAt ?? 0));
    return isNewRevision || readAgeMs >= maxReadAgeMs || !coversFields(head, fields);
  };
  const operation = requireOperation(inputs.configuration, draft.action.operation);
  const { preconditions = [] } = resolveSendTerms(operation, draft.action);
  const pull = findRequiredPull([...dependencies, ...preconditions].filter(isOutdated), inputs);
  if (pull) return pull;

  const contexts = dependencies.map((dependency) => {
    const { key, fields } = dependency;
    const head = getHead(inputs, "context", key);
    const { revision = 0, facts, unreadable } = head ?? {};
    const selfWrittenBy = "factName" in dependency && findSelfWriters(head, state);
    if (facts && coversFields(head, fields))
      return { ...dependency, revision, facts, ...(selfWrittenBy && { selfWrittenBy }) };
    if (unreadable)
      throw new Problem("unavailable", `The source of ${key} cannot be read: ${unreadable}.`);
    throw new Problem("invalid", `/contexts: the context ${key} has no facts; write it first.`);
  });
  // Routed last, since routes read the facts.
  const { policy, destination, routing, terms } = routeNextRound(state, draft, inputs);
  return { policy, destination, routing, ...terms, contexts };
}

/** Opens the next round on the same revision, if the current round is stale and not blocked. */
export function reopenStaleRound(change: ReviewChange): PullRequired | undefined {
  const { state, schedule, inputs } = change;
  const staleness = isOpen(state) ? findStaleness(state, inputs) : undefined;
  const missingContext = staleness?.missingContext;
  schedule.missingContextKey = missingContext?.key;
  if (missingContext) return findRequiredPull([missingContext], inputs);
  if (!staleness || staleness.isBlocked)
    return isLive(state)
      ? findRequiredPull(listIdlePreconditions(state, inputs), inputs)
      : undefined;

  const basis = resolveRoundBasis(state, getDraft(state.round, inputs), inputs);
  if ("contextsToPull" in basis) return basis;
  const { draft, revision, author, editors } = state.round;
  const rejections = listRejections(state.round);
  openRound(change, { ...basis, draft, revision, author }, staleness.reason, editors);
  // Only a revision drops a rejection.
  for (const rejection of rejections) {
    const decision = { ...rejection, stage: findRejectionStage(basis.policy, rejection) };
    change.appendEvent({ type: "rejection-carried", decision });
  }
  return undefined;
}

export function openRound(
  change: ReviewChange,
  { routing, ...basis }: RoundBasis & Pick<PacketOutline, "draft" | "revision" | "author">,
  why: RoundReason,
  editors?: string[],
): void {
  const { state, inputs } = change;
  const draft = change.readContent(basis.draft) as Draft;
  const { operation, notBefore, notAfter } = draft.action;
  const previous: Round | undefined = state.round;

  const actionKey = getActionKey(draft.action);
  const lateSuccess = findLateSuccess(getHead(inputs, "hold", actionKey), state.id);
  const incompleteAttempt = lateSuccess?.isIncomplete && lateSuccess;
  const duplicate =
    actionKey === state.holdKeys?.action ? findUnseenDuplicate(state, inputs) : incompleteAttempt;
  const earlier = listEarlierAttempts(change, duplicate);
  const { assignment, assignedFor } = resolveAssignment(state, basis, inputs);
  const outline: PacketOutline = {
    round: (previous?.round ?? 0) + 1,
    operation,
    notBefore,
    notAfter,
    ...basis,
    assignment: change.storeContent(assignment as Json | undefined),
    assignedFor,
    earlier: earlier.length > 0 ? change.storeContent(earlier as Json) : undefined,
  };
  const mayCarry =
    previous?.attempts === 0 && previous.policy.carry && !duplicate && state.status !== "expired";
  const carriedApprovals = mayCarry
    ? listCarriedApprovals({
        before: previous,
        draftBefore: getDraft(previous, inputs),
        after: { ...outline, ...assignment },
        draftAfter: draft,
        changedFacts: listChangedContexts(previous, inputs),
      })
    : [];

  const owner = { ledger: inputs.ledgerId, review: state.id, proposer: state.proposer };
  change.appendEvent({
    type: "round-opened",
    digest: hashJson(assemblePacket(owner, outline, change.readContent)),
    outline,
    why,
    content: outline.earlier,
    routingFingerprint: getRoutingFingerprint(inputs.configuration, operation),
    knownDuplicate: lateSuccess && hashLateSuccess(state.id, lateSuccess),
    routing: routing && omitBudgets(routing),
    budgets: change.storeContent(routing?.budgets as Json | undefined),
    editors,
  });
  for (const { decision: approval, rule } of carriedApprovals) {
    const { carried: _, ...decision } = approval;
    change.appendEvent({ type: "approval-carried", decision, rule });
  }
}

function omitBudgets({ budgets: _, ...routing }: RoutingRecord): Omit<RoutingRecord, "budgets"> {
  return routing;
}

/** This review's own attempts, and every duplicate that has reopened it. */
function listEarlierAttempts(
  { state, inputs, readContent }: ReviewChange,
  duplicate: LateSuccess | undefined,
): EarlierAttempt[] {
  const { id, round } = state;
  const shownBefore = (round?.earlier ? readContent(round.earlier) : []) as EarlierAttempt[];
  const duplicatesBefore = shownBefore
    .filter(({ review }) => review !== id)
    .map(({ status, at }) => ({ status, at }));
  const ownAttempts = listAttempts(state).map(({ operationId, status, settledBy, receipt }) => {
    const isShown = settledBy || hasSharedResults(state, inputs.configuration);
    return {
      review: id,
      operationId,
      status,
      settledBy,
      evidence: receipt && isShown ? readContent(receipt) : undefined,
    };
  });
  const duplicates: EarlierAttempt[] = duplicate
    ? [{ status: duplicate.isIncomplete ? "incomplete" : "succeeded", at: duplicate.claimedAt }]
    : [];
  return [...duplicatesBefore, ...ownAttempts, ...duplicates].slice(-maxEarlierAttempts);
}
