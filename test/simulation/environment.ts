import assert from "node:assert/strict";
import { Grants } from "../../domain/principal.ts";
import {
  getPrincipal,
  listDuePulls,
  pauseSending,
  pullContextIfWatched,
  putPrincipal,
  readHead,
  rescheduleSkewedPulls,
  resumeSending,
  writeContext,
} from "../../ledger/index.ts";
import { generateOperation, generatePolicy } from "./configuration.ts";
import { buildGrants } from "./grants.ts";
import { revokePrincipal } from "./model/principals.ts";
import { type Facts, isJsonEqual, listTruthyKeys, minuteMs } from "./model/types.ts";
import { applyModelConfiguration, pickWriter } from "./rule-environment.ts";
import { appendTrace, grantDefaults, initialFacts, type Simulation } from "./simulation.ts";

const mutateFacts = ({ random }: Simulation, facts: Facts) => ({
  ...facts,
  [random.pickOne(["time", "room"])]: random.pickOne([0, 1, 2]),
});

/** Unchanged facts gain a writer. A number is the wrong type for `owners` and `authors`. */
function mutatePushedFacts(simulation: Simulation, facts = initialFacts): Facts {
  const { random, hasRules } = simulation;
  if (!hasRules || random.nextBoolean(0.5)) return mutateFacts(simulation, facts);
  const names = random.pickOne([
    ["ann", "lead"],
    ["bob", "cat", "gus"],
    ["hal", "pat"],
    "ann",
    ["oli"],
    7,
  ]);
  return { ...facts, ...random.pickOne([{}, { owners: names }, { authors: names }]) } as Facts;
}

/** Advances by at least 30 s, because a call's remaining timeout is also a real timer. */
export function advanceClock(simulation: Simulation) {
  const { random, model } = simulation;
  model.now += random.nextBoolean(0.7)
    ? random.pickOne([minuteMs / 2, minuteMs / 2, minuteMs])
    : random.pickOne([2, 2, 3, 5, 5, 20]) * minuteMs;
}

/** Only `facts:b` is written with the source's own versions, which arrive out of order. */
export async function writeFacts(simulation: Simulation) {
  const { random, model, contextWrites } = simulation;
  if (contextWrites.length > 0 && random.nextBoolean(0.15)) {
    const { revision, writer, ...write } = random.pickOne(contextWrites);
    if (model.revoked.has(writer)) return;
    await assertWriteResult(simulation, writer, "facts:a", write, revision);
    return simulation.recordCoverage("context retried");
  }
  const key = random.pickOne(["facts:a", "facts:b"]);
  const context = model.getContext(key);
  const isUnwritten = context.revision === 0;
  const isDeletion = random.nextBoolean(isUnwritten ? 0.5 : 0.12);
  const facts = isDeletion ? undefined : mutatePushedFacts(simulation, context.facts);
  const writer = pickWriter(simulation);
  const version =
    key === "facts:b" ? (context.version ?? 1) + random.pickOne([-1, 0, 1, 1]) : undefined;
  const isSameVersion = version !== undefined && version === context.version;
  const [refusal] = listTruthyKeys({
    stale: version! < context.version!,
    conflict: isSameVersion && !isJsonEqual(facts, context.facts),
  });
  if (refusal === "conflict") context.isAmbiguous = true;
  if (!refusal) model.writeFacts(key, facts, writer);
  if (!refusal && !isSameVersion) Object.assign(context, { version, isAmbiguous: false });
  const id = `write-${simulation.step}`;
  await assertWriteResult(
    simulation,
    writer,
    key,
    { id, facts, version },
    refusal ?? context.revision,
  );
  assert.equal(
    Boolean((await readHead(simulation.ledger.db, "context", key))?.isAmbiguous),
    Boolean(context.isAmbiguous),
    `Model: isAmbiguous of ${key} has an unexpected value`,
  );
  if (version === undefined) contextWrites.push({ id, writer, facts, revision: context.revision });
  const deletion = isUnwritten ? "deleted before its first write" : "deleted";
  simulation.recordCoverage(`context ${refusal ?? (facts ? "written" : deletion)}`);
}

async function assertWriteResult(
  simulation: Simulation,
  writer: string,
  key: string,
  write: Parameters<typeof writeContext>[3],
  expected: string | number,
) {
  const { ledger } = simulation;
  const actual = await writeContext(ledger, await getPrincipal(ledger, writer), key, write).then(
    ({ revision }) => revision,
    (error) => error.code ?? error,
  );
  appendTrace(simulation, writer, "writes", key, write, "->", actual);
  assert.equal(
    actual,
    expected,
    `Model: the write of ${key} returned ${actual}; expected ${expected}`,
  );
}

/** Runs the due pulls on a worker whose clock may be ahead. */
export async function pullDueContexts(simulation: Simulation) {
  const { model, random } = simulation;
  const skewMs = random.pickOne([0, 5000, 60 * minuteMs + 5000]);
  await rescheduleSkewedPulls(simulation.ledger);
  const ledger = { ...simulation.ledger, now: () => simulation.ledger.now() + skewMs };
  for (const { key } of await listDuePulls(ledger)) {
    await pullContextIfWatched(ledger, key);
    const isNamed = [...model.reviews.values()].some(({ round }) =>
      round.dependencies.some((dependency) => dependency.key === key),
    );
    // The ledger may discard only the facts of a context that no review names.
    if (!isNamed && !(await readHead(ledger.db, "context", key))?.facts)
      model.getContext(key).facts = undefined;
  }
}

/** Changes the source's facts or availability without notifying Countersign. */
export function changeSource(simulation: Simulation) {
  const { source, random } = simulation;
  if (source.isDown || random.nextBoolean(0.4)) source.isDown = !source.isDown;
  else source.facts = mutateFacts(simulation, source.facts);
  appendTrace(simulation, "the source is", source.isDown ? "down" : source.facts);
}

export async function togglePause(simulation: Simulation) {
  const { random, model, ledger, admin } = simulation;
  const { pausedOperation } = model;
  model.pausedOperation = pausedOperation ? undefined : random.pickOne(["publish", "refund", "*"]);
  appendTrace(simulation, "the paused operation is", model.pausedOperation ?? "none");
  if (pausedOperation) await resumeSending(ledger, admin, pausedOperation, undefined);
  else await pauseSending(ledger, admin, model.pausedOperation!, "Maintenance");
}

export async function changeGrants(simulation: Simulation) {
  const { random, model, ledger } = simulation;
  const [revoked] = model.revoked;
  const ruleNames = simulation.hasRules ? ["gus", "gus", "hal", "ivy", "oli"] : [];
  const name =
    revoked ??
    random.pickOne(["ann", "bob", "cat", "dan", "pat", "bot", "bot", "relay", ...ruleNames]);
  appendTrace(simulation, revoked ? "grants again to" : "revokes", name);
  if (revoked) return grantDefaults(simulation, name);
  revokePrincipal(model, name);
  await putPrincipal(ledger, "admin", name, Grants.parse(buildGrants(name)));
}

export async function changeConfiguration(simulation: Simulation) {
  const { random, model, hasRules } = simulation;
  const { policies, operations } = model.configuration;
  const policy = random.pickOne(["usual", "small", "special"]);
  const name = random.pickOne(["publish", "refund"]);
  const keys = hasRules
    ? ["routes", "routes", "preconditions", "targetPattern", "requireOnBehalfOf"]
    : ["requires", "requires"];
  const key = random.pickOne(["destination", "routed", "exclusive", ...keys]);
  const generated = generateOperation(random, hasRules);
  const operation = operations[name] ? { ...operations[name], [key]: generated[key] } : generated;
  const change = random.nextBoolean(0.35)
    ? { policies: { ...policies, [policy]: generatePolicy(random, policy, hasRules) } }
    : { operations: { ...operations, [name]: random.pickOptional(0.9, operation) } };
  model.configuration = { ...model.configuration, ...change };
  appendTrace(simulation, "configures", change);
  await applyModelConfiguration(simulation);
}
