import assert from "node:assert/strict";
import {
  applyConfiguration,
  deleteDelegation,
  getPrincipal,
  putDelegation,
  writeContext,
} from "../../ledger/index.ts";
import { buildConfiguration } from "./configuration.ts";
import { proposingWriters } from "./grants.ts";
import * as delegations from "./model/delegation.ts";
import { applyPrincipals, getRoles } from "./model/principals.ts";
import { isOpen, minuteMs } from "./model/types.ts";
import { appendTrace, type Simulation } from "./simulation.ts";

/** Sometimes a proposer or the relay, whose facts are not trusted. */
export function pickWriter({ random, model, hasRules }: Simulation) {
  const name = hasRules && random.nextBoolean(0.25) ? random.pickOne(proposingWriters) : "admin";
  return model.revoked.has(name) ? "admin" : name;
}

export async function writeFreeze(simulation: Simulation) {
  const { random, model, ledger } = simulation;
  const isActive = model.getContext("freeze:all").facts?.active;
  const facts = random.pickOptional(0.95, {
    active: random.nextBoolean(0.05) ? "no" : random.nextBoolean(isActive ? 0.1 : 0.6),
  });
  const writer = pickWriter(simulation);
  appendTrace(simulation, writer, "writes the freeze", facts ?? "as deleted");
  model.writeFacts("freeze:all", facts, writer);
  await writeContext(ledger, await getPrincipal(ledger, writer), "freeze:all", { facts });
}

/** Adds, changes or removes one entry of the configuration's `principals`. */
export async function changeConfiguredPrincipals(simulation: Simulation) {
  const { random, model } = simulation;
  const [name, entry] = random.pickOne([
    ["gus", { aliases: random.pickOne([["lead"], []]) }],
    ["gus", { aliases: ["lead"] }],
    ["pat", { manager: random.pickOne(["gus", "ann", "lead", undefined]) }],
    ["bot", { manager: random.pickOne(["gus", "ann", "lead"]) }],
    ["ann", {}],
  ]) as [string, object];
  const { [name]: previous, ...others } = model.configuration.principals ?? {};
  const isRemoval = previous && random.nextBoolean(0.25);
  appendTrace(simulation, "configures the principal", name, isRemoval ? "as removed" : entry);
  applyPrincipals(model, isRemoval ? others : { ...others, [name]: entry });
  await applyModelConfiguration(simulation);
  simulation.recordCoverage(`principal entry ${isRemoval ? "removed" : "written"}`);
}

/** Applies the model's configuration, and compares the principals that it can list. */
export async function applyModelConfiguration({ ledger, model, recordCoverage }: Simulation) {
  await applyConfiguration(ledger, "admin", buildConfiguration(model.configuration));
  if (!model.configuration.principals) return;
  for (const name of ["gus", "pat", "bot", "ann"]) {
    const { roles, manager } = await getPrincipal(ledger, name);
    assert.deepEqual(
      { roles, manager },
      { roles: getRoles(model, name), manager: model.entries.get(name)?.manager },
      `Model: the principal ${name} has unexpected grants`,
    );
    if (model.revoked.has(name) && model.configuration.principals[name])
      recordCoverage("principal entry left revoked");
  }
}

async function assertDelegationResult(
  simulation: Simulation,
  description: string,
  request: Promise<unknown>,
  refusals: string[],
) {
  const code = await request.then(
    () => undefined,
    (error) => error.code ?? Promise.reject(error),
  );
  appendTrace(simulation, description, "->", code ?? "accepted");
  assert(
    code ? refusals.includes(code) : refusals.length === 0,
    `Model: ${description} was ${code ?? "accepted"}; expected refusals: [${refusals}]`,
  );
}

/** Creates, extends or deletes a delegation. Each delegate has at most one. */
export async function changeDelegation(
  simulation: Simulation,
  delegate: string = simulation.random.pickOne(["hal", "hal", "ivy", "ivy", "dan", "pat", "bob"]),
) {
  const { random, model, ledger } = simulation;
  const existing = model.delegations.find((other) => other.delegate === delegate);
  const openReview = random.pickOne(
    [...model.reviews.keys()].filter((id) => isOpen(model.projectReview(id))),
  );
  const terms = existing ?? {
    id: `D${simulation.step}`,
    delegator: random.pickOne(["ann", "cat", "cat", "gus", "gus", "bob", "pat", "hal"]),
    delegate,
    review: random.pickOptional(0.2, openReview),
  };
  const sender = random.pickOne([
    terms.delegator,
    terms.delegator,
    "admin",
    "admin",
    "ops",
    delegate,
  ]);
  if ([sender, terms.delegator, delegate].some((name) => model.revoked.has(name))) return;
  const actor = await getPrincipal(ledger, sender);
  if (existing && (existing.review || random.nextBoolean(0.6))) {
    return assertDelegationResult(
      simulation,
      `${sender}'s deletion of ${existing.id}`,
      deleteDelegation(ledger, actor, existing.id),
      delegations.deleteDelegation(model, sender, existing),
    );
  }
  const from = model.now + random.pickOne([0, 0, 0, 2]) * minuteMs;
  const until = from + random.pickOne([3, 30, 600, 600]) * minuteMs;
  const request = {
    delegator: terms.delegator,
    delegate,
    ...(terms.review && { review: terms.review }),
    from: new Date(from).toISOString(),
    until: new Date(until).toISOString(),
  };
  await assertDelegationResult(
    simulation,
    `${sender}'s delegation ${terms.id} ${JSON.stringify(request)}`,
    putDelegation(ledger, actor, terms.id, request),
    delegations.putDelegation(model, sender, { ...terms, from, until }),
  );
}
