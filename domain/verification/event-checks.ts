import type { ReviewEvent } from "../review/events.ts";
import { evolve } from "../review/evolve.ts";
import { awaitsResend, isLive, isOpen } from "../review/state.ts";
import { checkDecision, checkEscalation, checkStatus, checkVoiding } from "./decision-checks.ts";
import {
  checkClaim,
  checkObservation,
  checkOutcome,
  checkRetry,
  checkSend,
  checkSupersession,
} from "./execution-checks.ts";
import { checkFollowUp, checkOverride } from "./override-checks.ts";
import type { Replay } from "./replay.ts";
import { checkAssignment, checkOnBehalfOf } from "./reviewer-checks.ts";
import {
  checkChangeable,
  checkRevision,
  checkRound,
  consumeCarriedApproval,
  consumeCarriedRejection,
} from "./round-checks.ts";
import { assertRecord } from "./verification-error.ts";

/** Checks that the rules allowed `event`, given the events before it, and applies it to `replay`. */
export function replayEvent(replay: Replay, event: ReviewEvent, at: string): void {
  assertRecord(
    (event.type === "proposed") === (replay.now === -Infinity),
    `Event type is ${event.type}; the first event, and only the first, must be proposed.`,
  );
  assertRecord(
    Date.parse(at) >= replay.now,
    `Event time ${at} is before the previous event's time ${replay.timestamp}.`,
  );
  assertRecord(
    !replay.pendingRevision || event.type === "round-opened",
    `Event type is ${event.type}; expected round-opened after ${replay.pendingRevision?.type}.`,
  );
  replay.now = Date.parse(at);
  replay.timestamp = at;
  if (event.type !== "approval-carried") replay.carriableApprovals = [];
  if (!event.type.endsWith("-carried")) replay.carriableRejections = [];
  checkEvent(replay, event);
  evolve(replay.state, event, at, replay.evidence.getContent);
}

export function checkReplayComplete({ state, pendingRevision }: Replay): void {
  assertRecord(
    state.round && !pendingRevision,
    "Unexpected end of events; expected a round-opened event.",
  );
}

function checkEvent(replay: Replay, event: ReviewEvent): unknown {
  const { state } = replay;
  switch (event.type) {
    case "proposed":
      checkOnBehalfOf(event);
      return checkRevision(replay, event);
    case "revised":
      return checkRevision(replay, event);
    case "round-opened":
      checkAssignment(replay, event);
      return checkRound(replay, event);
    case "approval-carried":
      return consumeCarriedApproval(replay, event);
    case "rejection-carried":
      return consumeCarriedRejection(replay, event);
    case "decided":
      return checkDecision(replay, event);
    case "overridden":
      return checkOverride(replay, event);
    case "followed-up":
      return checkFollowUp(replay, event);
    case "unfillable-roles-changed":
    case "blocked":
      return assertRecord(isOpen(state), `Event ${event.type} requires an open round.`);
    case "approval-voided":
      return checkVoiding(replay, event);
    case "escalated":
      return checkEscalation(replay, event);
    case "status-changed":
      return checkStatus(replay, event);
    case "relabeled":
      return checkChangeable(state);
    case "withdrawn":
      return awaitsResend(state) ? undefined : checkChangeable(state);
    case "claimed":
      return checkClaim(replay, event);
    case "send-started":
      return checkSend(replay, event);
    case "observed":
      return checkObservation(replay, event);
    case "outcome-changed":
      return checkOutcome(replay, event);
    case "retried":
      return checkRetry(replay, event);
    case "superseded":
      return checkSupersession(replay, event);
    case "change-noted":
      return assertRecord(state.attempt, "Event change-noted requires a claim; there is none.");
    case "erased":
      return assertRecord(
        !isLive(state),
        `Event erased requires a finished review; status is ${state.status} and execution is ${state.attempt?.status ?? "none"}.`,
      );
    case "commented":
      return undefined;
    default:
      return event satisfies never;
  }
}
