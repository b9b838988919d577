import type { RunInput } from "./messages.ts";
import { acceptProgressHint } from "./progress-hint.ts";
import { recordSignals } from "./record-signals.ts";
import {
  runPollActivity,
  runPublishActivity,
  runReconcileActivity,
  runReplyActivity,
  type StepResult,
} from "./review-activities.ts";
import { ReviewRun } from "./review-run.ts";
import type { SignalBuffer } from "./signal-buffer.ts";

export async function startReviewRun(buffer: SignalBuffer, input?: RunInput): Promise<ReviewRun> {
  // Anyone on the namespace can start the workflow, so `input` is as untrusted as a signal.
  for (const jws of [input?.signedDecisions ?? []].flat()) buffer.addDecision({ jws });
  // Without `input.round`, a replay could not tell which round the hint began the run with.
  const hint = input?.round === undefined ? undefined : acceptProgressHint(buffer);
  const progress = hint ?? (await processSignals(buffer));
  const run = new ReviewRun(buffer, progress, input?.round);
  await run.completeStep(progress);
  return run;
}

/**
 * Waits on signals and timers until another step is due or the run must restart. Besides decisions,
 * that covers a start time, the backoff of a retry or a poll, a caller's report and an operator.
 */
export async function waitForDecisions(run: ReviewRun): Promise<void> {
  while (!run.shouldTruncateHistory()) {
    const next = run.getNextStep();
    if (next?.step === "wait") {
      await run.buffer.waitForSignal(next.timer);
      const hint = acceptProgressHint(run.buffer, run.progress);
      if (!hint) await run.buffer.cancelTimer();
      await run.completeStep(hint ?? (await processSignals(run.buffer)));
    } else if (next?.step === "reopen") {
      // The round is stale, and recording that opens the next one.
      await run.completeStep(await recordSignals(run.buffer));
    } else return;
  }
}

/** After a timeout the ledger has a send with no result, and the next step is to reconcile. */
export async function publishApprovedAction(run: ReviewRun): Promise<void> {
  const next = run.getNextStep();
  if (next?.step !== "publish") return;
  await run.completeStep(await runPublishActivity(run.buffer, next.limit));
}

/** Asks the destination once about a job that it accepted. The timer before it is a `wait` step. */
export async function pollAcceptedJob(run: ReviewRun): Promise<void> {
  const next = run.getNextStep();
  if (next?.step !== "poll") return;
  await run.completeStep(await runPollActivity(run.buffer, next.limit));
}

/** Asks the destination for the outcome of a send that has no result. Never sends. */
export async function reconcileUnknownOutcome(run: ReviewRun): Promise<void> {
  const next = run.getNextStep();
  if (next?.step !== "reconcile") return;
  await run.completeStep(await runReconcileActivity(run.buffer, next.limit));
}

/** Signals the workflow that the proposal named in `replyTo`, if there is a new result for it. */
export async function replyToProposer(run: ReviewRun): Promise<void> {
  if (run.getNextStep()?.step !== "reply") return;
  await run.completeStep(await runReplyActivity(run.buffer, run.progress.id));
}

/**
 * The server signals a publish hint with the last approval. Following it only saves the `record`
 * activity: the claim in `publish` repeats every check.
 */
function processSignals(buffer: SignalBuffer): Promise<StepResult> {
  const timeoutMs = buffer.takePublishHint();
  return timeoutMs ? runPublishActivity(buffer, timeoutMs) : recordSignals(buffer);
}
