import { Problem } from "../problem.ts";
import type { ReviewChange } from "./change.ts";
import type { ReviewEvent } from "./events.ts";
import type { ReviewSnapshot } from "./snapshot.ts";
import { listAttempts, type ReviewState } from "./state.ts";

/** A record is exported as one JSON document, with every revision in full, so its size is limited. */
export const maxRecordBytes = 32 * 1024 * 1024;

/** A full record takes no further round, so changed inputs leave its review stale. */
export function isRecordFull({ schedule }: ReviewSnapshot): boolean {
  return (schedule.recordBytes ?? 0) >= maxRecordBytes;
}

/** Throws `too-large` if the record was too large, before `change`, for one of its events. */
export function assertRecordLimit(
  before: ReviewState,
  { state, schedule, events }: ReviewChange,
): void {
  const { recordBytes = 0 } = schedule;
  if (recordBytes < maxRecordBytes) return;
  const isRepeat = getProgressKey(before) === getProgressKey(state);
  const limit = Math.min(...events.map((event) => getRecordLimit(event, isRepeat)));
  if (recordBytes < limit) return;
  throw new Problem(
    "too-large",
    `The record of review ${state.id} has reached the limit of ${limit / 2 ** 20} MiB. Reject or withdraw the review, and propose it again under a new ID.`,
  );
}

/** Equal for two states that differ in no verdict and no outcome. */
function getProgressKey(state: ReviewState): string {
  const verdicts = state.round.decisions.map(
    ({ principal, role, verdict }) => `${principal} ${role} ${verdict}`,
  );
  const outcomes = listAttempts(state).map(({ status, settledBy }) => [status, settledBy]);
  return JSON.stringify([verdicts.sort(), outcomes]);
}

/** A full record leaves room to approve its last round. What stops an action or reports on it is limited only as a repeat. */
function getRecordLimit(event: ReviewEvent, isRepeat: boolean): number {
  switch (event.type) {
    case "revised":
    case "commented":
      return maxRecordBytes;
    case "decided":
      if (event.verdict === "ask") return maxRecordBytes;
      return event.verdict === "approve" || event.notCounted || isRepeat
        ? 2 * maxRecordBytes
        : Infinity;
    case "observed":
      return event.source === "claimant" && isRepeat ? 2 * maxRecordBytes : Infinity;
    case "overridden":
    case "retried":
      return 2 * maxRecordBytes;
    default:
      return Infinity;
  }
}
