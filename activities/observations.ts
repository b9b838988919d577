import { setTimeout as sleep } from "node:timers/promises";
import type { WorkflowCommand } from "../domain/review/commands/command.ts";
import { isDatabaseOutage } from "../ledger/index.ts";
import type { Progress } from "../workflows/messages.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";

const maxRetryDelayMs = 2000;

/**
 * Commits a destination's response, which exists only in this process's memory. It retries for the
 * whole of a database outage, even past the activity's timeout: the ledger accepts a late result.
 */
export async function recordObservations(
  services: Services,
  id: string,
  command: Extract<
    WorkflowCommand,
    { type: "finish-send" | "finish-poll" | "finish-reconciliation" }
  >,
): Promise<Progress> {
  for (let attempt = 0; ; attempt += 1) {
    try {
      return (await runWorkflowCommand(services, id, command)).progress;
    } catch (error) {
      if (!isDatabaseOutage(error)) throw error;
      if (attempt === 0) {
        services.log.warn(
          { review: id, operationId: command.operationId, err: error },
          "The result cannot be recorded yet; this worker keeps it and retries",
        );
      }
      await sleep(Math.min(100 * 2 ** attempt, maxRetryDelayMs));
    }
  }
}
