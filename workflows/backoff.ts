import { patched } from "@temporalio/workflow";
import type { NextStep } from "./messages.ts";

const maxBackoffMs = 60_000;

export function getBackoffMs(failureCount: number): number {
  return Math.min(500 * 2 ** failureCount, maxBackoffMs);
}

/** Delays a step whose activity keeps failing. It never delays another step. */
export class StepBackoff {
  #failedStep: NextStep["step"] | undefined;
  #failureCount = 0;
  #retryAtMs = 0;

  /** Call after each step, with the ledger's `next` and the step that failed, if one did. */
  update(next: NextStep, failedStep?: NextStep["step"]): void {
    if (next.step !== this.#failedStep) {
      this.#failedStep = next.step;
      this.#failureCount = 0;
      this.#retryAtMs = 0;
    }
    if (next.step !== failedStep) return;
    this.#failureCount += 1;
    if (this.#failureCount > 1 && patched("step-backoff"))
      this.#retryAtMs = Date.now() + getBackoffMs(this.#failureCount);
  }

  /** The step to run in place of the ledger's, during a backoff. */
  findWaitStep(): NextStep | undefined {
    const ms = this.#retryAtMs - Date.now();
    if (ms <= 0) return undefined;
    const reason = `${this.#failedStep} is tried again, after ${this.#failureCount} failures`;
    return { step: "wait", timer: { ms, reason, at: new Date(this.#retryAtMs).toISOString() } };
  }
}
