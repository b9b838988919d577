import { findSource } from "../config/configuration.ts";
import { getLapseTime, getWindowEndTime } from "../policy/deadlines.ts";
import { evaluatePolicy } from "../policy/evaluation.ts";
import { findVoidReason } from "../policy/validity.ts";
import { hasPermission } from "../principal.ts";
import type { ProblemCode } from "../problem.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { BlockerReason, WaitReason } from "../review/reason.ts";
import { findStaleness } from "../review/staleness.ts";
import { hasTakenEffect, type ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { findPause } from "./pause.ts";
import { findUnmetPrecondition } from "./preconditions.ts";

/** The approval does not permit the action to run. */
interface ApprovalBlocker {
  code: ProblemCode;
  reason: BlockerReason;
  waitingFor?: undefined;
}

/** The approval is valid, and the action has to wait. */
interface ExecutionDelay {
  code: ProblemCode;
  waitingFor: WaitReason;
}

/** The checks before the claim and before every send. */
export function findExecutionBlocker(
  state: ReviewState,
  inputs: ReviewInputs,
): ApprovalBlocker | ExecutionDelay | undefined {
  return findApprovalBlocker(state, inputs) ?? findExecutionDelay(state, inputs);
}

export function findApprovalBlocker(
  state: ReviewState,
  inputs: ReviewInputs,
): ApprovalBlocker | undefined {
  const { round, status, proposer, via } = state;
  const { operation } = round;
  if (state.earlier.some(hasTakenEffect))
    return { code: "already-used", reason: { code: "already-succeeded" } };
  if (status === "expired" || inputs.now >= getWindowEndTime(round))
    return { code: "expired", reason: { code: "window-ended" } };
  if (status !== "pending" && status !== "approved")
    return { code: "not-approved", reason: { code: "review-closed", status } };
  const cause = findStaleness(state, inputs)?.reason;
  if (cause) return { code: "stale", reason: { code: "round-stale", round: round.round, cause } };
  const decisions = round.decisions.filter((decision) => !findVoidReason(round, decision, inputs));
  if (evaluatePolicy({ ...round, decisions }).status !== "approved") {
    return hasLapsedApproval(state, inputs.now)
      ? { code: "expired", reason: { code: "approval-lapsed" } }
      : { code: "not-approved", reason: { code: "approvals-missing", round: round.round } };
  }
  if (!hasPermission(getHead(inputs, "principal", proposer), "proposes", operation))
    return { code: "forbidden", reason: { code: "proposer-forbidden", proposer, operation } };
  if (via && !hasPermission(getHead(inputs, "principal", via), "relaysFor", proposer))
    return { code: "forbidden", reason: { code: "relay-forbidden", via, proposer } };
  return undefined;
}

export function isExclusive({ round }: ReviewState, { configuration }: ReviewInputs): boolean {
  return Boolean(getOwnValue(configuration.operations, round.operation)?.exclusive);
}

/** The holds that a claim reserves. */
export function listRequiredHolds(
  state: ReviewState,
  inputs: ReviewInputs,
): { resource: "action" | "target"; key: string }[] {
  const { holdKeys } = state;
  if (!holdKeys) return [];
  const action = { resource: "action", key: holdKeys.action } as const;
  return isExclusive(state, inputs)
    ? [action, { resource: "target", key: holdKeys.target }]
    : [action];
}

function hasLapsedApproval({ round, invalidatedDecisions }: ReviewState, now: number): boolean {
  return [...round.decisions, ...invalidatedDecisions].some(
    (decision) =>
      decision.verdict === "approve" &&
      (decision.digest === round.digest || decision.carried) &&
      now >= getLapseTime(round, decision),
  );
}

function findExecutionDelay(state: ReviewState, inputs: ReviewInputs): ExecutionDelay | undefined {
  const { id, round } = state;
  const { notBefore } = round;
  const pause = findPause(getHead(inputs, "pause", "*")?.pauses ?? [], round.operation);
  if (pause?.principal)
    return { code: "conflict", waitingFor: { code: "awaits-resume", principal: pause.principal } };
  if (pause) return { code: "unavailable", waitingFor: { code: "awaits-restore-check" } };
  if (notBefore && inputs.wallTime < Date.parse(notBefore))
    return { code: "not-approved", waitingFor: { code: "awaits-start-time", notBefore } };
  for (const { key } of round.contexts) {
    const { unreadable: error, isAmbiguous } = getHead(inputs, "context", key) ?? {};
    if (isAmbiguous) return { code: "conflict", waitingFor: { code: "awaits-version", key } };
    if (error && findSource(inputs.configuration, key))
      return { code: "conflict", waitingFor: { code: "awaits-source", key, error } };
  }
  const waitingFor = findUnmetPrecondition(state, inputs);
  if (waitingFor) return { code: "conflict", waitingFor };
  for (const { resource, key } of listRequiredHolds(state, inputs)) {
    const { reservations } = getHead(inputs, "hold", key) ?? {};
    const review = reservations?.find(({ holder }) => holder !== id)?.holder;
    if (review) return { code: "conflict", waitingFor: { code: "awaits-hold", review, resource } };
  }
  return undefined;
}
