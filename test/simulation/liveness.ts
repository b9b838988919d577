import assert from "node:assert/strict";
import {
  listOverdueReviews,
  listPendingFanOuts,
  processFanOutPage,
  readReview,
} from "../../ledger/index.ts";
import { pullDueContexts, togglePause } from "./environment.ts";
import { assertMatchesModel } from "./invariants.ts";
import { maySend } from "./model/execution.ts";
import { mayBeQueued } from "./model/queue.ts";
import { isJsonEqual, isOpen, isPulled, isUnsettled, minuteMs } from "./model/types.ts";
import { deliverHeldRequest, stepActivity } from "./network.ts";
import { appendTrace, type Simulation } from "./simulation.ts";
import { advanceWorkflow, reopenIfStale, startActivity } from "./workers.ts";

/** Returns the work that the model expects from the workflow of review `id` now, if any. */
function findPendingWork({ model }: Simulation, id: string) {
  const [stored, review] = [model.reviews.get(id)!, model.projectReview(id)];
  if (isOpen(review) && model.getStaleness(review) === "stale") return "open a new round";
  if (!review.run && maySend(model, review)) return "publish";
  if (stored.status !== review.status) return `record that it is ${review.status}`;
  if (!isJsonEqual(stored.round.escalatedStages, review.round.escalatedStages)) return "escalate";
  if (stored.run?.leaseEndsAt && !review.run?.leaseEndsAt) return "record a lease expiry";
  return undefined;
}

/** A fan-out leaves a stale review that needs a source read to its workflow, though a queue may change it. */
async function awaitsOwnPull({ model, ledger, admin }: Simulation, id: string) {
  const review = model.projectReview(id);
  const { dependencies, terms, number } = review.round;
  const keys = [
    ...dependencies.map(({ key }) => key),
    ...(terms.preconditions ?? []).map(({ context }) => context),
  ];
  const isStale = isOpen(review) && model.getStaleness(review) === "stale";
  return (
    isStale && keys.some(isPulled) && (await readReview(ledger, admin, id, true)).round === number
  );
}

/** Pulls sources and processes fan-outs, but drops every signal, so the sweep must recover. */
async function processFanOuts(simulation: Simulation) {
  const { ledger, model } = simulation;
  await pullDueContexts(simulation);
  for (const subject of await listPendingFanOuts(ledger)) {
    const [changedIds, dependentIds] = [new Set<string>(), new Set<string>()];
    const recordChange = (id: string) => void changedIds.add(id);
    ledger.committed.on("review", recordChange);
    const dropSignals = async (ids: string[]) => ids.forEach(dependentIds.add, dependentIds);
    while (await processFanOutPage(ledger, subject, dropSignals));
    ledger.committed.off("review", recordChange);
    const advancedIds: string[] = [];
    for (const id of changedIds.intersection(dependentIds))
      if (!(await awaitsOwnPull(simulation, id))) advancedIds.push(id);
    for (const id of advancedIds)
      model.commitChange(id, (review) => reopenIfStale(simulation, review));
    for (const id of advancedIds) await assertMatchesModel(simulation, id);
  }
}

export async function assertSweepSchedule(simulation: Simulation) {
  const { ledger, model } = simulation;
  await processFanOuts(simulation);
  appendTrace(simulation, "processes fan-outs and drops their signals");
  const dueReviews = await listOverdueReviews(
    { ...ledger, now: () => model.now + 2 * minuteMs },
    1000,
  );
  for (const id of model.reviews.keys()) {
    const pendingWork = findPendingWork(simulation, id);
    if (!pendingWork) continue;
    if (pendingWork === "publish" && mayBeQueued(model, model.reviews.get(id)!)) continue;
    const isDue = dueReviews.some((review) => review.id === id);
    assert(isDue, `Stuck: ${id} has to ${pendingWork}, and is not due for the sweep`);
    simulation.recordCoverage("due for the sweep");
  }
}

async function runWorkflow(simulation: Simulation, id: string) {
  for (let stepCount = 0; stepCount < 20; stepCount += 1) {
    const next = await advanceWorkflow(simulation, id);
    if (next === "wait" || next === "done") return;
    if (next !== "publish" && next !== "poll" && next !== "reconcile") continue;
    const activity = await startActivity(simulation, next, id);
    while (activity?.call) await stepActivity(simulation, activity, true);
  }
  assert.fail(`Stuck: the workflow of ${id} is still active after 20 steps`);
}

/**
 * Stops injecting faults and runs until no review changes. Only the sweep wakes workflows, and the
 * simulated time is shorter than its daily check interval.
 */
export async function runUntilQuiescent(simulation: Simulation) {
  const { ledger, model, destination, activities } = simulation;
  appendTrace(simulation, "fault injection stops");
  simulation.source.isDown = false;
  if (model.pausedOperation) await togglePause(simulation);
  while (activities[0]) await stepActivity(simulation, activities[0], true);
  while (destination.heldRequests[0]) deliverHeldRequest(simulation, destination.heldRequests[0]);

  for (let iteration = 0, idleIterations = 0; idleIterations < 3; iteration += 1) {
    assert(iteration < 200, "Stuck: the reviews are not quiescent after 200 sweep iterations");
    simulation.step += 1;
    const hasJob = [...model.reviews.values()].some(
      ({ run }) => run?.acceptedAt && isUnsettled(run),
    );
    model.now += (iteration < 3 ? 62 : hasJob ? 16 : 2) * minuteMs;
    await processFanOuts(simulation);
    const before = JSON.stringify([...model.reviews.values()]);
    for (const { id } of await listOverdueReviews(ledger, 1000)) await runWorkflow(simulation, id);
    idleIterations =
      iteration >= 3 && !hasJob && before === JSON.stringify([...model.reviews.values()])
        ? idleIterations + 1
        : 0;
  }

  for (const id of model.reviews.keys()) {
    await assertMatchesModel(simulation, id);
    const pendingWork = findPendingWork(simulation, id);
    assert(!pendingWork, `Stuck: ${id} still has to ${pendingWork}`);
    const review = model.projectReview(id);
    const { run } = review;
    if (run?.status === "running")
      assert(
        model.listWaitReasons(review).length > 0,
        `Stuck: ${id} is running with no wait reason`,
      );
    if (run?.status !== "unknown") continue;
    const capability = destination.effects.has(run.operationId) ? "lookup" : "fencing";
    assert(
      !run.destination.includes(capability),
      `Stuck: ${id} is unknown, although its destination supports ${capability}`,
    );
  }
}
