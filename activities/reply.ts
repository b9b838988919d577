import { WorkflowNotFoundError } from "@temporalio/client";
import { type Progress, signalNames } from "../workflows/messages.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";

/** Short, since the SDK retries until the deadline, and a reconciliation may fall due meanwhile. */
const rpcTimeoutMs = 3000;

/**
 * Signals the workflow named in `replyTo`. The payload is only `reviewId`, since anyone could forge it.
 * After a failure the ledger schedules the next attempt, so that other steps continue.
 */
export async function sendResultSignal(services: Services, id: string): Promise<Progress> {
  const { temporal, log } = services;
  const { reply, progress } = await runWorkflowCommand(services, id, { type: "advance" });
  if (!reply) return progress;
  try {
    await temporal.withDeadline(Date.now() + rpcTimeoutMs, () =>
      temporal.workflow.getHandle(reply.workflowId).signal(signalNames.result, { reviewId: id }),
    );
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) {
      const err = (error as Error).cause ?? error;
      log.warn({ review: id, err }, "Could not signal the workflow in replyTo; it is retried");
      return (await runWorkflowCommand(services, id, { type: "reply-failed" })).progress;
    }
  }
  return (await runWorkflowCommand(services, id, { type: "replied", result: reply.result }))
    .progress;
}
