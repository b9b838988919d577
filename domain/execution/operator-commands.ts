import type { Instruction, Settlement } from "../api/requests.ts";
import { assertAuthorized } from "../policy/authorization.ts";
import type { ReviewChange } from "../review/change.ts";
import type { CommandResult } from "../review/commands/command.ts";
import { findRequiredPull } from "../review/commands/round.ts";
import { requireAttempt } from "../review/state.ts";
import { recordOutcome } from "./outcome.ts";

/** An operator resolves an unknown outcome, or corrects a failure to a success. */
export function settleOutcome(
  change: ReviewChange,
  sender: string,
  { operationId, status, evidence }: Settlement,
): undefined {
  assertAuthorized(change, { type: "settle", operationId, status }, sender);
  const attempt = requireAttempt(change.state, operationId);
  const content = change.storeContent(evidence);
  recordOutcome(change, attempt, status, { code: "settled", principal: sender }, content);
}

export function retryAttempt(
  change: ReviewChange,
  sender: string,
  { reason }: Instruction,
): CommandResult {
  assertAuthorized(change, { type: "retry" }, sender);
  // Sources are not polled for a failed review, so its stored facts may be out of date.
  const pull = findRequiredPull(change.state.round.contexts, change.inputs);
  if (pull) return pull;
  const { operationId } = requireAttempt(change.state);
  const content = change.storeContent(reason);
  change.appendEvent({ type: "retried", principal: sender, operationId, content });
  return {};
}

/** Skips the rest of the backoff before the next reconciliation. */
export function requestReconciliation(change: ReviewChange, sender: string): undefined {
  assertAuthorized(change, { type: "reconcile" }, sender);
  const attempt = requireAttempt(change.state);
  change.updateSchedule(attempt, { nextAt: change.inputs.now, isReconciled: false });
}

/** The ledger deletes the content. The request's `reason` is content too, so it is not stored. */
export function eraseReview(change: ReviewChange, sender: string): undefined {
  assertAuthorized(change, { type: "erase" }, sender);
  change.appendEvent({ type: "erased", principal: sender });
}
