import { requestSweep } from "../ledger/index.ts";
import { signalReview } from "../workflows/dispatch.ts";
import { type Progress, signalNames } from "../workflows/messages.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";

/**
 * Runs the command of `record`, for a workflow that has accepted a progress hint. If `hint` is
 * forged or stale, the review is left due, so the sweep signals unless a true hint follows.
 */
export async function verifyProgress(services: Services, hint: Progress): Promise<void> {
  const { id } = hint;
  try {
    const { progress } = await runWorkflowCommand(services, id, { type: "advance" });
    if (serializeState(progress) !== serializeState(hint))
      return await requestSweep(services.ledger, id);
    if (serializeSettings(progress) === serializeSettings(hint)) return;
  } catch {
    // `record` retries, and reports the error.
  }
  await signalReview(services.temporal, id, signalNames.updated, { cause: "hint-unverified" });
}

/** Leaves out the settings, and the two values that depend on when the ledger was read. */
function serializeState({ link, unusableAttributes, asOf, ...state }: Progress): string {
  return JSON.stringify(state, (key, value) => (key === "ms" ? undefined : value));
}

/** The values in which a server may differ from this worker. */
function serializeSettings({ link, unusableAttributes }: Progress): string {
  return JSON.stringify([link, unusableAttributes]);
}
