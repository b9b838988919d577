import type { Destination } from "../connectors/destination.ts";
import { describeError, getTimeoutMs, observeCall } from "../connectors/destination-pool.ts";
import type { Observation, SendPlan } from "../domain/review/commands/command.ts";
import type { Progress } from "../workflows/messages.ts";
import { recordObservations } from "./observations.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";

/** Queries the destination for an operation whose outcome is unknown. It never sends. */
export async function reconcileOutcome(services: Services, id: string): Promise<Progress> {
  const { sendPlan, progress } = await runWorkflowCommand(services, id, {
    type: "start-reconciliation",
  });
  return sendPlan ? lookUpOutcome(services, id, sendPlan) : progress;
}

export async function lookUpOutcome(
  services: Services,
  id: string,
  sendPlan: SendPlan,
): Promise<Progress> {
  const { operationId } = sendPlan.operation;
  const observations = await services.destinations.open(sendPlan.destination).then(
    (destination) => queryDestination(destination, sendPlan),
    (error): Observation[] => [
      { source: "lookup", result: "unknown", evidence: describeError(error) },
    ],
  );
  services.log.info(
    { review: id, operationId, results: observations.map(({ result }) => result) },
    "Reconciliation finished",
  );
  return recordObservations(services, id, {
    type: "finish-reconciliation",
    operationId,
    observations,
  });
}

async function queryDestination(
  destination: Destination,
  sendPlan: SendPlan,
): Promise<Observation[]> {
  const lookup = destination.lookup?.bind(destination);
  const fence = destination.fence?.bind(destination);
  if (!lookup) return [];
  const timeoutMs = getTimeoutMs(sendPlan.destination);
  const runLookup = async (): Promise<Observation> => ({
    source: "lookup",
    ...(await observeCall(timeoutMs, (signal) => lookup(sendPlan.operation, signal))),
  });

  // `absent` proves nothing yet: the request may still be in flight.
  const beforeFence = await runLookup();
  if (beforeFence.result !== "absent" || !fence || !sendPlan.mayFence) return [beforeFence];

  const fenceResult = await observeCall(timeoutMs, (signal) => fence(sendPlan.operation, signal));
  if (fenceResult.result !== "fenced") return [beforeFence, { source: "fence", ...fenceResult }];

  // It may have been applied between the lookup and the fence. Only `absent` after the fence is final.
  const afterFence = await runLookup();
  if (afterFence.result !== "absent") return [afterFence];
  const evidence = { fence: fenceResult.evidence ?? null, lookup: afterFence.evidence ?? null };
  return [{ source: "fence", result: "fenced", evidence }];
}
