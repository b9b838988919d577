import type { Destination } from "../connectors/destination.ts";
import { describeError, getTimeoutMs, observeCall } from "../connectors/destination-pool.ts";
import type { Observation, SendPlan } from "../domain/review/commands/command.ts";
import type { Progress } from "../workflows/messages.ts";
import { recordObservations } from "./observations.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";

/** Asks the destination whether the job that it accepted has ended. It never sends. */
export async function pollJob(services: Services, id: string): Promise<Progress> {
  const { sendPlan, progress } = await runWorkflowCommand(services, id, { type: "start-poll" });
  if (!sendPlan) return progress;
  const { operationId } = sendPlan.operation;
  const observation = await services.destinations.open(sendPlan.destination).then(
    (destination) => queryJob(destination, sendPlan),
    (error): Observation => ({ source: "job", result: "unknown", evidence: describeError(error) }),
  );
  const result = observation?.result ?? "running";
  services.log[observation ? "info" : "debug"](
    { review: id, operationId, result },
    "Poll finished",
  );
  return recordObservations(services, id, { type: "finish-poll", operationId, observation });
}

/** Returns undefined while the job runs. */
async function queryJob(
  destination: Destination,
  { destination: definition, operation, job = "", isOverdue }: SendPlan,
): Promise<Observation | undefined> {
  const timeoutMs = getTimeoutMs(definition);
  const { result, ...details } = await observeCall(timeoutMs, async (signal) => {
    if (!destination.poll) throw new Error("The destination has no poll function.");
    return destination.poll(operation, job, signal);
  });
  if (result === "running") return undefined;

  // A service may forget a job and still know the operation. A fence would prove nothing here:
  // the job may have had a partial effect.
  const lookup = destination.lookup?.bind(destination);
  if (result === "unknown" && isOverdue && lookup) {
    const found = await observeCall(timeoutMs, (signal) => lookup(operation, signal));
    if (found.result === "applied" || found.result === "incomplete")
      return { source: "lookup", ...found };
  }
  return { source: "job", result, ...details };
}
