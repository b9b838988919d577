import type { Step } from "../../domain/execution/next-step.ts";
import type { Ledger } from "../ledger.ts";

export interface SweepSchedule {
  /** When the review's workflow must next run, in epoch milliseconds. */
  due_at: number | null;
  /** When the sweep signals the workflow, unless it has run by then. */
  sweep_at: number | null;
}

const gracePeriodMs = 3000;
const maxDeferralMs = 600_000;
/** The limit on the deferral of a step that stays due while its workflow runs, as in a backoff. */
const maxStepDeferralMs = 60_000;
/** The sweep checks daily that even an idle review has its workflow. */
const idleSweepIntervalMs = 86_400_000;

export function getSweepSchedule(stored: SweepSchedule | undefined): SweepSchedule {
  return { due_at: stored?.due_at ?? null, sweep_at: stored?.sweep_at ?? null };
}

export function scheduleImmediately(current: SweepSchedule, now: number): SweepSchedule {
  const isAlreadyDue = current.due_at !== null && current.due_at <= now;
  const isSweepImminent = (current.sweep_at ?? 0) <= now + gracePeriodMs;
  return isAlreadyDue && isSweepImminent ? current : { due_at: now, sweep_at: now + gracePeriodMs };
}

/** The schedule of a review whose workflow is running and about to execute the step `next`. */
export function scheduleNextStep(next: Step, current: SweepSchedule, now: number): SweepSchedule {
  if (next.step === "done") return { due_at: null, sweep_at: null };
  if (next.step !== "wait") {
    if (isIdleReview(current, now)) return scheduleImmediately(current, now);
    return { ...current, sweep_at: Math.min(current.sweep_at ?? now, now + maxStepDeferralMs) };
  }
  const dueAt = next.until?.at ?? null;
  if (dueAt === current.due_at && (current.sweep_at ?? 0) > now + maxDeferralMs) return current;
  return { due_at: dueAt, sweep_at: getIdleSweepTime(dueAt, now) };
}

/** The schedule of a review that has no workflow: the sweep starts one if `next` becomes due. */
export function scheduleWorkflowStart(next: Step): SweepSchedule {
  const dueAt = (next.step === "wait" && next.until?.at) || null;
  return { due_at: dueAt, sweep_at: dueAt };
}

/** Makes the sweep signal review `id`, unless its workflow runs a command within the grace period. */
export async function requestSweep({ db, now }: Ledger, id: string): Promise<void> {
  const schedule = scheduleImmediately(getSweepSchedule(undefined), now());
  await db.updateTable("reviews").set(schedule).where("id", "=", id).execute();
}

export interface OverdueReview extends SweepSchedule {
  id: string;
}

export function listOverdueReviews({ db, now }: Ledger, limit: number): Promise<OverdueReview[]> {
  return db
    .selectFrom("reviews")
    .select(["id", "due_at", "sweep_at"])
    .where("sweep_at", "<=", now())
    .orderBy("sweep_at")
    .limit(limit)
    .execute();
}

/** Whether the sweep selected `review` only to check that its workflow exists. */
export function isIdleReview({ due_at }: SweepSchedule, now: number): boolean {
  return due_at === null || due_at > now;
}

/** Takes overdue reviews for one grace period, so that other workers' sweeps skip them. */
export async function claimOverdueReviews(ledger: Ledger, limit: number): Promise<OverdueReview[]> {
  const ids = (await listOverdueReviews(ledger, limit)).map(({ id }) => id);
  if (ids.length === 0) return [];
  const now = ledger.now();
  return ledger.db
    .updateTable("reviews")
    .set({ sweep_at: now + gracePeriodMs })
    .where("id", "in", ids)
    .where("sweep_at", "<=", now)
    .returning(["id", "due_at", "sweep_at"])
    .execute();
}

/**
 * Postpones `sweep_at` of claimed `reviews` that the sweep has served, unless a command has changed
 * their schedule. Overdue ones back off exponentially, so that a backlog is not flooded.
 */
export async function deferSweep(ledger: Ledger, reviews: OverdueReview[]): Promise<void> {
  const now = ledger.now();
  for (const [sweepAt, group] of Map.groupBy(reviews, (review) => getDeferredTime(review, now))) {
    await ledger.db
      .updateTable("reviews")
      .set({ sweep_at: sweepAt })
      .where((where) =>
        where.or(
          group.map(({ id, due_at, sweep_at }) =>
            where.and([
              where("id", "=", id),
              where("sweep_at", "=", sweep_at),
              where("due_at", due_at === null ? "is" : "=", due_at),
            ]),
          ),
        ),
      )
      .execute();
  }
}

function getDeferredTime(review: OverdueReview, now: number): number {
  if (isIdleReview(review, now)) return getIdleSweepTime(review.due_at, now);
  const overdueMs = Math.max(gracePeriodMs, now - (review.due_at ?? now));
  return now + Math.min(2 ** Math.ceil(Math.log2(overdueMs)), maxDeferralMs);
}

function getIdleSweepTime(dueAt: number | null, now: number): number {
  return Math.min((dueAt ?? Infinity) + gracePeriodMs, now + idleSweepIntervalMs);
}
