import { z } from "zod";
import { JobError } from "../review/reason.ts";
import type { Attempt } from "../review/state.ts";
import { QueueTicket } from "./queue-ticket.ts";

const AttemptSchedule = z.object({
  /** The send in flight. With no result by `endsAt`, the outcome becomes `unknown`. */
  lease: z.object({ sendId: z.string(), endsAt: z.number() }).optional(),
  /** When to send, poll or reconcile next. Absent if only an operator can resolve the outcome. */
  nextAt: z.number().optional(),
  backoffCount: z.int().optional(),
  /** Whether a reconciliation has followed the last send. */
  isReconciled: z.boolean().optional(),
  /** When the latest lookup ended. */
  reconciledAt: z.number().optional(),
  /** The last result from each observation source, so that a repeated result records no event. */
  lastResults: z.record(z.string(), z.string()).optional(),
  /** The accepted job, until the outcome is settled. `error` is that of the latest poll. */
  job: z
    .object({
      reference: z.string(),
      error: JobError.optional(),
      recordedErrors: z.array(JobError).optional(),
    })
    .optional(),
  /** Polls or lookups continue, but are no longer expected to resolve the unknown outcome. */
  needsOperator: z.boolean().optional(),
  /** Identifies the corrected `lookup`, `fence` and `job` in use. */
  queriesKey: z.string().optional(),
});
export type AttemptSchedule = z.infer<typeof AttemptSchedule>;

/** Timing and delivery state of a review. No event records it, and verification never needs it. */
export const ExecutionSchedule = z.object({
  /** By operation ID. */
  attempts: z.record(z.string(), AttemptSchedule),
  /** Set once the wall clock has stepped back. See `applyReviewClock`. */
  clock: z.object({ offsetMs: z.number(), latestWallTime: z.number() }).optional(),
  /** Set from the claim of a call that was opened with it, until the review needs a workflow. */
  hasNoWorkflow: z.literal(true).optional(),
  /** A context that the next round requires, and that has no facts yet. */
  missingContextKey: z.string().optional(),
  /** Whether `findOperatorNeed` found the open round blocked at the last command. */
  isBlocked: z.boolean().optional(),
  /** The `getResultKey` that was last signaled to the `replyTo` workflow. */
  signaledResultKey: z.string().optional(),
  /** Set while signals to the `replyTo` workflow fail. */
  replyRetry: z.object({ nextAt: z.number(), failureCount: z.int() }).optional(),
  /** Set while the approved action is queued or being sent. The ledger updates it with each command. */
  ticket: QueueTicket.optional(),
  /** The approximate size of the exported record. The ledger updates it with each event. */
  recordBytes: z.int().optional(),
});
export type ExecutionSchedule = z.infer<typeof ExecutionSchedule>;

export function getAttemptSchedule(
  schedule: ExecutionSchedule,
  { operationId }: Attempt,
): Readonly<AttemptSchedule> {
  return schedule.attempts[operationId] ?? {};
}
