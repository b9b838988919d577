import { listStages } from "../../config/policy.ts";
import { toCanonicalJson } from "../../digest.ts";
import { findApprovalBlocker } from "../../execution/blockers.ts";
import { applyDestinationCorrection } from "../../execution/corrected-destination.ts";
import { markOutcomeUnknown, recordOutcome } from "../../execution/outcome.ts";
import { getAttemptSchedule } from "../../execution/schedule.ts";
import {
  getDecisionDeadline,
  getEscalationTime,
  getWindowEndTime,
} from "../../policy/deadlines.ts";
import { evaluatePolicy } from "../../policy/evaluation.ts";
import { listUnfillableRoles } from "../../policy/reviewers.ts";
import { findVoidReason } from "../../policy/validity.ts";
import type { ReviewChange } from "../change.ts";
import { findStaleness } from "../staleness.ts";
import { type Attempt, hasTakenEffect, isOpen, isUnsettled } from "../state.ts";

/**
 * Records the effects of elapsed time and changed inputs. It runs before and after every command,
 * and uncommitted for every read, so that no result depends on when a worker last ran.
 */
export function refreshReview(change: ReviewChange, { isRead = false } = {}): void {
  const { state } = change;
  if (state.attempt && isUnsettled(state.attempt)) {
    refreshAttempt(change, state.attempt);
    // A permission or policy can be restored, so an uncommitted `failed` could prove false.
    if (!isRead) failIfBlocked(change, state.attempt);
  }

  const executed = state.earlier.find(hasTakenEffect);
  if (executed && (!state.attempt || state.attempt.status === "failed")) {
    const { operationId, round } = executed;
    change.appendEvent({ type: "superseded", operationId, why: { code: "superseded", round } });
  }
  if (isOpen(state)) refreshRound(change);
}

function refreshRound(change: ReviewChange): void {
  const { state, inputs } = change;
  const { round } = state;
  for (const decision of round.decisions) {
    const why = findVoidReason(round, decision, inputs);
    if (!why) continue;
    const { id, principal, role } = decision;
    const cause = why.code === "lapsed" ? "lapsed" : "revoked";
    change.appendEvent({ type: "approval-voided", decision: id, principal, role, cause, why });
  }

  const evaluation = evaluatePolicy(round);
  const deadline =
    evaluation.status === "pending" ? getDecisionDeadline(round) : getWindowEndTime(round);
  const status = inputs.now >= deadline ? "expired" : evaluation.status;
  if (status !== state.status)
    change.appendEvent({ type: "status-changed", status, round: round.round });

  const to = listStages(round.policy)[evaluation.stage]?.escalate?.to;
  if (to && status === "pending" && inputs.now >= getEscalationTime(round, evaluation))
    change.appendEvent({ type: "escalated", stage: evaluation.stage, to });
  if (isOpen(state)) refreshUnfillableRoles(change);
}

function refreshUnfillableRoles(change: ReviewChange): void {
  const { state, inputs, events } = change;
  // This command loaded no reviewers for a round that it made open. The workflow's next one does.
  if (events.some(({ type }) => type === "round-opened" || type === "retried")) return;
  const roles = listUnfillableRoles(state, inputs);
  if (String(roles) !== String(state.round.unfillableRoles ?? []))
    change.appendEvent({ type: "unfillable-roles-changed", roles });
}

function refreshAttempt(change: ReviewChange, attempt: Attempt): void {
  const { state, schedule, inputs } = change;
  const { lease } = getAttemptSchedule(schedule, attempt);
  if (lease && inputs.now >= lease.endsAt) {
    const code = attempt.claimant ? "lease-expired" : "send-timed-out";
    markOutcomeUnknown(change, attempt, { code });
  }
  applyDestinationCorrection(change, attempt);
  const why = findStaleness(state, inputs)?.reason;
  if (why && toCanonicalJson(why) !== toCanonicalJson(attempt.changeNoted ?? null))
    change.appendEvent({ type: "change-noted", why });
}

/** Fails an attempt that has had no effect, once its approval no longer permits a send. */
function failIfBlocked(change: ReviewChange, attempt: Attempt): void {
  if (attempt.openSends.length > 0) return;
  const blocker = findApprovalBlocker(change.state, change.inputs);
  if (blocker)
    recordOutcome(change, attempt, "failed", {
      code: "blocked-before-send",
      cause: blocker.reason,
    });
}
