import { listStages, type Policy } from "../config/policy.ts";
import { getHoldKeys } from "../execution/hold.ts";
import { isAssignedRole } from "../policy/assignment.ts";
import { isRetractedBy, sharesPerson } from "../policy/decider.ts";
import { overrideStage } from "../policy/override.ts";
import { Assignment } from "../policy/stored-reviewers.ts";
import { verdictTraits } from "../policy/verdict.ts";
import { type EventOfType, type ReviewEvent, readRouting } from "./events.ts";
import { listRoundFlags } from "./flags.ts";
import { type ContentReader, type Draft, readAssignment } from "./packet.ts";
import type { InvalidationReason } from "./reason.ts";
import {
  type CountedDecision,
  getLastReviewedPolicy,
  isUnsettled,
  listAttempts,
  type MutableAttempt,
  type MutableReviewState,
  type ReviewState,
  type Round,
  requireAttempt,
} from "./state.ts";

const maxInvalidatedDecisions = 20;
const maxRejectedActions = 20;
const rapidReopenMs = 60_000;

/** The state before the first event. `proposed` and `round-opened` set the other fields. */
export function createInitialState(id: string): ReviewState {
  return { id, invalidatedDecisions: [], earlier: [] } as Partial<ReviewState> as ReviewState;
}

/**
 * Applies `event` to `state` in place. Nothing else changes a review's state.
 * Without `readContent`, the fields that derive from content stay unset.
 */
export function evolve(
  state: MutableReviewState,
  event: ReviewEvent,
  at: string,
  readContent?: ContentReader,
): void {
  state.updatedAt = at;
  switch (event.type) {
    case "proposed":
      state.proposer = event.principal;
      state.via = event.via;
      state.replyTo = event.replyTo;
      state.proposedAt = at;
      break;
    case "round-opened":
      applyRoundOpened(state, event, at, readContent);
      break;
    case "decided": {
      const { type: _, notCounted, ...decision } = event;
      if (notCounted) addInvalidatedDecision(state, decision, notCounted);
      else applyCountedDecision(state, decision);
      break;
    }
    case "approval-carried":
      countDecision(state, { ...event.decision, carried: event.rule });
      break;
    case "rejection-carried":
      state.invalidatedDecisions = state.invalidatedDecisions.filter(
        ({ id }) => id !== event.decision.id,
      );
      countDecision(state, event.decision);
      break;
    case "relabeled":
      if (state.heading)
        state.heading.labels = (readContent?.(event.content) ?? {}) as Draft["labels"];
      break;
    case "approval-voided":
      invalidateDecisions(state, ({ id }) => id === event.decision, event.why);
      break;
    case "overridden": {
      const { type: _, ...fields } = event;
      applyCountedDecision(state, {
        ...fields,
        override: true,
        verdict: "approve",
        provenance: "human",
        stage: overrideStage,
        decidedAt: at,
      });
      break;
    }
    case "followed-up": {
      const { type: _, ...followUp } = event;
      state.round.followUps = [...(state.round.followUps ?? []), followUp];
      break;
    }
    case "unfillable-roles-changed":
      state.round.unfillableRoles = event.roles.length > 0 ? event.roles : undefined;
      break;
    case "escalated":
      state.round.escalated.push(event.stage);
      break;
    case "status-changed":
      state.status = event.status;
      break;
    case "withdrawn":
      state.status = "withdrawn";
      break;
    case "claimed":
      applyClaimed(state, event, at);
      break;
    case "send-started":
    case "observed":
    case "outcome-changed":
      evolveAttempt(requireAttempt(state, event.operationId), event, at);
      break;
    case "change-noted":
      (requireAttempt(state) as MutableAttempt).changeNoted = event.why;
      break;
    case "retried":
      archiveAttempt(state);
      break;
    case "superseded":
      archiveAttempt(state);
      state.attempt = requireAttempt(state, event.operationId);
      state.earlier = state.earlier.filter((attempt) => attempt !== state.attempt);
      if (state.attempt.round !== state.round.round) state.status = "withdrawn";
      break;
    case "commented":
      if ([state.proposer, state.via].includes(event.principal)) state.round.openAskers = undefined;
      break;
    case "erased":
      state.erased = true;
      state.heading = undefined;
      state.holdKeys = undefined;
      state.rejectedActionKeys = undefined;
      for (const key of Assignment.keyof().options) delete state.round[key];
      delete state.round.routing?.budgets;
      for (const attempt of listAttempts(state) as MutableAttempt[]) attempt.holds = undefined;
      break;
    case "revised":
    case "blocked":
      break;
    default:
      event satisfies never;
  }
}

function applyRoundOpened(
  state: MutableReviewState,
  event: EventOfType<"round-opened">,
  at: string,
  readContent?: ContentReader,
): void {
  const { outline, digest, why, routingFingerprint, knownDuplicate, editors } = event;
  const draft = readContent?.(outline.draft) as Draft | undefined;
  const previous: Round | undefined = state.round;
  const isSameDraft = previous?.draft === outline.draft;
  const isRapidReopen =
    isSameDraft &&
    typeof why !== "string" &&
    why.code === "facts-changed" &&
    Date.parse(at) - Date.parse(previous.openedAt) < rapidReopenMs;
  if (outline.round > 1)
    invalidateDecisions(state, () => true, { code: "round-replaced", cause: why });
  archiveAttempt(state);
  state.status = "pending";
  state.reviewedPolicy =
    previous?.policy && outline.policy.rule === "none" ? getLastReviewedPolicy(state) : undefined;
  state.round = {
    ...outline,
    ...readAssignment(outline, readContent),
    digest,
    why,
    routingFingerprint,
    knownDuplicate,
    routing: readRouting(event, readContent),
    editors,
    rapidReopenCount: isRapidReopen ? (previous.rapidReopenCount ?? 0) + 1 : undefined,
    openedAt: at,
    decisions: [],
    escalated: [],
    attempts: 0,
  };
  if (draft || !isSameDraft) state.holdKeys = draft && getHoldKeys(draft.action, outline);
  if (isSameDraft && state.heading) return;
  state.heading = draft && {
    title: draft.displayTitle ?? draft.action.title,
    target: draft.action.target,
    labels: draft.labels,
  };
}

function applyCountedDecision(state: MutableReviewState, decision: CountedDecision): void {
  const { principal, role, verdict, round, decidedAt, override } = decision;
  countDecision(state, decision);
  if (verdictTraits[verdict].fillsSeat) {
    state.decisionLog ??= [];
    state.decisionLog.push({ principal, verdict, round, decidedAt, override });
  }
  if (verdict === "ask")
    state.round.openAskers = [...new Set(state.round.openAskers).add(principal)];
  state.deciders ??= [];
  if (!state.deciders.some((other) => other.principal === principal && other.role === role))
    state.deciders.push({
      principal,
      role,
      ...(isAssignedRole(state.round.policy, role) && !decision.delegation && { isAssignee: true }),
    });
  if (verdict === "reject" && state.holdKeys) {
    const keys = new Set(state.rejectedActionKeys).add(state.holdKeys.action);
    state.rejectedActionKeys = [...keys].slice(-maxRejectedActions);
  }
}

function countDecision(state: MutableReviewState, decision: CountedDecision): void {
  const { verdict, principal } = decision;
  if (verdict === "reject")
    invalidateDecisions(state, ({ override }) => Boolean(override), {
      code: "override-rejected",
      principal,
    });
  switch (verdict) {
    case "retract":
      invalidateDecisions(state, (other) => isRetractedBy(other, decision), {
        code: "retracted",
        principal,
      });
      break;
    case "approve":
    case "reject":
    case "ask":
    case "answer": {
      const isKept = (other: CountedDecision): boolean =>
        !isReplacedBy(state.round.policy, other, decision);
      state.round.decisions = [...state.round.decisions.filter(isKept), decision];
      state.invalidatedDecisions = state.invalidatedDecisions.filter(isKept);
      break;
    }
    default:
      verdict satisfies never;
  }
}

function isReplacedBy(policy: Policy, earlier: CountedDecision, later: CountedDecision): boolean {
  if (!sharesPerson(later, earlier) || later.stage !== earlier.stage) return false;
  // Within a role, a verdict that fills a seat replaces every earlier one; any other, only its own kind.
  if (later.role === earlier.role)
    return verdictTraits[later.verdict].fillsSeat || earlier.verdict === later.verdict;
  // A quorum counts people, so a rejection replaces its author's approval in any role.
  const isQuorum = listStages(policy)[later.stage]?.rule === "quorum";
  return isQuorum && later.verdict === "reject" && earlier.verdict === "approve";
}

function invalidateDecisions(
  state: MutableReviewState,
  isInvalid: (decision: CountedDecision) => boolean,
  reason: InvalidationReason | string,
): void {
  for (const decision of state.round.decisions.filter(isInvalid))
    addInvalidatedDecision(state, decision, reason);
  state.round.decisions = state.round.decisions.filter((decision) => !isInvalid(decision));
}

function addInvalidatedDecision(
  state: MutableReviewState,
  decision: CountedDecision,
  why: InvalidationReason | string,
): void {
  const decisions = [...state.invalidatedDecisions, { ...decision, why }];
  state.invalidatedDecisions = decisions.slice(-maxInvalidatedDecisions);
}

function applyClaimed(state: MutableReviewState, event: EventOfType<"claimed">, at: string): void {
  const { holdKeys, round } = state;
  const flags = listRoundFlags(state);
  round.attempts = event.attempt;
  state.attempt = {
    operationId: event.operationId,
    round: round.round,
    configuration: event.configuration,
    destination: round.destination.name,
    claimedAt: at,
    claimant: event.claimant,
    holds: holdKeys && (event.exclusive ? [holdKeys.action, holdKeys.target] : [holdKeys.action]),
    flags: flags.length > 0 ? flags : undefined,
    status: "running",
    sends: 0,
    openSends: [],
  };
}

function archiveAttempt(state: MutableReviewState): void {
  state.earlier = listAttempts(state);
  state.attempt = undefined;
}

function evolveAttempt(
  attempt: MutableAttempt,
  event: EventOfType<"send-started" | "observed" | "outcome-changed">,
  at: string,
): void {
  if (event.type === "send-started") {
    attempt.sends += 1;
    attempt.lastSendAt = at;
    attempt.openSends.push(event.sendId);
  } else if (event.type === "outcome-changed") {
    attempt.status = event.status;
    attempt.why = event.why;
    attempt.settledBy = event.settledBy;
    attempt.receipt = event.content ?? attempt.receipt;
    // After a restore, the unresolved send may be one that this ledger never recorded.
    if (event.status === "unknown" && attempt.openSends.length === 0) {
      attempt.openSends = ["unrecorded"];
      attempt.lastSendAt = at;
    }
  } else if (event.result === "accepted") {
    attempt.acceptedAt ??= at;
    if (isUnsettled(attempt)) attempt.receipt = event.content ?? attempt.receipt;
  } else if (event.result === "fenced") {
    attempt.openSends = [];
    attempt.refused = true;
  } else if (event.result === "unsent" || event.result === "refused") {
    attempt.openSends = attempt.openSends.filter((sendId) => sendId !== event.sendId);
    if (event.result === "refused") attempt.refused = true;
  }
}
