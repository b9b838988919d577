import { Configuration } from "../../domain/config/configuration.ts";
import { buildGrants } from "./grants.ts";
import { budgetPeriodSeconds } from "./model/budgets.ts";
import { getConcurrency, unorderedOperation } from "./model/queue.ts";
import { listRoutes } from "./model/routes.ts";
import {
  type DestinationKind,
  destinationKinds,
  destinationLimits,
  jobTiming,
  type ModelConfiguration,
  type Operation,
  type Policy,
  type Stage,
} from "./model/types.ts";
import type { Random } from "./random.ts";
import { generateOperationRules, generatePolicyRules } from "./rule-configuration.ts";

function generateStage(random: Random): Stage {
  const rule = random.pickOne(["everyone", "everyone", "first", "all-respond", "quorum"]);
  const roles = [...random.pickOne([["facts"], ["copy"], ["facts", "copy"], ["facts", "copy"]])];
  const stage: Stage = { rule, roles };
  if (rule === "quorum") {
    stage.need = 2;
    stage.endsAtRejections = random.pickOptional(0.5, 2);
  } else if (rule !== "first") {
    stage.seats = random.pickOptional(0.2, { [roles[0]!]: 2 });
  }
  stage.automated = random.pickOptional(0.3, [roles[0]!]);
  stage.escalate = random.pickOptional(0.3, { after: "3m", to: "chief" });
  return stage;
}

function generateBasePolicy(random: Random, name: string): Policy {
  if (name === "small" && random.nextBoolean(0.7)) return { stages: [] };
  const stages = Array.from({ length: random.pickOne([1, 1, 1, 2]) }, () => generateStage(random));
  const scopes = {
    facts: { fields: ["/amount"], contexts: ["facts:a", "live:a"] },
    copy: { fields: ["/text"] },
  };
  if (random.nextBoolean(0.2))
    return { stages: [{ rule: "everyone", roles: ["facts", "copy"] }], carry: scopes };
  const sharesSeats = stages.some(
    ({ rule, roles }) => ["first", "quorum"].includes(rule) && roles.length > 1,
  );
  const scoped = Object.entries(scopes).filter(([role]) =>
    stages.some(({ roles }) => roles.includes(role)),
  );
  return {
    stages,
    proposerMayApprove: random.pickOptional(0.2, true),
    editorMayApprove: random.pickOptional(0.3, true),
    onePersonMayFillSeveralRoles: random.pickOptional(0.2, true),
    requireReason: random.pickOptional(0.2, [random.pickOne(["approve", "reject"])]),
    decideWithin: random.pickOptional(0.3, "40m"),
    approvalLasts: random.pickOptional(0.3, "20m"),
    carry: random.pickOne([
      undefined,
      "latest-change",
      sharesSeats ? "latest-change" : Object.fromEntries(scoped),
      sharesSeats ? undefined : Object.fromEntries(scoped),
    ]),
  };
}

const addPolicyRules = (random: Random, policy: Policy, hasRules: boolean): Policy =>
  hasRules ? { ...policy, ...generatePolicyRules(random, policy) } : policy;

export const generatePolicy = (random: Random, name: string, hasRules: boolean) =>
  addPolicyRules(random, generateBasePolicy(random, name), hasRules);

export function generateOperation(random: Random, hasRules: boolean): Operation {
  return {
    destination: random.pickOne([
      ...destinationKinds,
      "lookup-fencing",
      "deduplicating",
      "caller",
      "job",
    ]),
    routed: random.nextBoolean(0.7),
    requires: random.nextBoolean(0.25),
    exclusive: random.nextBoolean(0.25),
    ...(hasRules && generateOperationRules(random)),
  };
}

export function generateConfiguration(
  random: Random,
  isLenient: boolean,
  hasRules: boolean,
): ModelConfiguration {
  const lenientPolicy: Policy = { stages: [{ rule: "first", roles: ["copy"] }] };
  const createPolicy = (name: string) =>
    addPolicyRules(random, isLenient ? lenientPolicy : generateBasePolicy(random, name), hasRules);
  const createOperation = () => ({
    ...generateOperation(random, hasRules),
    ...(isLenient && { routed: true }),
  });
  return {
    policies: {
      usual: createPolicy("usual"),
      small: isLenient ? { stages: [] } : createPolicy("small"),
      special: createPolicy("special"),
    },
    operations: { publish: createOperation(), refund: createOperation() },
    principals: hasRules ? {} : undefined,
  };
}

/** The URLs are never requested: the simulation mocks the destinations and the source. */
function buildDestinationDefinition(kind: DestinationKind) {
  const { lease, deduplicatesFor, ...sendOptions } = destinationLimits;
  if (kind === "caller") return { type: "caller", lease };
  const url = `https://site.invalid/${kind}`;
  const buildStatusMatcher = (status: string) => ({ "/id": "{operationId}", "/status": status });
  const operation = `${url}/{operationId}`;
  return {
    type: "http",
    url,
    backoff: "30s",
    concurrency: getConcurrency(kind),
    ...sendOptions,
    ...(kind.includes("deduplicating") && { deduplicatesFor }),
    ...(kind.includes("job") && { job: { ...jobTiming, success: buildStatusMatcher("applied") } }),
    ...(kind.includes("lookup") && {
      lookup: {
        url: operation,
        match: buildStatusMatcher("applied"),
        absent: buildStatusMatcher("absent"),
      },
    }),
    ...(kind.includes("fencing") && {
      fence: { url: operation, match: buildStatusMatcher("fenced") },
    }),
  };
}

function buildPolicyDefinition({ stages, ...options }: Policy) {
  if (stages.length === 0) return { rule: "none" };
  return stages.length === 1 ? { ...stages[0], ...options } : { stages, ...options };
}

function buildOperationDefinition(name: string, operation: Operation) {
  const { routed, routes: _routes, requires, preconditions, ...options } = operation;
  const routes = listRoutes(operation).map(({ budget, ...route }) => ({
    ...route,
    budget: budget && { ...budget, period: `${budgetPeriodSeconds}s` },
  }));
  return {
    ...options,
    policy: routed ? routes : "usual",
    contexts: ["facts:*", "live:*"],
    requires: requires ? [options.targetPattern ? "facts:{service}" : "facts:{target}"] : undefined,
    preconditions: preconditions?.map((precondition) => ({ ...precondition, message: "Not now." })),
    schema: { type: "object", properties: { text: { type: "string" } } },
    ordering: name === unorderedOperation ? "none" : undefined,
    replyTo: ["*"],
  };
}

export function buildConfiguration(configuration: ModelConfiguration) {
  const operations = Object.entries(configuration.operations).filter(
    ([, operation]) => operation,
  ) as [string, Operation][];
  const definition = {
    policies: Object.fromEntries(
      Object.entries(configuration.policies).map(([name, policy]) => [
        name,
        buildPolicyDefinition(policy),
      ]),
    ),
    destinations: Object.fromEntries(
      operations.map(([, { destination }]) => [
        destination,
        buildDestinationDefinition(destination),
      ]),
    ),
    operations: Object.fromEntries(
      operations.map(([name, operation]) => [name, buildOperationDefinition(name, operation)]),
    ),
    principals:
      configuration.principals &&
      Object.fromEntries(
        Object.entries(configuration.principals).map(([name, entry]) => [
          name,
          buildGrants(name, entry),
        ]),
      ),
    sources: { "live:*": { type: "http", url: "https://source.invalid/{id}", every: "5m" } },
  };
  return Configuration.parse(JSON.parse(JSON.stringify(definition)));
}
