import type { Claim, Heartbeat, Lease, Outcome } from "../api/requests.ts";
import { deriveOperationId } from "../digest.ts";
import { assertAllowed } from "../policy/access.ts";
import { assertAuthorized } from "../policy/authorization.ts";
import { findQueueWait } from "../presentation/queue-wait.ts";
import { formatReason, omitReviewId, toProblem } from "../presentation/reasons.ts";
import { Problem } from "../problem.ts";
import type { ReviewChange } from "../review/change.ts";
import { toWallTime } from "../review/clock.ts";
import type { CommandResult } from "../review/commands/command.ts";
import { findSendPull } from "../review/commands/round.ts";
import { getClaimedDestination, getConfigurationHead } from "../review/inputs.ts";
import { type Attempt, type ReviewState, requireAttempt } from "../review/state.ts";
import { formatIsoTime, type Json, parseDurationMs } from "../values.ts";
import { findExecutionBlocker, isExclusive } from "./blockers.ts";
import { getActionKey } from "./hold.ts";
import { isConfirmed, recordObservation } from "./outcome.ts";
import { readPreconditionValues } from "./preconditions.ts";
import { getAttemptSchedule } from "./schedule.ts";

const resultByStatus = {
  succeeded: "applied",
  failed: "refused",
  incomplete: "incomplete",
  unknown: "unknown",
} as const;

/** Uses up the approval. The caller has checked `findExecutionBlocker`. */
export function claimApproval(change: ReviewChange, claimant?: string): Attempt {
  const { state, inputs } = change;
  const { digest, attempts } = state.round;
  change.appendEvent({
    type: "claimed",
    operationId: deriveOperationId(digest, attempts + 1),
    attempt: attempts + 1,
    digest,
    configuration: getConfigurationHead(inputs).content,
    claimant,
    exclusive: isExclusive(state, inputs) || undefined,
  });
  const attempt = requireAttempt(state);
  for (const key of attempt.holds ?? []) change.holdChanges.push({ type: "reserve", key });
  return attempt;
}

export function recordSendStart(
  change: ReviewChange,
  { operationId }: Attempt,
  sendId: string,
): void {
  const values = readPreconditionValues(change.state, change.inputs);
  const content = change.storeContent(values as Json | undefined);
  change.appendEvent({ type: "send-started", operationId, sendId, content });
}

/** The proposer's own process claims an action for a `caller` destination. */
export function claimAction(change: ReviewChange, sender: string, request: Claim): CommandResult {
  const { state, inputs } = change;
  assertAuthorized(change, { type: "claim" }, sender);
  if (getActionKey(request) !== state.holdKeys?.action)
    throw new Problem("changed", `This is not the action of revision ${state.round.revision}.`);
  const pull = state.status === "approved" && findSendPull(state.round, inputs);
  if (pull) return pull;
  const blocker = findExecutionBlocker(state, inputs);
  const waitingFor = blocker ? blocker.waitingFor : findQueueWait(change, inputs);
  if (waitingFor) {
    const message = `The action is approved, and waits for ${formatReason(omitReviewId(waitingFor))}.`;
    throw new Problem(blocker?.code ?? "conflict", message);
  }
  if (blocker && !blocker.waitingFor) throw toProblem(blocker);

  const attempt = claimApproval(change, sender);
  recordSendStart(change, attempt, request.id);
  return { lease: extendLease(change, attempt, request.id) };
}

export function renewLease(
  change: ReviewChange,
  sender: string,
  { operationId }: Heartbeat,
): CommandResult {
  const attempt = requireOwnAttempt(change.state, sender, operationId);
  const { lease } = getAttemptSchedule(change.schedule, attempt);
  if (lease) return { lease: extendLease(change, attempt, lease.sendId) };
  throw attempt.status === "unknown"
    ? new Problem(
        "expired",
        "The lease has run out, so the outcome is unknown. Report it when you know it.",
      )
    : new Problem("conflict", `The execution has already ended: it is ${attempt.status}.`);
}

export function reportOutcome(
  change: ReviewChange,
  sender: string,
  { operationId, status, evidence }: Outcome,
): undefined {
  const attempt = requireOwnAttempt(change.state, sender, operationId);
  if (isConfirmed(attempt) && status !== attempt.status) {
    const outcome = attempt.status === "incomplete" ? "is incomplete" : "succeeded";
    throw new Problem("conflict", `The claimant has already reported that it ${outcome}.`);
  }
  if (attempt.openSends.length === 0 && status === "unknown") {
    throw new Problem(
      "conflict",
      "The claimant has already reported that nothing happened. Only succeeded or incomplete can correct that.",
    );
  }
  recordObservation(change, attempt, {
    source: "claimant",
    sendId: attempt.openSends[0],
    result: resultByStatus[status],
    evidence,
  });
}

/** Checks no permission: only the claimant knows the outcome, even if it has since been revoked. */
function requireOwnAttempt(state: ReviewState, sender: string, operationId?: string): Attempt {
  const message = "Only the claimant may report on an operation.";
  assertAllowed([state.proposer, state.via].includes(sender), message);
  const attempt = requireAttempt(state, operationId);
  assertAllowed(attempt.claimant === sender, message);
  return attempt;
}

function extendLease(change: ReviewChange, attempt: Attempt, sendId: string): Lease {
  const { lease } = getClaimedDestination(attempt, change.inputs) as { lease: string };
  const endsAt = change.inputs.now + parseDurationMs(lease);
  change.updateSchedule(attempt, { lease: { sendId, endsAt } });
  return {
    operationId: attempt.operationId,
    leaseEndsAt: formatIsoTime(toWallTime(endsAt, change.inputs)),
  };
}
