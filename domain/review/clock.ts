import type { ExecutionSchedule } from "../execution/schedule.ts";
import type { ReviewInputs } from "./inputs.ts";
import type { ReviewSnapshot } from "./snapshot.ts";

/** A smaller step back is ordinary skew between machines: the review's time only pauses for it. */
export const minClockStepMs = 1000;

/**
 * Sets `now` to the review's own time, which never runs backwards. After the wall clock steps back,
 * it continues from where it was, so lapses and retries follow elapsed time.
 */
export function applyReviewClock(
  snapshot: ReviewSnapshot | undefined,
  inputs: ReviewInputs,
): ReviewInputs {
  if (!snapshot) return inputs;
  const offsetMs = measureClock(snapshot, inputs)?.offsetMs ?? 0;
  return {
    ...inputs,
    now: Math.max(Date.parse(snapshot.state.updatedAt), inputs.wallTime + offsetMs),
  };
}

/**
 * A step that this process measured is added to the offset. Any other is inferred from the review's
 * last event, and the offset is the largest of those, so two skewed machines cannot inflate it.
 */
export function measureClock(
  { state, schedule }: ReviewSnapshot,
  { wallTime, clockStep }: ReviewInputs,
): ExecutionSchedule["clock"] {
  const updatedAt = Date.parse(state.updatedAt);
  const { offsetMs = 0, latestWallTime = updatedAt } = schedule.clock ?? {};
  const lastEventTime = updatedAt - offsetMs;
  const isAhead = lastEventTime - wallTime >= minClockStepMs;
  if (isAhead && clockStep && lastEventTime <= clockStep.uncorrectedTime) {
    const measuredMs = Math.min(offsetMs + clockStep.stepMs, clockStep.totalMs);
    if (measuredMs > offsetMs) return { offsetMs: measuredMs, latestWallTime: wallTime };
  }
  const stepMs = latestWallTime - wallTime;
  if (offsetMs === 0 && stepMs < minClockStepMs) return undefined;
  return {
    offsetMs: Math.max(offsetMs, stepMs),
    latestWallTime: Math.max(latestWallTime, wallTime),
  };
}

/** Converts a time on the review's clock to this machine's clock. */
export function toWallTime(time: number, { now, wallTime }: ReviewInputs): number {
  return time - now + wallTime;
}
