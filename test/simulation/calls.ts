import assert from "node:assert/strict";
import { Call } from "../../domain/api/call.ts";
import { Problem } from "../../domain/problem.ts";
import {
  advanceCall,
  buildCallReply,
  getPrincipal,
  listOverdueReviews,
  readReview,
} from "../../ledger/index.ts";
import { addContextReasons, pickContexts, pickTarget } from "./clients.ts";
import { getSenderFields } from "./commands.ts";
import { assertMatchesModel, assertValidStart } from "./invariants.ts";
import { findRepeatCause, getCallStatus, listLaterRuns } from "./model/calls.ts";
import { startSend } from "./model/execution.ts";
import { getProposeExpectation } from "./model/expectations.ts";
import { mayBeQueued } from "./model/queue.ts";
import { extractAction, isJsonEqual, type Review, type SimulatedCall } from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";

export const listCallerOperations = ({ model }: Simulation) =>
  Object.keys(model.configuration.operations).filter(
    (name) => model.configuration.operations[name]?.destination === "caller",
  );

function pickCall(simulation: Simulation): SimulatedCall {
  const { random, calls } = simulation;
  const isIncomplete = ({ reviewId }: SimulatedCall) =>
    simulation.model.reviews.get(reviewId!)?.run?.status === "incomplete";
  const incompleteCall = calls.find(isIncomplete);
  if (incompleteCall && random.nextBoolean(0.5)) return incompleteCall;
  if (calls.length > 0 && random.nextBoolean(0.75)) return random.pickOne(calls.slice(-6));
  const actor = {
    person: random.pickOne(["bot", "bot", "pat"]),
    via: random.pickOptional(0.15, "relay"),
  };
  const draft = {
    operation: random.pickOne(listCallerOperations(simulation)),
    target: pickTarget(simulation),
    payload: { text: random.pickOne(["first", "second"]), amount: random.pickOne([500, 500, 501]) },
    contexts: pickContexts(simulation),
  };
  const isSameCall = (other: SimulatedCall) =>
    isJsonEqual([other.actor, extractAction(other.draft)], [actor, extractAction(draft)]);
  return calls.find(isSameCall) ?? { actor, draft };
}

/** Does what `POST /v1/calls` does without `wait`. */
async function sendCall(
  { ledger, step }: Simulation,
  { actor, draft }: SimulatedCall,
  again: boolean,
) {
  const { sender, onBehalfOf } = getSenderFields(actor);
  const body = {
    ...draft,
    contexts: addContextReasons(draft),
    onBehalfOf,
    again,
    attemptId: `r${step}`,
  };
  const call = Call.parse(JSON.parse(JSON.stringify(body)));
  const viewer = await getPrincipal(ledger, sender);
  try {
    const progress = await advanceCall(ledger, viewer, call);
    const reply = await buildCallReply(ledger, viewer, call, progress, "");
    return { reply, startsWorkflow: progress.signals.length > 0 };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { code: error.code };
  }
}

/** The sweep must start the workflow when the lease ends, and no earlier. */
async function assertWorkflowDeferred({ ledger }: Simulation, id: string, leaseEndsAt: number) {
  const isDue = async (time: number) =>
    (await listOverdueReviews({ ...ledger, now: () => time }, 1000)).some(
      (review) => review.id === id,
    );
  assert(!(await isDue(leaseEndsAt - 1)), `Workflow: ${id} is due for the sweep within its lease`);
  assert(await isDue(leaseEndsAt), `Stuck: ${id} is not due for the sweep when its lease ends`);
}

export async function makeCall(simulation: Simulation) {
  const { random, model, ledger, recordCoverage } = simulation;
  const call = pickCall(simulation);
  const { actor, draft, reviewId: latestId } = call;
  const { sender } = getSenderFields(actor);
  const again = random.nextBoolean(0.1);
  const latest = latestId ? await readReview(ledger, simulation.admin, latestId, true) : undefined;
  // A failure before a send is final only once it is committed.
  if (latest?.execution.status === "running" && !latest.execution.claimant) return;
  // An erased run counts only through the previous run on its target, which may be erased or fail.
  const laterRuns = latestId ? listLaterRuns(model, model.projectReview(latestId), draft) : [];
  if (laterRuns.length > 0 && laterRuns.every(({ erased }) => erased)) return;
  const { reply, startsWorkflow, code } = await sendCall(simulation, call, again);
  const id = reply?.review.id ?? latestId ?? "";
  appendTrace(simulation, id, sender, "calls", { ...draft, again }, "->", code ?? reply?.status);

  const cause = latest
    ? findRepeatCause(
        model,
        model.projectReview(latest.id),
        draft,
        again,
        Date.parse(latest.updatedAt),
      )
    : "no earlier call";
  const origin = { id: id === latestId ? "unopened" : id, proposer: actor.person, via: actor.via };
  const newReview = { ...origin, rounds: [], previousRuns: [] } as unknown as Review;
  const refusals: string[] = cause ? getProposeExpectation(model, newReview, draft).refusals : [];
  if (model.revoked.has(sender)) refusals.push("forbidden");
  assert(
    code ? refusals.includes(code) : refusals.length === 0,
    `Model: the call of ${id} was ${code ?? "accepted"}; expected refusals: [${refusals}]`,
  );
  if (!reply) return;

  const needsReviewers = cause === "an hour" || cause === "an incomplete run";
  const opensReview = Boolean(
    cause && (!needsReviewers || model.routeNextRound(newReview, draft)!.policy.stages.length),
  );
  assert.equal(
    id !== latestId,
    opensReview,
    `Model: the call of ${id}, after ${latestId}, has the repeat cause ${cause}`,
  );
  if (opensReview) {
    model.openRound(newReview, draft, 1, actor.person);
    model.reviews.set(id, newReview);
    model.commitChange(id);
    simulation.digests.set(id, []);
    if (!latestId) simulation.calls.push(call);
    call.reviewId = id;
    recordCoverage(`call opened after ${cause}`);
    assert.equal(
      startsWorkflow,
      reply.status !== "claimed",
      `Workflow: ${id} is ${reply.status} as it opens`,
    );
  }

  const review = model.projectReview(id);
  const expectedStatus = getCallStatus(model, review, draft);
  const isQueued = reply.status === "pending" && !review.run && mayBeQueued(model, review);
  const isEarlierRun = review.run && review.run.round !== review.round.number && !review.erased;
  const ranOtherAction = isEarlierRun && !isJsonEqual(review.run!.action, extractAction(draft));
  assert(
    reply.status === (ranOtherAction ? "refused" : expectedStatus) ||
      (isQueued && ["claimed", "refused"].includes(expectedStatus)),
    `Model: the call of ${id} is ${reply.status}; expected ${expectedStatus}`,
  );
  recordCoverage(`call ${reply.status}`);
  if (reply.status !== "claimed") return assertMatchesModel(simulation, id);

  const operationId = reply.operationId!;
  model.commitChange(id, (current) => startSend(model, current, operationId, sender));
  await assertMatchesModel(simulation, id);
  const claimed = model.reviews.get(id)!;
  assertValidStart(simulation, claimed, operationId);
  const action = reply.action as never;
  simulation.claimants.push({
    review: id,
    run: claimed.run!,
    operationId,
    action,
    expiresAt: Infinity,
  });
  if (opensReview) await assertWorkflowDeferred(simulation, id, Date.parse(reply.leaseEndsAt!));
  recordCoverage(opensReview ? "call claimed as it opened" : "call claimed later");
  if (random.nextBoolean(0.7)) return;
  const retry = await sendCall(simulation, call, again);
  assert.equal(
    JSON.stringify(retry.reply),
    JSON.stringify({ ...retry.reply, ...reply }),
    `Repeat: the retried call of ${id} got another reply`,
  );
  recordCoverage("call retried");
}
