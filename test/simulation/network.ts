import assert from "node:assert/strict";
import type { Activity } from "./activity.ts";
import type { Delivery } from "./destination.ts";
import { parseTarget } from "./model/target-pattern.ts";
import { type Action, destinationLimits, minuteMs, parseDurationMs } from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";
import { resumeActivity } from "./workers.ts";

export const sendFaults = {
  none: 4,
  unreachable: 3,
  throttled: 2,
  refused: 2,
  lost: 2,
  held: 5,
  "reply lost": 5,
  "applied and refused": 1,
};

/**
 * Advances an activity by half a call: the request reaches the destination, or its response
 * returns.
 */
export async function stepActivity(
  simulation: Simulation,
  activity: Activity,
  isFaultFree = false,
) {
  const { random, destination, model } = simulation;
  const call = activity.call!;
  if (call.result) return resumeActivity(simulation, activity, call.result);

  const shouldFail = !isFaultFree && !activity.wasFalselyRefused && random.nextBoolean(0.12);
  const operationId = call.operation?.operationId as string;
  if (call.name === "open")
    return resumeActivity(simulation, activity, shouldFail ? "thrown" : "ready");
  if (call.name === "send") {
    call.result = deliverRequest(
      simulation,
      activity,
      isFaultFree ? "none" : random.pickWeighted(getFaultWeights(activity)),
    );
  } else if (call.name === "lookup" || call.name === "poll") {
    const result = destination.getResult(operationId, model.now);
    const reportedResult = call.name === "lookup" && result === "running" ? "unknown" : result;
    call.result = shouldFail ? random.pickOne(["unknown", "thrown"]) : reportedResult;
  } else {
    if (!shouldFail || random.nextBoolean(0.5)) destination.fencedOperationIds.add(operationId);
    call.result = shouldFail ? "unknown" : "fenced";
  }
  appendTrace(simulation, activity.review, call.name, "will return", call.result);

  // The narrowest race: the held request arrives between a lookup and the fence.
  const heldRequest = destination.heldRequests.find(
    (delivery) => delivery.operationId === operationId,
  );
  if (heldRequest && call.result === "absent" && random.nextBoolean(0.3))
    deliverHeldRequest(simulation, heldRequest);
}

/** Favors, for a first send, the fault that exercises the destination's deduplication or fence. */
function getFaultWeights({ run: { destination }, sendNumber }: Activity) {
  if (sendNumber !== 1) return sendFaults;
  if (destination === "deduplicating") return { ...sendFaults, "reply lost": 25 };
  return destination === "lookup-fencing" ? { ...sendFaults, held: 15 } : sendFaults;
}

function deliverRequest(
  simulation: Simulation,
  activity: Activity,
  fault: keyof typeof sendFaults,
) {
  const { destination, model, random } = simulation;
  const { review, run, startedAt } = activity;
  const { operationId, action, targetParts } = activity.call!.operation!;
  assert.deepEqual(
    { ...targetParts },
    parseTarget(run.targetPattern, action.target),
    `Model: the send of ${review} has unexpected targetParts`,
  );
  // Deduplication assumes that no request is still in flight after `expiresAt`.
  const expiresAt = run.destination.includes("deduplicating")
    ? Math.max(
        startedAt + parseDurationMs(destinationLimits.timeout),
        run.claimedAt + parseDurationMs(destinationLimits.deduplicatesFor),
      )
    : Infinity;
  const hasJobs = run.destination.includes("job");
  const delivery = {
    ...{ review, run, operationId, action: action as Action, expiresAt },
    isIncomplete: random.nextBoolean(hasJobs ? 0.4 : 0.2),
    jobDurationMs: hasJobs ? random.pickOne([0, 2, 17, 17, 90]) * minuteMs : undefined,
  };
  appendTrace(simulation, review, "injected send fault:", fault);
  simulation.recordCoverage(`send fault ${fault}`);

  activity.isThrottled = fault === "throttled";
  if (fault === "unreachable" || fault === "throttled") return "unsent";
  if (fault === "refused") return "refused";
  if (fault === "held") destination.heldRequests.push(delivery);
  if (fault === "held" || fault === "lost") return random.pickOne(["unknown", "thrown"]);
  const deliveryResult = destination.receiveRequest(delivery, model.now);
  simulation.recordCoverage(`request ${deliveryResult}`);
  if (deliveryResult === "lost" || fault === "reply lost") return "unknown";
  if (deliveryResult === "fenced") return "refused";
  if (hasJobs) return "accepted";
  activity.wasFalselyRefused =
    fault === "applied and refused" && run.destination.includes("lookup");
  return activity.wasFalselyRefused ? "refused" : destination.getResult(operationId, model.now);
}

export function deliverHeldRequest(simulation: Simulation, delivery: Delivery) {
  const { destination, model } = simulation;
  destination.heldRequests.splice(destination.heldRequests.indexOf(delivery), 1);
  appendTrace(simulation, delivery.review, "a held request arrives");
  simulation.recordCoverage(`held request ${destination.receiveRequest(delivery, model.now)}`);
}
