import { findFollowUpRefusal, findFollowUpStage, isFollowUpVerdict } from "../policy/follow-up.ts";
import { findOverrideRefusal } from "../policy/override.ts";
import { formatReason } from "../presentation/reasons.ts";
import type { EventOfType } from "../review/events.ts";
import { isOpen } from "../review/state.ts";
import { canAcceptDecisions } from "./decision-checks.ts";
import type { Replay } from "./replay.ts";
import { checkSeat } from "./reviewer-checks.ts";
import { assertRecord } from "./verification-error.ts";

function checkCurrentRound(
  { state }: Replay,
  event: EventOfType<"overridden" | "followed-up">,
): void {
  const { digest, round } = state.round;
  assertRecord(
    event.digest === digest && event.round === round,
    `Event ${event.type} is for round ${event.round}, digest ${event.digest}; expected round ${round}, digest ${digest}.`,
  );
}

export function checkOverride(replay: Replay, event: EventOfType<"overridden">): void {
  const { state, evidence, timestamp } = replay;
  checkCurrentRound(replay, event);
  assertRecord(canAcceptDecisions(replay), `Round ${event.round} was closed at ${timestamp}.`);
  assertRecord(
    state.round.policy.override?.roles.includes(event.role),
    `The policy's override.roles do not include ${event.role}.`,
  );
  const refusal = findOverrideRefusal(state, event);
  assertRecord(
    !refusal,
    `${event.principal} could not override: ${refusal && formatReason(refusal.reason)}`,
  );
  const content = evidence.getContent(event.content) as { reason?: unknown } | undefined;
  assertRecord(
    content === undefined || String(content?.reason ?? "").trim(),
    `The override by ${event.principal} has no reason.`,
  );
}

export function checkFollowUp(replay: Replay, event: EventOfType<"followed-up">): void {
  const { state } = replay;
  const { principal, role, stage, verdict } = event;
  checkCurrentRound(replay, event);
  assertRecord(
    !isOpen(state) && isFollowUpVerdict(verdict),
    `Verdict ${verdict} is recorded as a follow-up; expected approve or reject, on a round that is no longer open.`,
  );
  checkSeat(replay, event);
  const refusal = findFollowUpRefusal(state, event);
  assertRecord(
    !refusal,
    `${principal} could not follow up: ${refusal && formatReason(refusal.reason)}`,
  );
  const expectedStage = findFollowUpStage(state, role);
  assertRecord(stage === expectedStage, `Follow-up stage is ${stage}; expected ${expectedStage}.`);
}
