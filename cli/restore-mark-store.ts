import type { Client } from "@temporalio/client";
import { RestoreMark } from "../ledger/index.ts";
import { taskQueue } from "../workflows/messages.ts";

// The mark is the note of a paused schedule. Unlike a workflow, a schedule outlives the namespace's
// retention, and is read and written without a worker.

const rpcTimeoutMs = 5000;

function getScheduleId(ledgerId: string): string {
  return `countersign-restore-mark/${ledgerId}`;
}

/** Compares names, so that this module does not load Temporal's SDK. */
function isScheduleMissing(error: unknown): boolean {
  return (error as Error).name === "ScheduleNotFoundError";
}

export async function readStoredMark(
  temporal: Client,
  ledgerId: string,
): Promise<RestoreMark | undefined> {
  const schedule = temporal.schedule.getHandle(getScheduleId(ledgerId));
  try {
    const { note = "" } = (
      await temporal.withDeadline(Date.now() + rpcTimeoutMs, () => schedule.describe())
    ).state;
    // Pausing or resuming the schedule by hand replaces its note.
    return note.startsWith("{") ? RestoreMark.parse(JSON.parse(note)) : undefined;
  } catch (error) {
    if (isScheduleMissing(error)) return undefined;
    throw error;
  }
}

export function writeStoredMark(
  temporal: Client,
  ledgerId: string,
  mark: RestoreMark,
): Promise<void> {
  const scheduleId = getScheduleId(ledgerId);
  const note = JSON.stringify(mark);
  return temporal.withDeadline(Date.now() + rpcTimeoutMs, async () => {
    try {
      await temporal.schedule.getHandle(scheduleId).pause(note);
    } catch (error) {
      if (!isScheduleMissing(error)) throw error;
      await temporal.schedule
        .create({
          scheduleId,
          spec: {},
          // A schedule needs an action. This one never runs, and would be harmless.
          action: { type: "startWorkflow", workflowType: "sweepWorkflow", taskQueue },
          state: { paused: true, note },
        })
        .catch((error: Error) => {
          if (error.name !== "ScheduleAlreadyRunning") throw error;
        });
    }
  });
}
