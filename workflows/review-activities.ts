import {
  ActivityFailure,
  CancellationScope,
  condition,
  isCancellation,
  proxyActivities,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";
import { type NextStep, type Progress, reviewIdPrefix } from "./messages.ts";
import { recordSignals } from "./record-signals.ts";
import type { SignalBuffer } from "./signal-buffer.ts";
import { updateVisibility } from "./visibility.ts";

/** The ledger's report after a step, and the step if its activity failed or timed out. */
export type StepResult = Progress & { failedStep?: NextStep["step"] };

export function runPublishActivity(buffer: SignalBuffer, timeoutMs: number): Promise<StepResult> {
  const summary = "Send the approved action";
  return runToCompletion("publish", createSingleAttemptProxy(summary, timeoutMs).publish, buffer);
}

export function runPollActivity(buffer: SignalBuffer, timeoutMs: number): Promise<StepResult> {
  const summary = "Ask whether the destination's job has ended";
  return runToCompletion("poll", createSingleAttemptProxy(summary, timeoutMs).poll, buffer);
}

export function runReconcileActivity(buffer: SignalBuffer, timeoutMs: number): Promise<StepResult> {
  const summary = "Look up the outcome of the send";
  return runToCompletion(
    "reconcile",
    createSingleAttemptProxy(summary, timeoutMs).reconcile,
    buffer,
  );
}

export async function runReplyActivity(
  buffer: SignalBuffer,
  reviewId: string,
): Promise<StepResult> {
  const summary = "Signal the workflow that waits for this review";
  try {
    return await createSingleAttemptProxy(summary, 20_000).reply(reviewId);
  } catch (error) {
    if (isCancellation(error)) throw error;
    return recoverFromFailure("reply", buffer);
  }
}

/** Only the ledger knows whether a step may be repeated or another is due, so Temporal must not retry it. */
function createSingleAttemptProxy(summary: string, timeoutMs: number): Activities {
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: timeoutMs,
    retry: { maximumAttempts: 1 },
  });
}

/** Awaits `activity` even if the workflow is canceled. After a timeout, the ledger gives the next step. */
async function runToCompletion(
  step: NextStep["step"],
  activity: (reviewId: string) => Promise<Progress>,
  buffer: SignalBuffer,
): Promise<StepResult> {
  const reviewId = workflowInfo().workflowId.slice(reviewIdPrefix.length);
  let isSettled = false;
  let isResultStale = false;
  const progress = await CancellationScope.nonCancellable(async () => {
    const result = activity(reviewId)
      .catch((error) => (error instanceof ActivityFailure ? undefined : Promise.reject(error)))
      .finally(() => {
        isSettled = true;
      });
    // While the activity is queued, a rejection can still stop it. A slow send also signals, so that
    // Temporal UI shows it as running.
    for (;;) {
      await condition(() => isSettled || buffer.hasPendingSignals());
      if (isSettled) return result;
      isResultStale = true;
      updateVisibility(await recordSignals(buffer), { forceIndexing: true });
    }
  });
  if (!progress) return recoverFromFailure(step, buffer);
  return isResultStale ? recordSignals(buffer) : progress;
}

async function recoverFromFailure(
  failedStep: NextStep["step"],
  buffer: SignalBuffer,
): Promise<StepResult> {
  await sleep("1s", { summary: "Pause after a failed activity" });
  return { ...(await recordSignals(buffer)), failedStep };
}
