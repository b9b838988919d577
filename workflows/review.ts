import { continueAsNew, defineSignal, defineUpdate, setHandler } from "@temporalio/workflow";
import {
  type DecideResult,
  type Progress,
  type RunInput,
  signalNames,
  updateNames,
} from "./messages.ts";
import {
  pollAcceptedJob,
  publishApprovedAction,
  reconcileUnknownOutcome,
  replyToProposer,
  startReviewRun,
  waitForDecisions,
} from "./review-steps.ts";
import { type SignalArguments, SignalBuffer } from "./signal-buffer.ts";
import { handlerOptions } from "./visibility.ts";

const decision = defineSignal<SignalArguments>(signalNames.decision);
const contextChanged = defineSignal<SignalArguments>(signalNames.contextChanged);
const updated = defineSignal<SignalArguments>(signalNames.updated);
const decide = defineUpdate<DecideResult, SignalArguments>(updateNames.decide);

/**
 * One review, from proposal to outcome. The workflow owns timers and progress, and reads all state
 * from the ledger, so a reset, a forged signal or a second run can approve and repeat nothing.
 */
export async function reviewWorkflow(input?: RunInput): Promise<Progress> {
  // Anyone on the namespace can signal anything, so handlers only buffer, and never throw.
  // No default handler: with one, the SDK fails on a name that it reserves. Other names are ignored.
  const buffer = new SignalBuffer();
  setHandler(decision, buffer.addDecision, handlerOptions.decision);
  setHandler(contextChanged, buffer.addWakeUp, handlerOptions.contextChanged);
  setHandler(updated, buffer.addWakeUp, handlerOptions.updated);
  setHandler(decide, buffer.awaitDecision, handlerOptions.decide);

  // A step runs only if the ledger says that it is due. It ends by recording the buffered signals,
  // so a rejection can stop a publish. The loop repeats for a retry, while a job runs, and while an
  // outcome is unknown.
  const run = await startReviewRun(buffer, input);
  while (!run.isFinished()) {
    await waitForDecisions(run);

    // A revision or changed facts open a new round, and each round is a separate workflow run.
    if (run.hasNewRound() || run.shouldTruncateHistory()) return continueAsNew(run.handOver());

    await publishApprovedAction(run);
    await pollAcceptedJob(run);
    await reconcileUnknownOutcome(run);
    await replyToProposer(run);
  }
  return run.finish();
}
