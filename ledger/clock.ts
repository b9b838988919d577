import { minClockStepMs } from "../domain/review/clock.ts";
import type { ClockStep } from "../domain/review/inputs.ts";

export interface LedgerClock {
  now(): number;
  /** The latest step back of `now` during this process's life. */
  getLastClockStep(): ClockStep | undefined;
}

/** Compares each reading of the wall clock with a monotonic clock, to measure a correction exactly. */
export function createLedgerClock(wallNow: () => number, monotonicNow: () => number): LedgerClock {
  let origin = wallNow() - monotonicNow();
  let totalMs = 0;
  let lastStep: ClockStep | undefined;
  return {
    now(): number {
      const wallTime = wallNow();
      const previousOrigin = origin;
      origin = wallTime - monotonicNow();
      const stepMs = Math.round(previousOrigin - origin);
      if (stepMs <= -minClockStepMs) totalMs = 0;
      if (stepMs >= minClockStepMs) {
        totalMs += stepMs;
        lastStep = { stepMs, totalMs, uncorrectedTime: wallTime + stepMs };
      }
      return wallTime;
    },
    getLastClockStep: () => lastStep,
  };
}
