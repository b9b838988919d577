import { randomUUID } from "node:crypto";
import type { Destination } from "../connectors/destination.ts";
import { describeError, getTimeoutMs, observeCall } from "../connectors/destination-pool.ts";
import type { Observation, SendPlan } from "../domain/review/commands/command.ts";
import { signalReview } from "../workflows/dispatch.ts";
import { type Progress, signalNames } from "../workflows/messages.ts";
import { recordObservations } from "./observations.ts";
import { runWorkflowCommand } from "./progress.ts";
import { lookUpOutcome } from "./reconcile.ts";
import { acquireSendPermit } from "./send-permits.ts";
import type { Services } from "./services.ts";

/** A send that takes longer signals its workflow, so that Temporal UI shows it as running. */
const slowSendThresholdMs = 1000;

/**
 * Sends the approved action under its deterministic operation ID. The send is first committed as
 * started, with a random `sendId`; any other execution of this activity finds that, and sends nothing.
 */
export async function publishAction(services: Services, id: string): Promise<Progress> {
  using _permit = await acquireSendPermit(services, id);
  await services.checkForRestore?.();
  const sendId = randomUUID();
  const { sendPlan, progress } = await runWorkflowCommand(services, id, {
    type: "start-send",
    sendId,
  });
  if (!sendPlan) return progress;

  const { operationId } = sendPlan.operation;
  const signalSlowSend = (): unknown =>
    signalReview(services.temporal, id, signalNames.updated, { cause: "sending" }).catch(() => {});
  const slowSendTimer = setTimeout(signalSlowSend, slowSendThresholdMs);
  const observation = {
    ...(await sendOperation(services, sendPlan).finally(() => clearTimeout(slowSendTimer))),
    sendId,
  };
  services.log.info({ review: id, operationId, result: observation.result }, "Send finished");

  const updatedProgress = await recordObservations(services, id, {
    type: "finish-send",
    operationId,
    observation,
  });

  // If an operator settled it while this process stalled, no reconciliation follows: look it up once.
  const isAbandoned =
    updatedProgress.operationId !== operationId || updatedProgress.execution === "failed";
  return observation.result === "unknown" && isAbandoned
    ? lookUpOutcome(services, id, sendPlan)
    : updatedProgress;
}

async function sendOperation(
  { destinations, ledger }: Services,
  sendPlan: SendPlan,
): Promise<Observation> {
  const { operation, endsAt } = sendPlan;
  let destination: Destination;
  try {
    destination = await destinations.open(sendPlan.destination);
  } catch (error) {
    return { source: "send", result: "unsent", evidence: describeError(error) };
  }
  // The checks that allowed this send are valid only until `endsAt`, even if this process stalled.
  const remainingMs = endsAt - ledger.now();
  if (remainingMs <= 0)
    return {
      source: "send",
      result: "unsent",
      evidence: describeError("The worker stalled before sending"),
    };

  const sendResult = await observeCall(remainingMs, (signal) =>
    destination.send(operation, signal),
  );
  const lookup = destination.lookup?.bind(destination);
  if (sendResult.result === "refused" && lookup) {
    const lookupResult = await observeCall(getTimeoutMs(sendPlan.destination), (signal) =>
      lookup(operation, signal),
    );
    if (lookupResult.result === "applied" || lookupResult.result === "incomplete")
      return { source: "lookup", ...lookupResult };
  }
  return { source: "send", ...sendResult };
}
