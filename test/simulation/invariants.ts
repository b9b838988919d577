import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import canonicalize from "canonicalize";
import type { Review as ReviewView } from "../../domain/api/review.ts";
import type { ReviewEvent } from "../../domain/review/events.ts";
import { createInitialState, evolve } from "../../domain/review/evolve.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { Signer } from "../../domain/verification/signer.ts";
import { readReview, readVisibleState, serializeRecord } from "../../ledger/index.ts";
import {
  extractAction,
  isOpen,
  isPulled,
  listRuns,
  type Review,
  selectFacts,
} from "./model/types.ts";
import {
  assertPreconditionsFresh,
  assertRulesMatchModel,
  assertValidAssignment,
} from "./rule-invariants.ts";
import type { Simulation } from "./simulation.ts";

const signer = new Signer(Buffer.alloc(32).toString("base64"));
const hashText = (text: string) => createHash("sha256").update(text).digest("hex");
const hashJson = (value: unknown) => `sha256:${hashText(canonicalize(value) as string)}`;

/**
 * Asserts that the ledger's view of review `id` matches the model and the destination's effect log.
 */
export async function assertMatchesModel(simulation: Simulation, id: string) {
  const { model, ledger, destination, recordCoverage } = simulation;
  const review = model.projectReview(id);
  const { round, run } = review;
  const digests = simulation.digests.get(id)!;
  const isNewRound = digests.length < round.number;
  const view = await readReview(ledger, simulation.admin, id, !isNewRound);
  const { execution } = view;
  if (execution.operationId && !execution.settledBy)
    destination.assertOutcome(id, execution.operationId, execution.status, model.now);

  const isStale = isOpen(review) && model.getStaleness(review);
  // A failure is final only once it is committed: until then, its cause may still disappear.
  const committedRun = model.reviews.get(id)!.run;
  const isFailing = run?.status === "failed" && committedRun?.status === "running";
  const expected = {
    status: isStale ? "stale" : review.status,
    round: round.number,
    revision: round.revision,
    execution: isFailing && execution.status !== "failed" ? "running" : (run?.status ?? "none"),
    operationId: run?.operationId,
    settled: Boolean(run?.settled),
    sends: run?.sends,
    counted: round.votes
      .filter(({ verdict }) => (isStale ? verdict === "reject" : verdict !== "override"))
      .map((vote) => [vote.id, vote.carried]),
  };
  const actual = JSON.stringify({
    status: view.status,
    round: view.round,
    revision: view.revision,
    execution: execution.status,
    operationId: execution.operationId,
    settled: Boolean(execution.settledBy),
    sends: execution.sends,
    counted: view.explanation.counted
      .filter(({ verdict }) => verdict !== "ask")
      .map((decision) => [decision.id, decision.carried]),
  });
  if (actual !== JSON.stringify(expected))
    assert.fail(`Model: ${id} is\n  ${actual}; expected\n  ${JSON.stringify(expected)}`);

  assertRulesMatchModel(simulation, review, view);
  if (isNewRound) assertValidAssignment(simulation, review, view.packet!);
  if (isNewRound) assertValidPacket(simulation, review, view);
  assert.equal(
    view.digest,
    digests[round.number - 1],
    `Record: the digest of ${id} changed within round ${round.number}`,
  );
  recordCoverage(`status ${view.status}`);
  if (run) recordCoverage(`${run.destination} ${execution.status}`);
  if (view.status === "approved" && !run) {
    assert(
      execution.waitingFor,
      `Record: ${id} is approved with no attempt, but execution.waitingFor is unset`,
    );
    for (const waitReason of model.listWaitReasons(review))
      recordCoverage(`waits for ${waitReason}`);
  }
}

function assertValidPacket(
  simulation: Simulation,
  { id, round }: Review,
  { packet, digest }: ReviewView,
) {
  const { model, source } = simulation;
  const digests = simulation.digests.get(id)!;
  assert(
    packet && hashJson(packet) === digest,
    `Record: digest ${digest} of ${id} is not the hash of its packet`,
  );
  assert(!digests.includes(digest), `Record: two rounds of ${id} share a digest`);
  digests.push(digest);
  const facts = round.dependencies.map(({ key, fields }) => {
    const contextFacts = model.getContext(key).facts!;
    return fields
      ? Object.fromEntries(fields.map((field) => [field, contextFacts[field.slice(1)]]))
      : contextFacts;
  });
  assert.deepEqual(
    [
      extractAction(packet.action as never),
      packet.policy.name,
      packet.destination.name,
      packet.author,
    ],
    [extractAction(round.draft), round.policyName, round.destination, round.author],
    `Model: the packet of ${id} has an unexpected action, policy, destination or author`,
  );
  assert.deepEqual(
    packet.contexts.map((context) => context.facts),
    facts,
    `Model: the packet of ${id} has unexpected facts`,
  );
  if (round.dependencies.some(({ key }) => isPulled(key)))
    assert.equal(source.readAt, model.now, `Freshness: ${id} opened without reading its source`);
}

/**
 * Asserts freshness and the derivation of `operationId`, after the model allows a send or claim.
 */
export function assertValidStart(simulation: Simulation, review: Review, operationId: string) {
  const { id, round, run } = review;
  assertPreconditionsFresh(simulation, review);
  const { source, model, recordCoverage } = simulation;
  for (const dependency of round.dependencies.filter(({ key }) => isPulled(key))) {
    assert(
      source.readInStep === simulation.step && !source.isDown,
      `Freshness: ${id} was sent without reading its source`,
    );
    assert.deepEqual(
      selectFacts(dependency, source.facts),
      selectFacts(dependency, model.getContext(dependency.key).facts),
    );
    recordCoverage("ran on pulled facts");
  }
  // The UUID's version and variant overwrite two of the hash's digits.
  const selectHashDigits = (hex: string) => hex.slice(0, 12) + hex.slice(17, 32);
  assert.equal(
    selectHashDigits(operationId.replaceAll("-", "")),
    selectHashDigits(
      hashText(`${simulation.digests.get(id)![round.number - 1]}/${round.claimCount}`),
    ),
    `Operation ID: ${operationId} of ${id} is not derived from its digest and attempt ${round.claimCount}`,
  );

  const { stages } = round.policy;
  recordCoverage(`ran under the route ${round.policyName}`);
  recordCoverage(`ran after ${stages.length} stages`);
  for (const { rule, seats } of stages)
    recordCoverage(seats ? "ran with several seats" : `ran under ${rule}`);
  if (round.budget?.isReserved) recordCoverage("ran within a budget");
  for (const { carried, person, via, role, verdict, delegator } of round.votes) {
    if (verdict === "override") recordCoverage("ran on an override");
    if (delegator) recordCoverage("ran on a delegated approval");
    if (round.assignment.assignees?.[role]) recordCoverage("ran on an assignee's approval");
    if (carried) recordCoverage(`ran on an approval carried by ${carried}`);
    if (person === "lint") recordCoverage("ran on an automated approval");
    if (via) recordCoverage("ran on a relayed approval");
    if (role === "chief") recordCoverage("ran after an escalation");
  }
  if (round.claimCount > 1) recordCoverage("ran after a retry");
  if (run!.unresolvedSends.length > 1) recordCoverage("resent under deduplication");
}

/**
 * Asserts that the record verifies, and contains every acknowledged decision, round and send
 * exactly once.
 */
export async function assertValidRecord(simulation: Simulation, review: Review) {
  const { id } = review;
  const { json } = await serializeRecord(simulation.ledger, signer, simulation.admin, id);
  const exported = JSON.parse(json.toString());
  await verifyRecord(exported).catch(({ event, message }) =>
    assert.fail(`Record: the export of ${id} fails verification at event ${event}: ${message}`),
  );
  const replayedState = createInitialState(id);
  for (const { event, at } of exported.events)
    evolve(replayedState, event as ReviewEvent, at, (digest) => exported.contents[digest]?.value);
  assert.deepEqual(
    (await readVisibleState(simulation.ledger, simulation.admin, id)).state,
    JSON.parse(JSON.stringify(replayedState)),
    `Record: the stored state of ${id} differs from the replay of its events`,
  );
  const events = exported.events.map(({ event }) => event);
  for (const { type } of events) simulation.recordCoverage(`event ${type}`);
  const decisions = simulation.acknowledged.flatMap(({ review: reviewId, request, result }) =>
    reviewId === id && request.type === "decide" ? [[request.body.id, !result.notCounted]] : [],
  );
  assert.deepEqual(
    events.flatMap((event) =>
      ["decided", "followed-up"].includes(event.type) ? [[event.id, !event.notCounted]] : [],
    ),
    decisions,
    `Lost decision: the record of ${id} differs from the acknowledged decisions`,
  );
  assert.deepEqual(
    events.flatMap((event) => (event.type === "round-opened" ? [event.digest] : [])),
    simulation.digests.get(id),
    `Record: ${id} does not have exactly one round-opened event per round`,
  );
  assert.deepEqual(
    events.flatMap((event) => (event.type === "send-started" ? [event.operationId] : [])).sort(),
    listRuns(review)
      .flatMap(({ operationId, sends }) => Array(sends).fill(operationId))
      .sort(),
    `Record: ${id} does not have exactly one send-started event per send`,
  );
}
