import assert from "node:assert/strict";
import { pino } from "pino";
import { pollJob } from "../../activities/poll.ts";
import { runWorkflowCommand } from "../../activities/progress.ts";
import { publishAction } from "../../activities/publish.ts";
import { reconcileOutcome } from "../../activities/reconcile.ts";
import { sendResultSignal } from "../../activities/reply.ts";
import type { Services } from "../../activities/services.ts";
import type { Destination, Operation } from "../../connectors/destination.ts";
import type { Activity, Call } from "./activity.ts";
import { assertMatchesModel, assertValidStart } from "./invariants.ts";
import { applyObservation, maySend, startSend } from "./model/execution.ts";
import { listQueueViolations, mayBeQueued, retryAfterMs, updateBreaker } from "./model/queue.ts";
import {
  destinationLimits,
  isOpen,
  isUnsettled,
  parseDurationMs,
  type Review,
} from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";

const log = pino({ level: "silent" });
const temporal = {
  withDeadline: (_deadline, call) => call(),
  workflow: { getHandle: () => ({ signal: async () => {} }) },
};
const createServices = (ledger: unknown, destinations?: unknown) =>
  ({ ledger, destinations, temporal, log, environment: {} }) as unknown as Services;

export function reopenIfStale({ model, recordCoverage }: Simulation, review: Review) {
  if (!isOpen(review) || model.getStaleness(review) !== "stale") return;
  const { draft, revision, author, duplicateSucceeded, changedContextKeys } = review.round;
  const cause = duplicateSucceeded
    ? "duplicate action"
    : changedContextKeys.length > 0
      ? "facts"
      : "configuration";
  recordCoverage(`reopened by ${cause}`);
  model.openRound(review, draft, revision, author);
}

/** Runs the `advance` command, as a workflow does on every wake-up. Returns the next step. */
export async function advanceWorkflow(simulation: Simulation, id: string) {
  const services = createServices(simulation.ledger);
  let { progress } = await runWorkflowCommand(services, id, { type: "advance" });
  simulation.model.commitChange(id, (review) => reopenIfStale(simulation, review));
  appendTrace(
    simulation,
    id,
    "advance:",
    progress.status,
    progress.execution,
    "then",
    progress.next.step,
  );
  simulation.recordCoverage("advance");
  await assertMatchesModel(simulation, id);
  if (progress.next.step === "reply") {
    progress = await sendResultSignal(services, id);
    simulation.recordCoverage("reply");
  }
  return progress.next.step;
}

/** Starts an activity whether or not it is due, as a reset or a second run of the workflow would. */
export async function startActivity(simulation: Simulation, name: Activity["name"], id: string) {
  const { model, ledger } = simulation;
  let notifySuspended = () => {};
  const suspendAtCall = (call: Call["name"], operation?: Operation) =>
    new Promise<{ result: never }>((resolve, reject) => {
      if (activity.hasCrashed) return reject(new Error("Simulated worker crash"));
      const resolveCall = (result: string) =>
        result === "thrown"
          ? reject(new Error(`Simulated exception in destination call ${call}`))
          : resolve({
              result,
              job: operation?.operationId,
              ...(activity.isThrottled && { retryAfterMs }),
            } as never);
      activity.call = { name: call, operation, resolveCall };
      notifySuspended();
    });
  let destinationUrl: string | undefined;
  const openDestination = async (definition: Record<string, string>): Promise<Destination> => {
    destinationUrl = definition.url;
    await suspendAtCall("open");
    return {
      send: (operation) => suspendAtCall("send", operation),
      poll: (operation, job) => suspendAtCall("poll", { ...operation, operationId: job }),
      lookup: definition.lookup ? (operation) => suspendAtCall("lookup", operation) : undefined,
      fence: definition.fence ? (operation) => suspendAtCall("fence", operation) : undefined,
    };
  };
  const crashableLedger = {
    ...ledger,
    get db() {
      if (activity.hasCrashed) throw new Error("Simulated worker crash");
      return ledger.db;
    },
  };
  const activity = {
    name,
    review: id,
    startedAt: model.now,
    responses: [] as string[],
  } as Activity;
  const completion = { publish: publishAction, poll: pollJob, reconcile: reconcileOutcome }
    [name](createServices(crashableLedger, { open: openDestination }), id)
    .then(
      () => {},
      (error) => assert(activity.hasCrashed, error),
    );
  activity.waitUntilSuspended = () =>
    Promise.race([completion, new Promise<void>((resolve) => (notifySuspended = resolve))]);
  await activity.waitUntilSuspended();

  const hasStarted = activity.call !== undefined;
  appendTrace(simulation, id, name, hasStarted ? "starts" : "is not due");
  const before = model.projectReview(id);
  if (name === "publish" && hasStarted) {
    assert(
      maySend(model, before),
      `Unapproved send: ${id} (${[...model.listApprovalViolations(before), ...model.listWaitReasons(before), before.run?.status]})`,
    );
    const [violation] = listQueueViolations(model, before);
    assert(!violation, `${violation}: ${id} was sent`);
    if (model.breakers.has(before.round.destination)) simulation.recordCoverage("sent as a probe");
    const operationId = await readOperationId(simulation, id);
    model.commitChange(id, (review) => {
      activity.sendNumber = startSend(model, review, operationId);
      assertValidStart(simulation, review, operationId);
    });
  } else {
    const isSendExpected = name === "publish" && !before.run && maySend(model, before);
    const isAllowed = name === "publish" && maySend(model, before);
    for (const violation of isAllowed ? listQueueViolations(model, before) : [])
      simulation.recordCoverage(`prevented ${violation}`);
    assert(
      !isSendExpected || id.endsWith("-awaited") || mayBeQueued(model, before),
      `Model: ${id} should have been claimed`,
    );
    const hasJob = before.run?.acceptedAt && isUnsettled(before.run);
    assert(!hasStarted || (name === "poll") === Boolean(hasJob), `Model: ${id} must not ${name}`);
    model.commitChange(id);
  }
  await assertMatchesModel(simulation, id);
  if (!hasStarted) return undefined;
  activity.run = model.reviews.get(id)!.run!;
  assert(
    destinationUrl?.endsWith(`/${activity.run.destination}`),
    `Unapproved destination: ${destinationUrl}`,
  );
  simulation.recordCoverage(name);
  simulation.activities.push(activity);
  return activity;
}

async function readOperationId({ ledger }: Simulation, id: string): Promise<string> {
  const rows = await ledger.db
    .selectFrom("reviews")
    .select("snapshot")
    .where("id", "=", id)
    .execute();
  return JSON.parse(rows[0]!.snapshot).state.attempt.operationId;
}

/**
 * Resolves the pending call with `result`, and runs the activity until its next call or its end.
 */
export async function resumeActivity(simulation: Simulation, activity: Activity, result: string) {
  const { model } = simulation;
  const { review: id, responses, run } = activity;
  const call = activity.call!;
  activity.call = undefined;
  responses.push(`${call.name} ${result}`);
  const suspension = activity.waitUntilSuspended();
  call.resolveCall(result);
  await suspension;
  const isLate = model.now >= activity.startedAt + parseDurationMs(destinationLimits.timeout);
  const next = activity.call as Call | undefined;
  assert(
    !(next?.name === "send" && isLate),
    `Unapproved send: ${id} started a send after its timeout of ${destinationLimits.timeout}`,
  );
  if (next) return;

  simulation.activities.splice(simulation.activities.indexOf(activity), 1);
  if (activity.hasCrashed) return;
  const observation = deriveObservation(activity);
  appendTrace(simulation, id, activity.name, "records", observation ?? "nothing");
  if (run.leaseEndsAt && activity.sendNumber === run.sends && run === model.reviews.get(id)!.run)
    updateBreaker(model, run, observation!, Boolean(activity.isThrottled));
  model.commitChange(id, (review) => {
    if (observation && run.settled)
      simulation.recordCoverage(`${observation} observed after a settlement`);
    if (activity.name === "poll" && isUnsettled(run))
      simulation.recordCoverage(
        `job ${observation} ${run.status === "running" ? "in time" : "after its deadline"}`,
      );
    if (observation) applyObservation(model, review, run, observation, activity.sendNumber);
  });
  if (isLate && responses.join() === "open ready" && activity.sendNumber)
    simulation.recordCoverage("stalled before sending");
  await assertMatchesModel(simulation, id);
}

/** Returns the outcome that the responses prove. `absent` counts only after a fence. */
function deriveObservation({ name, responses }: Activity) {
  if (responses.some((response) => response.endsWith(" applied"))) return "applied";
  if (responses.some((response) => response.endsWith(" incomplete"))) return "incomplete";
  if (name === "poll") return "polled";
  if (name === "reconcile")
    return responses.join().endsWith("fence fenced,lookup absent") ? "fenced" : undefined;
  const sendResult =
    responses.find((response) => response.startsWith("send "))?.slice(5) ?? "unsent";
  return sendResult === "thrown" ? "unknown" : sendResult;
}

export async function crashActivity(simulation: Simulation, activity: Activity) {
  const { name, result } = activity.call!;
  appendTrace(simulation, activity.review, activity.name, "crashes at", name, result ?? "");
  simulation.recordCoverage(`crash ${result ? "after" : "before"} ${name}`);
  activity.hasCrashed = true;
  await resumeActivity(simulation, activity, "thrown");
}
