import { getResultKey } from "../domain/execution/next-step.ts";
import type { SendPlan, WorkflowCommand } from "../domain/review/commands/command.ts";
import { executeCommand } from "../ledger/index.ts";
import type { Progress } from "../workflows/messages.ts";
import { buildProgress } from "../workflows/progress.ts";
import type { Services } from "./services.ts";

export interface WorkflowCommandResult {
  progress: Progress;
  sendPlan?: SendPlan;
  reply?: { workflowId: string; result: string };
}

/** Commits a workflow's command, and returns the review's resulting progress. */
export async function runWorkflowCommand(
  services: Services,
  id: string,
  command: WorkflowCommand,
): Promise<WorkflowCommandResult> {
  const committed = await executeCommand(services.ledger, id, command);
  const { replyTo } = committed.state;
  const resultKey = replyTo && getResultKey(committed, committed.inputs);
  return {
    progress: buildProgress(services, committed),
    sendPlan: committed.sendPlan,
    reply: resultKey ? { workflowId: replyTo, result: resultKey } : undefined,
  };
}
