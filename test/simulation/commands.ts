import assert from "node:assert/strict";
import { Problem } from "../../domain/problem.ts";
import type { RequestCommand } from "../../domain/review/commands/command.ts";
import { type CommittedCommand, editAndApprove, executeCommand } from "../../ledger/index.ts";
import { principalNames } from "./grants.ts";
import { assertMatchesModel } from "./invariants.ts";
import { mayBeQueued } from "./model/queue.ts";
import type { Expectation } from "./model/refusals.ts";
import type { Actor, Review } from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";

export type ReviewStep = (simulation: Simulation, review: Review) => Promise<unknown>;

export async function tryCommand({ ledger }: Simulation, id: string, request: object) {
  // As over HTTP, serialization drops undefined fields.
  const command: RequestCommand = JSON.parse(JSON.stringify(request));
  const execution =
    command.type === "decide" && command.body.payload
      ? editAndApprove(ledger, id, command.sender, command.body)
      : executeCommand(ledger, id, command);
  const outcome = await execution.catch((error) =>
    error instanceof Problem ? error : Promise.reject(error),
  );
  const committed = outcome instanceof Problem ? undefined : outcome;
  const code = outcome instanceof Problem ? outcome.code : outcome.refusal?.code;
  return { command, committed, code };
}

/**
 * Calls `getExpectation` after the command, since the command may make the ledger read a source.
 */
export async function executeAndAssert(
  simulation: Simulation,
  id: string,
  request: { type: RequestCommand["type"]; sender: string; body: object },
  getExpectation: (review: Review) => Expectation,
): Promise<CommittedCommand | undefined> {
  const { model, recordCoverage } = simulation;
  const { type, sender } = request;
  const body = { id: `r${simulation.step}`, ...request.body };
  const { command, committed, code } = await tryCommand(simulation, id, { type, sender, body });
  appendTrace(
    simulation,
    id,
    sender,
    type,
    { ...body, digest: undefined },
    "->",
    code ?? "accepted",
  );

  const review = (type === "propose" ? undefined : model.projectReview(id)) as Review;
  const { refusals, isRecorded, applyEffect } =
    review?.erased && type !== "report" ? { refusals: ["conflict"] } : getExpectation(review);
  const isQueued = type === "claim" && code === "conflict" && mayBeQueued(model, review);
  const isExpected = code ? refusals.includes(code) || isQueued : refusals.length === 0;
  assert(
    isExpected,
    `Model: ${type} on ${id} was ${code ?? "accepted"}; expected refusals: [${refusals}]`,
  );
  assert.equal(
    Boolean(committed),
    !code || Boolean(isRecorded),
    `Model: ${type} on ${id} was unexpectedly ${committed ? "recorded" : "not recorded"}`,
  );
  recordCoverage(code ? `${type} ${code}` : type);
  if (!committed) return undefined;

  const { refusal, notCounted, lease } = committed;
  if (type !== "heartbeat")
    simulation.acknowledged.push({
      review: id,
      request: command,
      result: { refusal, notCounted, lease },
    });
  if (type === "propose") return committed;
  model.commitChange(id, (current) => code ?? applyEffect?.(current, lease?.operationId));
  await assertMatchesModel(simulation, id);
  return code ? undefined : committed;
}

export const getSenderFields = ({ person, via }: Actor) => ({
  sender: via ?? person,
  onBehalfOf: via && person,
});

export const pickAnyPrincipal = ({ random }: Simulation) => random.pickOne(principalNames);
export const pickSender = (simulation: Simulation, name: string) =>
  simulation.random.nextBoolean(0.92) ? name : pickAnyPrincipal(simulation);

/** Usually the current round, and sometimes an earlier one, as from a stale browser tab. */
export function pickRound({ random, digests }: Simulation, { id, round }: Review) {
  const number = random.nextBoolean(0.9)
    ? round.number
    : Math.ceil(random.nextFraction() * round.number);
  return { number, digest: digests.get(id)![number - 1] };
}
