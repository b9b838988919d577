import { setTimeout as sleep } from "node:timers/promises";
import type { ReviewSnapshot } from "../domain/review/snapshot.ts";
import { isOpen } from "../domain/review/state.ts";
import { executeCommand, hasUnrecordedSignal, processFanOutPage } from "../ledger/index.ts";
import { signalReview } from "../workflows/dispatch.ts";
import { signalNames } from "../workflows/messages.ts";
import type { Services } from "./services.ts";

/** Far below the activity's timeout. */
const sliceDurationMs = 2000;
/** Bounds the delay that a failing workflow causes to the next page of signals. */
const backpressureTimeoutMs = 3000;
const backpressurePollIntervalMs = 15;

/**
 * Opens the new rounds of the reviews that depend on `subject`, and then signals their workflows.
 * Returns after a time slice, with whether work remains.
 */
export async function signalDependentReviews(
  services: Services,
  subject: string,
): Promise<boolean> {
  const deadline = performance.now() + sliceDurationMs;
  let signaledIds: string[] = [];
  const sendSignals = async (ids: string[], snapshots: ReviewSnapshot[]): Promise<void> => {
    await waitForWorkflows(services, signaledIds);
    await Promise.all(
      snapshots.map((snapshot) => signalContextChange(services, subject, snapshot)),
    );
    signaledIds = ids;
  };
  while (await processFanOutPage(services.ledger, subject, sendSignals)) {
    if (performance.now() < deadline) continue;
    await waitForWorkflows(services, signaledIds);
    return true;
  }
  return false;
}

async function signalContextChange(
  { ledger, temporal }: Services,
  subject: string,
  { state, schedule }: ReviewSnapshot,
): Promise<void> {
  // A pause, a hold or a grant can suspend a claimable review with no command on it. If the
  // `replyTo` workflow read it meanwhile, that workflow waits for another signal.
  if (isOpen(state) && schedule.signaledResultKey)
    await executeCommand(ledger, state.id, { type: "replied" });
  await signalReview(temporal, state.id, signalNames.contextChanged, { subject });
}

/** Temporal accepts signals faster than workers process them, and other reviews share the task queue. */
async function waitForWorkflows({ ledger }: Services, reviewIds: string[]): Promise<void> {
  if (reviewIds.length === 0) return;
  const deadline = performance.now() + backpressureTimeoutMs;
  while (performance.now() < deadline && (await hasUnrecordedSignal(ledger, reviewIds)))
    await sleep(backpressurePollIntervalMs);
}
