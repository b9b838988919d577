import { Grants, type Principal } from "../../domain/principal.ts";
import type { CommandResult, RequestCommand } from "../../domain/review/commands/command.ts";
import {
  applyConfiguration,
  getPrincipal,
  type Ledger,
  openLedger,
  putPrincipal,
  writeContext,
} from "../../ledger/index.ts";
import type { Activity } from "./activity.ts";
import { buildConfiguration, generateConfiguration } from "./configuration.ts";
import { type Delivery, SimulatedDestination } from "./destination.ts";
import { buildGrants, defaultEntries, principalNames } from "./grants.ts";
import { Model } from "./model/model.ts";
import { grantPrincipal } from "./model/principals.ts";
import type { Facts, SimulatedCall } from "./model/types.ts";
import type { Random } from "./random.ts";

export const initialFacts: Facts = { time: 0, room: 0, owners: ["cat", "lead"], authors: ["bob"] };

/**
 * One simulated installation: the real ledger, the reference model, and their mocked environment.
 */
export interface Simulation {
  random: Random;
  /** Uses lenient policies, so that most steps exercise execution rather than approval. */
  isExecutionFocused: boolean;
  /** Configures the optional rules: expressions, budgets, preconditions, assignees and so on. */
  hasRules: boolean;
  ledger: Ledger;
  admin: Principal;
  model: Model;
  destination: SimulatedDestination;
  /** The pulled source's current response, and the time and step of its last read. */
  source: { facts: Facts; isDown: boolean; readAt?: number; readInStep?: number };
  activities: Activity[];
  claimants: (Delivery & { outcome?: "succeeded" | "failed" })[];
  calls: SimulatedCall[];
  /** The digest of each round of each review, as returned by the ledger. */
  digests: Map<string, string[]>;
  acknowledged: { review: string; request: RequestCommand; result: CommandResult }[];
  /** The context writes without a version, which a client may retry. */
  contextWrites: { id: string; writer: string; facts?: Facts; revision: number }[];
  step: number;
  trace: string[];
  /** Increments a coverage counter that all simulations of a run share. */
  recordCoverage(caseName: string): void;
}

export async function createSimulation(
  random: Random,
  recordCoverage: Simulation["recordCoverage"],
): Promise<Simulation> {
  const isExecutionFocused = random.nextBoolean(0.5);
  const hasRules = random.nextBoolean(0.5);
  const model = new Model(generateConfiguration(random, isExecutionFocused, hasRules));
  const readSource = async (_: unknown, key: string): Promise<Facts> => {
    const { source } = simulation;
    source.readAt = model.now;
    source.readInStep = simulation.step;
    model.getContext(key).isUnreadable = source.isDown;
    if (source.isDown) throw new Error(`Simulated outage of the source of ${key}`);
    // The model is told which fields the ledger stores. `assertValidStart` checks that they suffice.
    const pull = await ledger.db
      .selectFrom("pulls")
      .select("fields")
      .where("key", "=", key)
      .executeTakeFirstOrThrow();
    const fields: string[] | undefined = pull.fields ? JSON.parse(pull.fields) : undefined;
    const entries = Object.entries(source.facts).filter(
      ([name]) => !fields || fields.includes(`/${name}`),
    );
    model.writeFacts(key, Object.fromEntries(entries));
    model.getContext(key).fields = fields;
    return source.facts;
  };
  const ledger = await openLedger("sqlite::memory:", {
    now: () => model.now,
    sources: { read: readSource, close: async () => {} },
  });
  const simulation: Simulation = {
    random,
    isExecutionFocused,
    hasRules,
    ledger,
    admin: await getPrincipal(ledger, "admin"),
    model,
    destination: new SimulatedDestination(),
    source: { facts: { time: 0, room: 0 }, isDown: false },
    activities: [],
    claimants: [],
    calls: [],
    digests: new Map(),
    acknowledged: [],
    contextWrites: [],
    step: 0,
    trace: [],
    recordCoverage,
  };

  // Review IDs of calls derive from this secret, which would otherwise be random.
  await ledger.db
    .updateTable("heads")
    .set({ value: '{"value":"simulation"}' })
    .where("subject", "=", "secret/call-series")
    .execute();
  appendTrace(simulation, "setup", model.configuration);
  await applyConfiguration(ledger, "admin", buildConfiguration(model.configuration));
  for (const name of principalNames) await grantDefaults(simulation, name);
  // Sometimes unwritten, so that a deletion can overtake the first write.
  const contexts = {
    "facts:a": initialFacts,
    ...random.pickOptional(0.7, { "facts:b": initialFacts }),
    ...(hasRules && { "freeze:all": { active: false } }),
  };
  for (const [key, facts] of Object.entries(contexts)) {
    model.writeFacts(key, facts, "admin");
    await writeContext(ledger, simulation.admin, key, { facts });
  }
  return simulation;
}

export async function grantDefaults({ model, ledger }: Simulation, name: string) {
  const entry = defaultEntries[name] ?? {};
  grantPrincipal(model, name, entry);
  await putPrincipal(ledger, "admin", name, Grants.parse(buildGrants(name, entry)));
}

export function appendTrace({ trace, step, model }: Simulation, ...parts: unknown[]) {
  const words = parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part)));
  trace.push(`${step} (${(model.now - Date.UTC(2030, 0)) / 1000}s) ${words.join(" ")}`);
}
