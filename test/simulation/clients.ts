import assert from "node:assert/strict";
import {
  executeAndAssert,
  getSenderFields,
  pickAnyPrincipal,
  pickRound,
  pickSender,
  type ReviewStep,
  tryCommand,
} from "./commands.ts";
import { pickReviewer } from "./decisions.ts";
import { assertMatchesModel, assertValidStart } from "./invariants.ts";
import * as expectations from "./model/expectations.ts";
import { type Draft, extractAction, minuteMs, type Review } from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";

export const pickTarget = ({ random, hasRules }: Simulation) =>
  hasRules
    ? random.pickWeighted({ "a@v1": 12, "a@v2": 6, "b@v1": 5, "a@1@2": 1, a: 0.5 })
    : random.pickOne(["a", "a", "a", "b"]);

export const pickContexts = ({ random }: Simulation) =>
  ["facts:a", "live:a"]
    .filter(() => random.nextBoolean(0.3))
    .map((key) => ({ key, fields: random.pickOptional(0.5, ["/time"]) }));

export const addContextReasons = ({ contexts }: Draft) =>
  contexts.map((dependency) => ({ ...dependency, reason: "It matters." }));

const formatFutureTime = ({ model }: Simulation, minutes: number) =>
  new Date(model.now + minutes * minuteMs).toISOString();

export async function proposeReview(simulation: Simulation) {
  const { random, model } = simulation;
  const draft: Draft = {
    operation: random.pickOne(["publish", "refund"]),
    target: pickTarget(simulation),
    payload: {
      text: random.nextBoolean(0.02) ? 7 : random.pickOne(["first", "second"]),
      amount: random.nextBoolean(0.1)
        ? random.pickOne(["10", "10", -500])
        : random.pickOne([500, 500, 501]),
    },
    notBefore: random.pickOptional(0.1, formatFutureTime(simulation, 10)),
    notAfter: random.pickOptional(0.15, formatFutureTime(simulation, 45)),
    contexts: pickContexts(simulation),
  };
  const actor = {
    person: pickSender(simulation, random.pickOne(["bot", "bot", "pat"])),
    via: random.pickOptional(0.15, "relay"),
  };
  const [first, ...others] = addContextReasons(draft);
  const pinnedRevision =
    first &&
    random.pickOptional(0.3, model.getContext(first.key).revision + random.pickOne([0, 0, 1]) || 1);
  const replyTo = random.pickOptional(0.1, { workflowId: "agent" });
  const id = `E${simulation.step}${replyTo ? "-awaited" : ""}`;
  const { sender, onBehalfOf } = getSenderFields(actor);
  const contexts = first && [{ ...first, revision: pinnedRevision }, ...others];
  const body = { id, ...draft, contexts, replyTo, onBehalfOf };
  const request = { type: "propose", sender, body } as const;
  const origin = { id, proposer: actor.person, via: actor.via };
  const review = { ...origin, rounds: [], previousRuns: [] } as unknown as Review;
  if (
    !(await executeAndAssert(simulation, id, request, () =>
      expectations.getProposeExpectation(model, review, draft, pinnedRevision),
    ))
  )
    return;

  model.openRound(review, draft, 1, actor.person);
  model.reviews.set(id, review);
  model.commitChange(id);
  simulation.digests.set(id, []);
  await assertMatchesModel(simulation, id);
}

export const reviseReview: ReviewStep = (simulation, review) => {
  const { random, model } = simulation;
  const previousDraft = review.round.draft;
  const editPayload = (field: string, value: string | number) => ({
    payload: { ...previousDraft.payload, [field]: value },
  });
  const edit = random.pickOne([
    editPayload("text", random.pickOne(["first", "second", "third"])),
    editPayload("text", random.pickOne(["first", "second", "third"])),
    editPayload("amount", random.pickOne([500, 501, 900])),
    editPayload("note", random.pickOne(["judged", "by all"])),
    { target: pickTarget(simulation) },
    { operation: random.pickOne(["publish", "refund"]) },
    { contexts: pickContexts(simulation) },
    { notAfter: formatFutureTime(simulation, 45) },
  ]);
  const draft = { ...previousDraft, ...edit };
  const person = random.nextBoolean(0.6)
    ? review.proposer
    : pickReviewer(simulation, review).person;
  const actor = { person, via: random.pickOptional(0.1, "relay") };
  const { sender, onBehalfOf } = getSenderFields(actor);
  const { number, digest } = pickRound(simulation, review);
  const contexts = "contexts" in edit ? addContextReasons(draft) : undefined;
  const body = { digest, ...edit, contexts, onBehalfOf };
  return executeAndAssert(simulation, review.id, { type: "revise", sender, body }, (current) =>
    expectations.getReviseExpectation(model, current, actor, number, draft),
  );
};

export const relabelReview: ReviewStep = (simulation, { id, proposer }) => {
  const sender = simulation.random.nextBoolean(0.6) ? proposer : pickAnyPrincipal(simulation);
  const body = {
    digest: simulation.digests.get(id)!.at(-1),
    labels: { step: String(simulation.step) },
  };
  return executeAndAssert(simulation, id, { type: "revise", sender, body }, (current) =>
    expectations.getRelabelExpectation(simulation.model, current, sender),
  );
};

export const claimApproval: ReviewStep = async (simulation, { id, proposer, via, round }) => {
  const { random, model } = simulation;
  const sender = pickSender(simulation, via ?? proposer);
  const change = random.pickOne([{ operation: "delete" }, { target: "c" }, { payload: {} }]);
  const action = { ...extractAction(round.draft), ...random.pickOptional(0.1, change) };
  const committed = await executeAndAssert(
    simulation,
    id,
    { type: "claim", sender, body: action },
    (current) => expectations.getClaimExpectation(model, current, sender, action),
  );
  if (!committed) return;
  const review = model.reviews.get(id)!;
  const { operationId } = committed.lease!;
  assertValidStart(simulation, review, operationId);
  simulation.claimants.push({
    review: id,
    run: review.run!,
    operationId,
    action,
    expiresAt: Infinity,
  });
};

/**
 * One step of a claimant process: it sends a heartbeat, runs or fails the action, or reports
 * truthfully.
 */
export async function stepClaimant(simulation: Simulation) {
  const { random, model, claimants } = simulation;
  const claimant = random.pickOne(claimants);
  const { review, operationId, run } = claimant;
  const sender = pickSender(simulation, run.claimant!);
  if (random.nextBoolean(0.3)) {
    return executeAndAssert(
      simulation,
      review,
      { type: "heartbeat", sender, body: { operationId } },
      (current) => expectations.getHeartbeatExpectation(model, current, sender, operationId),
    );
  }
  if (!claimant.outcome) {
    claimant.outcome = random.pickOne(["succeeded", "succeeded", "failed", "failed", "incomplete"]);
    appendTrace(simulation, review, "the claimant has", claimant.outcome);
    const isIncomplete = claimant.outcome === "incomplete";
    if (claimant.outcome !== "failed")
      simulation.destination.receiveRequest({ ...claimant, isIncomplete }, model.now);
    return;
  }
  const status = random.nextBoolean(0.25) ? "unknown" : claimant.outcome;
  if (random.nextBoolean(0.6)) claimants.splice(claimants.indexOf(claimant), 1);
  return executeAndAssert(
    simulation,
    review,
    { type: "report", sender, body: { operationId, status } },
    (current) => expectations.getReportExpectation(model, current, sender, operationId, status),
  );
}

/** The operator checks the destination, and sometimes settles an unknown outcome incorrectly. */
export const settleOutcome: ReviewStep = (simulation, { id, run }) => {
  const effect = simulation.destination.effects.get(run?.operationId as string);
  const isMistaken = run?.status === "unknown" && simulation.random.nextBoolean(0.35);
  const effectStatus = effect?.isIncomplete ? "incomplete" : "succeeded";
  const status = Boolean(effect) === isMistaken ? "failed" : effectStatus;
  const sender = pickSender(simulation, "ops");
  const body = { status, evidence: "I looked." };
  return executeAndAssert(simulation, id, { type: "settle", sender, body }, (current) =>
    expectations.getSettleExpectation(simulation.model, current, sender, status),
  );
};

export const retryExecution: ReviewStep = (simulation, { id }) => {
  const sender = pickSender(simulation, "ops");
  return executeAndAssert(simulation, id, { type: "retry", sender, body: {} }, (current) =>
    expectations.getRetryExpectation(simulation.model, current, sender),
  );
};

export const requestReconciliation: ReviewStep = (simulation, { id }) => {
  const sender = pickSender(simulation, "ops");
  return executeAndAssert(simulation, id, { type: "reconcile-now", sender, body: {} }, (current) =>
    expectations.getReconcileNowExpectation(current, sender),
  );
};

export const withdrawReview: ReviewStep = (simulation, { id, proposer }) => {
  const sender = pickSender(simulation, simulation.random.pickOne([proposer, "ops"]));
  return executeAndAssert(simulation, id, { type: "withdraw", sender, body: {} }, (current) =>
    expectations.getWithdrawExpectation(simulation.model, current, sender),
  );
};

export const addComment: ReviewStep = (simulation, { id }) => {
  const sender = pickAnyPrincipal(simulation);
  return executeAndAssert(
    simulation,
    id,
    { type: "comment", sender, body: { text: "Here it is." } },
    (current) => expectations.getCommentExpectation(simulation.model, current, sender),
  );
};

export const eraseReview: ReviewStep = (simulation, { id }) => {
  const sender = pickSender(simulation, "admin");
  return executeAndAssert(simulation, id, { type: "erase", sender, body: {} }, (current) =>
    expectations.getEraseExpectation(simulation.model, current, sender),
  );
};

/** Resends an acknowledged request, or a different body under its ID. Neither may change state. */
export async function repeatRequest(simulation: Simulation) {
  const { random, model } = simulation;
  const { review: id, request, result } = random.pickOne(simulation.acknowledged);
  if (model.reviews.get(id)!.erased) return;
  const isAltered = random.nextBoolean(0.2);
  const body = isAltered ? { ...request.body, reason: "Something else." } : request.body;
  const { committed, code } = await tryCommand(simulation, id, { ...request, body });
  appendTrace(
    simulation,
    id,
    "repeats",
    request.body.id,
    isAltered ? "altered" : "",
    "->",
    code ?? "accepted",
  );
  if (isAltered) {
    assert(
      !committed && code === "conflict",
      `Repeat: a different body under ID ${request.body.id} returned ${code}; expected conflict`,
    );
  } else if (committed) {
    const { refusal, notCounted, lease } = committed;
    // As over HTTP, serialization drops undefined fields.
    assert.equal(
      JSON.stringify({ refusal, notCounted, lease }),
      JSON.stringify(result),
      `Repeat: request ${request.body.id} returned a different result`,
    );
  } else {
    assert.equal(
      code,
      "forbidden",
      `Repeat: request ${request.body.id} returned ${code}; only forbidden (read access revoked) is allowed`,
    );
  }
  simulation.recordCoverage(isAltered ? "repeat altered" : "repeat");
  await assertMatchesModel(simulation, id);
}
