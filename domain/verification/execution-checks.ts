import { deriveOperationId } from "../digest.ts";
import type { EventOfType } from "../review/events.ts";
import {
  type Attempt,
  findAttempt,
  hasTakenEffect,
  isUnsettled,
  type ReviewState,
} from "../review/state.ts";
import { computeRoundStatus } from "./decision-checks.ts";
import { checkSendPreconditions } from "./precondition-checks.ts";
import type { Replay } from "./replay.ts";
import { assertRecord } from "./verification-error.ts";

function requireAttempt(state: ReviewState, operationId: string): Attempt {
  const attempt = findAttempt(state, operationId);
  assertRecord(attempt, `Operation ${operationId} has no earlier claimed event.`);
  return attempt;
}

/** The claim's checks that need no data outside the record. Every send repeats them. */
function checkApprovalValid(replay: Replay): void {
  const { state, now, confirmedOutcomes } = replay;
  const status = state.status === "approved" ? computeRoundStatus(replay) : state.status;
  assertRecord(
    status === "approved",
    `The action ran while round status was ${status}; expected approved.`,
  );
  const { notBefore } = state.round;
  assertRecord(
    !notBefore || now >= Date.parse(notBefore),
    `The action ran at ${replay.timestamp}, before notBefore ${notBefore}.`,
  );
  assertRecord(
    confirmedOutcomes.size === 0 && !state.earlier.some(hasTakenEffect),
    `The action ran again at ${replay.timestamp}, after an operation had succeeded or ended incomplete.`,
  );
}

export function checkClaim(replay: Replay, claim: EventOfType<"claimed">): void {
  const { round, attempt, proposer, via } = replay.state;
  assertRecord(!attempt, `The approval was already claimed by operation ${attempt?.operationId}.`);
  assertRecord(
    claim.digest === round.digest,
    `Claim digest is ${claim.digest}; expected the approved packet's digest ${round.digest}.`,
  );
  checkApprovalValid(replay);
  assertRecord(
    claim.attempt === round.attempts + 1 &&
      claim.operationId === deriveOperationId(round.digest, claim.attempt),
    `Claim has attempt ${claim.attempt} and operationId ${claim.operationId}; expected attempt ${round.attempts + 1} and the operationId derived from digest ${round.digest}.`,
  );
  assertRecord(
    round.destination.type === "caller"
      ? claim.claimant && [proposer, via].includes(claim.claimant)
      : !claim.claimant,
    `Claim has claimant ${claim.claimant ?? "none"} and destination type ${round.destination.type}; expected proposer ${proposer} for type caller, and no claimant otherwise.`,
  );
}

export function checkSend(replay: Replay, event: EventOfType<"send-started">): void {
  const { operationId } = event;
  const attempt = requireAttempt(replay.state, operationId);
  assertRecord(
    attempt === replay.state.attempt && isUnsettled(attempt),
    `Operation ${operationId} was sent after its outcome was settled (status ${attempt.status}).`,
  );
  assertRecord(
    !attempt.claimant || attempt.sends === 0,
    `Claimant ${attempt.claimant} was allowed a second run of operation ${operationId}.`,
  );
  assertRecord(
    !attempt.acceptedAt,
    `Operation ${operationId} was sent again after the destination accepted it at ${attempt.acceptedAt}.`,
  );
  checkApprovalValid(replay);
  checkSendPreconditions(replay, event);
}

export function checkObservation(
  { state, confirmedOutcomes }: Replay,
  { operationId, source, result }: EventOfType<"observed">,
): void {
  const attempt = requireAttempt(state, operationId);
  assertRecord(
    source !== "job" || attempt.acceptedAt,
    `Observation source is job, but the destination had not accepted operation ${operationId}.`,
  );
  assertRecord(
    result !== "accepted" || (source === "send" && !attempt.claimant),
    `Observation result is accepted, with source ${source}; expected a send by Countersign.`,
  );
  assertRecord(
    source !== "job" || ["applied", "incomplete", "unknown"].includes(result),
    `Observation result is ${result}; expected applied, incomplete or unknown from a job.`,
  );
  if ((result === "applied" || result === "incomplete") && !confirmedOutcomes.has(operationId))
    confirmedOutcomes.set(operationId, result === "applied" ? "succeeded" : result);
}

export function checkOutcome(
  { state, confirmedOutcomes }: Replay,
  event: EventOfType<"outcome-changed">,
): void {
  const { operationId, status, settledBy } = event;
  const attempt = requireAttempt(state, operationId);
  const confirmedStatus = confirmedOutcomes.get(operationId);
  if (confirmedStatus) {
    assertRecord(
      status === confirmedStatus,
      `Outcome status is ${status}; expected ${confirmedStatus}, because operation ${operationId} was confirmed.`,
    );
  } else if (settledBy) {
    assertRecord(
      attempt.status === "unknown" || (attempt.status === "failed" && hasTakenEffect(event)),
      `Outcome was settled by ${settledBy} from ${attempt.status} to ${status}; expected from unknown, or from failed to succeeded or incomplete.`,
    );
  } else {
    assertRecord(
      status === "failed" || isUnsettled(attempt),
      `Outcome status ${status} reopens an outcome that was ${attempt.status}.`,
    );
    assertRecord(
      !hasTakenEffect(event),
      `Outcome status is ${status}, but no observation confirmed operation ${operationId}.`,
    );
    assertRecord(
      status === "unknown" ||
        attempt.openSends.length === 0 ||
        (status === "running" && attempt.acceptedAt),
      `Outcome status is ${status}, but ${attempt.openSends.length} send(s) may have taken effect.`,
    );
  }
}

export function checkRetry({ state }: Replay, { operationId }: EventOfType<"retried">): void {
  const attempt = requireAttempt(state, operationId);
  assertRecord(
    attempt === state.attempt && attempt.status === "failed" && !attempt.settledBy,
    `Retried operation ${operationId} has status ${attempt.status}; expected the current attempt, failed and not manually settled.`,
  );
}

export function checkSupersession(
  { state }: Replay,
  { operationId }: EventOfType<"superseded">,
): void {
  const { status } = requireAttempt(state, operationId);
  assertRecord(
    hasTakenEffect({ status }),
    `Superseding operation ${operationId} has status ${status}; expected succeeded or incomplete.`,
  );
}
