import { getAttemptSchedule } from "../../domain/execution/schedule.ts";
import type { ReviewChange } from "../../domain/review/change.ts";
import type { Command } from "../../domain/review/commands/command.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";

/** Whether the review's workflow receives the command's next step as its activity's result. */
export function isFromWorkflow(command: Command): boolean {
  return !("sender" in command) && command.type !== "requeue" && command.type !== "restored";
}

/**
 * Whether the review still has no workflow after `change`. Nobody waits on a call that was opened and
 * claimed at once, so it gets one only if its outcome becomes unknown or it is reopened.
 */
export function remainsWithoutWorkflow(command: Command, change: ReviewSnapshot): boolean {
  if (command.type === "claim" && command.defersWorkflow) return true;
  const { attempt } = change.state;
  const needsWorkflow = !attempt || attempt.status === "unknown" || isFromWorkflow(command);
  return Boolean(change.schedule.hasNoWorkflow) && !needsWorkflow;
}

/** Whether the workflow must be signaled to learn of `change`. */
export function isUnknownToWorkflow(
  command: Command,
  before: ReviewSnapshot | undefined,
  { events, schedule: { ticket } }: ReviewChange,
): boolean {
  // The workflow no longer awaits the activity of a send whose lease has expired.
  if (command.type === "finish-send") {
    const lease =
      before?.state.attempt && getAttemptSchedule(before.schedule, before.state.attempt).lease;
    return lease?.sendId !== command.observation.sendId;
  }
  if (isFromWorkflow(command)) return false;
  if (command.type === "reconcile-now" || (command.type === "requeue" && command.skipsBackoff))
    return true;
  // Moving from one queue to the next does not concern the workflow.
  const previous = before?.schedule.ticket;
  if ((previous?.waitsOn && !ticket?.waitsOn) || previous?.until !== ticket?.until) return true;
  return events.some(({ type }) => type !== "commented" && type !== "relabeled");
}
