import {
  ActivityFailure,
  ApplicationFailure,
  continueAsNew,
  isCancellation,
  proxyLocalActivities,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";
import { getBackoffMs } from "./backoff.ts";
import {
  type Progress,
  type RecordResult,
  type RunInput,
  unknownReviewFailureType,
} from "./messages.ts";
import type { SignalBuffer } from "./signal-buffer.ts";
import { showRecordFailure } from "./visibility.ts";

const maxSignaturesPerCall = 500;
/** Half of Temporal's limit on a run's input. */
const maxCarriedCharacters = 1_000_000;

/** Applies `buffer` and the current time to the ledger, and answers the buffered Updates. */
export async function recordSignals(buffer: SignalBuffer): Promise<Progress> {
  const unrecorded = buffer.drain();
  for (;;) {
    const { receipts = [], ...progress } = await recordWithRetries(buffer, unrecorded);
    buffer.resolveUpdates(unrecorded.splice(0, maxSignaturesPerCall), receipts);
    if (unrecorded.length === 0) return progress;
  }
}

/** `record` is idempotent, so it can be a local activity. No other step may overtake it. */
async function recordWithRetries(
  buffer: SignalBuffer,
  unrecorded: string[],
): Promise<RecordResult> {
  const { record } = proxyLocalActivities<Activities>({
    startToCloseTimeout: "1m",
    retry: { initialInterval: "250ms", maximumAttempts: 3 },
    localRetryThreshold: "2s",
    summary: "Record signals and read the ledger",
  });
  for (let failureCount = 1; ; failureCount += 1) {
    try {
      return await record(workflowInfo().workflowId, unrecorded.slice(0, maxSignaturesPerCall));
    } catch (error) {
      if (isCancellation(error)) throw error;
      const cause = error instanceof ActivityFailure ? error.cause : error;
      if (cause instanceof ApplicationFailure && cause.type === unknownReviewFailureType) {
        await buffer.rejectUpdates(cause);
        throw error;
      }
    }
    if (workflowInfo().continueAsNewSuggested) return continueWithUnrecorded(buffer, unrecorded);
    showRecordFailure(failureCount);
    await sleep(getBackoffMs(failureCount), { summary: "Until record is tried again" });
  }
}

/** Bounds the history while `record` fails. The next run receives the decisions that fit in its input. */
async function continueWithUnrecorded(buffer: SignalBuffer, unrecorded: string[]): Promise<never> {
  const message = "The ledger has not recorded the decision yet. It may still count; repeat it.";
  await buffer.rejectUpdates(ApplicationFailure.retryable(message, "unavailable"));
  let characterCount = 0;
  const signedDecisions = [...unrecorded, ...buffer.drain()].filter((jws) => {
    characterCount += jws.length;
    return /^[\w.-]+$/.test(jws) && characterCount <= maxCarriedCharacters;
  });
  return continueAsNew({ cause: "record-failed", signedDecisions } satisfies RunInput);
}
