import { workflowInfo } from "@temporalio/workflow";
import { StepBackoff } from "./backoff.ts";
import type { NextStep, Progress, RunInput } from "./messages.ts";
import { recordSignals } from "./record-signals.ts";
import type { StepResult } from "./review-activities.ts";
import { type SignalBuffer, waitForUpdateHandlers } from "./signal-buffer.ts";
import { showRunEnd, updateVisibility } from "./visibility.ts";

/** The state of one run of `reviewWorkflow`. A run serves one round. */
export class ReviewRun {
  readonly buffer: SignalBuffer;
  readonly #round: number;
  readonly #backoff = new StepBackoff();
  #progress: Progress;

  constructor(buffer: SignalBuffer, progress: Progress, round = progress.round) {
    this.buffer = buffer;
    this.#round = round;
    this.#progress = progress;
  }

  /** The ledger's latest report on the review. */
  get progress(): Progress {
    return this.#progress;
  }

  /**
   * Ends a step. Buffered signals are recorded first, so the next step takes account of them, and
   * every Update is answered, so the run may end.
   */
  async completeStep({ failedStep, ...progress }: StepResult): Promise<void> {
    this.#progress = progress;
    while (this.buffer.hasPendingSignals()) this.#progress = await recordSignals(this.buffer);
    await waitForUpdateHandlers();
    this.#backoff.update(this.#progress.next, failedStep);
    this.#progress = {
      ...this.#progress,
      next: this.#chooseNextStep(),
    };
    updateVisibility(this.#progress);
  }

  #chooseNextStep(): NextStep {
    const { next, need } = this.#progress;
    // A closed run's search attributes never change, so a failure stays open until it is handled.
    if (next.step === "done" && need) return { step: "wait" };
    return this.#backoff.findWaitStep() ?? next;
  }

  /** Returns undefined once a new round has opened: its steps belong to the next run. */
  getNextStep(): NextStep | undefined {
    return this.hasNewRound() ? undefined : this.#progress.next;
  }

  hasNewRound(): boolean {
    return this.#progress.round !== this.#round;
  }

  /** Bounds the history. True only before a wait or a poll, so that a restart delays no other step. */
  shouldTruncateHistory(): boolean {
    const step = this.getNextStep()?.step;
    return (step === "wait" || step === "poll") && workflowInfo().continueAsNewSuggested;
  }

  isFinished(): boolean {
    return this.getNextStep()?.step === "done";
  }

  /** Returns the next run's input. */
  handOver(): RunInput {
    const { round, openedBecause: why } = this.#progress;
    showRunEnd(this.#progress, `This run has ended. Round ${round} goes on in the next run.`);
    return this.hasNewRound() ? { cause: "new-round", why } : { cause: "history-limit" };
  }

  /** Returns the workflow's result. */
  finish(): Progress {
    showRunEnd(this.#progress);
    return this.#progress;
  }
}
