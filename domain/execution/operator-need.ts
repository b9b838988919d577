import type { ReviewChange } from "../review/change.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import type { Reason } from "../review/reason.ts";
import { isRecordFull } from "../review/record-size.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { findStaleness } from "../review/staleness.ts";
import { isOpen, isUnsettled, type ReviewState } from "../review/state.ts";
import { findExecutionBlocker } from "./blockers.ts";

export type OperatorNeed =
  { kind: AttemptNeedKind; cause?: undefined } | { kind: "blocked"; cause: Reason };
type AttemptNeedKind = "unknown" | "unsent" | "failed";

/** The delays that no timer, and no other review, will end. */
const blockingDelayCodes: Reason["code"][] = ["awaits-source", "awaits-version"];

/** Why the review is on the operators' work list, if it is. */
export function findOperatorNeed(
  { state }: ReviewSnapshot,
  inputs: ReviewInputs,
): OperatorNeed | undefined {
  const kind = findAttemptNeed(state);
  if (kind) return { kind };
  const cause = isOpen(state) && findBlockingCause(state, inputs);
  return cause ? { kind: "blocked", cause } : undefined;
}

/** Stores whether the review is blocked, and appends an event when it becomes so. */
export function recordBlock(change: ReviewChange): void {
  const { schedule, inputs } = change;
  const cause = findOperatorNeed(change, inputs)?.cause?.code;
  // Unfillable seats have their own event. A source that fails repeatedly must not grow a full record.
  const needsEvent =
    cause !== "seats-unfillable" && (cause === "record-full" || !isRecordFull(change));
  if (cause && needsEvent && !schedule.isBlocked) change.appendEvent({ type: "blocked", cause });
  schedule.isBlocked = cause ? true : undefined;
}

/** The kind that `findOperatorNeed` returned at the last command. It needs no inputs, so it can be indexed. */
export function getRecordedNeedKind({
  state,
  schedule,
}: ReviewSnapshot): OperatorNeed["kind"] | undefined {
  return findAttemptNeed(state) ?? (schedule.isBlocked ? "blocked" : undefined);
}

function findAttemptNeed({ attempt, status, erased }: ReviewState): AttemptNeedKind | undefined {
  if (!attempt || erased) return undefined;
  if (attempt.status === "unknown") return "unknown";
  // At least one send had no effect. It stays listed while the next one is in flight.
  if (isUnsettled(attempt))
    return !attempt.acceptedAt && attempt.sends > attempt.openSends.length ? "unsent" : undefined;
  // A claimant or an operator who reported the failure knows of it already.
  const isHandled = status === "withdrawn" || attempt.settledBy || attempt.claimant;
  return attempt.status === "failed" && !isHandled ? "failed" : undefined;
}

/** Why an open round can go no further until someone other than a reviewer acts. */
function findBlockingCause(state: ReviewState, inputs: ReviewInputs): Reason | undefined {
  const staleness = findStaleness(state, inputs);
  if (staleness) return staleness.isBlocked ? staleness.reason : undefined;
  const { unfillableRoles: roles = [] } = state.round;
  if (state.status === "pending" && roles.length > 0) return { code: "seats-unfillable", roles };
  const blocker = state.status === "approved" && findExecutionBlocker(state, inputs);
  if (!blocker) return undefined;
  if (!blocker.waitingFor) return blocker.code === "forbidden" ? blocker.reason : undefined;
  const { waitingFor } = blocker;
  const hasFailedPrecondition = waitingFor.code === "awaits-precondition" && waitingFor.error;
  return hasFailedPrecondition || blockingDelayCodes.includes(waitingFor.code)
    ? waitingFor
    : undefined;
}
