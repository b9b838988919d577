import { listRoles, listStages } from "../config/policy.ts";
import {
  getDecisionDeadline,
  getEscalationTime,
  getLapseTime,
  getWindowEndTime,
} from "../policy/deadlines.ts";
import { acceptsProvenance, findIneligibility, findStageIndex } from "../policy/eligibility.ts";
import { evaluatePolicy } from "../policy/evaluation.ts";
import { verdictTraits } from "../policy/verdict.ts";
import { formatReason } from "../presentation/reasons.ts";
import type { EventOfType } from "../review/events.ts";
import type { RecordedStatus } from "../review/reason.ts";
import { isOpen } from "../review/state.ts";
import type { Replay } from "./replay.ts";
import { checkSeat } from "./reviewer-checks.ts";
import { getDecisionContent } from "./signed-decisions.ts";
import { assertRecord } from "./verification-error.ts";

/** Derives the round's status from its decisions and `now`, ignoring the recorded status. */
export function computeRoundStatus({ state: { round }, now }: Replay): RecordedStatus {
  const decisions = round.decisions.filter(
    (decision) => decision.verdict !== "approve" || now < getLapseTime(round, decision),
  );
  const { status } = evaluatePolicy({ ...round, decisions });
  return now >= (status === "pending" ? getDecisionDeadline(round) : getWindowEndTime(round))
    ? "expired"
    : status;
}

export function canAcceptDecisions(replay: Replay): boolean {
  return isOpen(replay.state) && isOpen({ ...replay.state, status: computeRoundStatus(replay) });
}

export function checkDecision(replay: Replay, decision: EventOfType<"decided">): void {
  const { state, evidence, decisionIds } = replay;
  const { id, principal, role, verdict, stage, provenance } = decision;
  assertRecord(!decisionIds.has(id), `Duplicate decision id ${id}.`);
  decisionIds.add(id);
  assertRecord(
    Date.parse(decision.decidedAt) === replay.now,
    `Decision decidedAt is ${decision.decidedAt}; expected the event's time ${replay.timestamp}.`,
  );
  if (decision.notCounted) return;

  const { round } = state;
  const { policy } = round;
  assertRecord(
    decision.digest === round.digest && decision.round === round.round,
    `Counted decision is for another packet: round ${decision.round}, digest ${decision.digest}; expected round ${round.round}, digest ${round.digest}.`,
  );
  assertRecord(
    canAcceptDecisions(replay),
    `Decision ${id} is counted, but round ${round.round} was closed at ${replay.timestamp}.`,
  );
  assertRecord(listRoles(policy).includes(role), `The policy has no role ${role}.`);
  checkSeat(replay, decision);
  const evaluation = evaluatePolicy(round);
  const ineligibility = findIneligibility(state, evaluation, decision);
  assertRecord(
    !ineligibility,
    `Decision ${id} is counted, but ${principal} was ineligible: ${ineligibility && formatReason(ineligibility.reason)}`,
  );
  const expectedStage = Math.max(0, findStageIndex(state, evaluation, role));
  assertRecord(stage === expectedStage, `Decision stage is ${stage}; expected ${expectedStage}.`);
  assertRecord(
    !verdictTraits[verdict].fillsSeat ||
      acceptsProvenance(listStages(policy)[stage], role, provenance),
    `Role ${role} does not accept provenance ${provenance} in stage ${stage}.`,
  );
  const isErased = decision.content && evidence.getContent(decision.content) === undefined;
  assertRecord(
    !policy.requireReason?.includes(verdict) ||
      isErased ||
      getDecisionContent(evidence, decision).reason?.trim(),
    `Decision ${id} has no reason, but the policy's requireReason includes ${verdict}.`,
  );
}

export function checkVoiding(
  { state, now, timestamp }: Replay,
  event: EventOfType<"approval-voided">,
): void {
  const approval = state.round.decisions.find(({ id }) => id === event.decision);
  assertRecord(
    isOpen(state) && approval?.verdict === "approve",
    `Voided decision ${event.decision} is not an approval in an open round.`,
  );
  assertRecord(
    event.cause !== "lapsed" || now >= getLapseTime(state.round, approval),
    `Approval ${event.decision} is voided with cause lapsed, but had not lapsed at ${timestamp}.`,
  );
}

export function checkEscalation(
  { state, now, timestamp }: Replay,
  { stage, to }: EventOfType<"escalated">,
): void {
  const evaluation = evaluatePolicy(state.round);
  assertRecord(
    stage === evaluation.stage &&
      to === listStages(state.round.policy)[stage]?.escalate?.to &&
      now >= getEscalationTime(state.round, evaluation),
    `The policy does not escalate stage ${stage} to ${to} at ${timestamp}.`,
  );
}

export function checkStatus(
  replay: Replay,
  { status, round }: EventOfType<"status-changed">,
): void {
  const { state } = replay;
  assertRecord(isOpen(state) && round === state.round.round, `Round ${round} was not open.`);
  const expectedStatus = computeRoundStatus(replay);
  assertRecord(
    status === expectedStatus,
    `Round status is ${status}; expected ${expectedStatus} under the policy.`,
  );
}
