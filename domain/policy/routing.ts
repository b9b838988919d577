import type { Action, Dependency } from "../api/requests.ts";
import type { Configuration } from "../config/configuration.ts";
import type { DestinationDefinition } from "../config/destinations.ts";
import {
  listPolicyNames,
  listRequirements,
  listRoutes,
  type OperationDefinition,
} from "../config/operation.ts";
import { getFactName, listReadFactNames } from "../config/operation-expressions.ts";
import { omitChannelOptions, type Policy } from "../config/policy.ts";
import { hashJson } from "../digest.ts";
import { listFactFields } from "../expressions/syntax.ts";
import { matchesAnyPattern } from "../patterns.ts";
import { Problem } from "../problem.ts";
import type { Draft, PacketOutline, SendTerms } from "../review/packet.ts";
import { expandTargetTemplate, parseTarget } from "../target-pattern.ts";
import { ContextKey, getOwnValue } from "../values.ts";
import { assertAllowed } from "./access.ts";
import { getDestinationFingerprint } from "./fingerprint.ts";
import { type RouteInputs, selectRoute } from "./route-selection.ts";
import { getStoredRoute, type RoutingRecord, type StoredRoute } from "./routing-record.ts";

type RequiredContext = Dependency & { factName?: string };

/** What the configuration, and never the proposer, decides about an action. */
export interface Routing extends Pick<PacketOutline, "policy" | "destination"> {
  required: RequiredContext[];
  terms: SendTerms;
  /** Absent if the operation names one policy. */
  routing?: RoutingRecord;
}

export function requireOperation(configuration: Configuration, name: string): OperationDefinition {
  const operation = getOwnValue(configuration.operations, name);
  if (!operation)
    throw new Problem("invalid", `/operation: ${name} is not a configured operation.`);
  return operation;
}

export function routeAction(
  configuration: Configuration,
  action: Action,
  inputs: Pick<RouteInputs, "scope" | "readBudget">,
): Routing {
  const operation = requireOperation(configuration, action.operation);
  const destination = configuration.destinations[operation.destination] as DestinationDefinition;
  requireTargetParts(operation, action);
  const routes = listStoredRoutes(configuration, action.operation);
  const routing = selectRoute(routes, { action, isMail: destination.type === "smtp", ...inputs });
  const name = getStoredRoute(routing, routing.route).use as string;
  return {
    policy: { ...omitChannelOptions(configuration.policies[name] as Policy), name },
    routing: Array.isArray(operation.policy) ? routing : undefined,
    destination: {
      name: operation.destination,
      type: destination.type,
      fingerprint: getDestinationFingerprint(destination),
    },
    required: listRequiredContexts(configuration, action),
    terms: resolveSendTerms(operation, action),
  };
}

/** A proposer reads the facts that it depends on, so the operation says which those may be. */
export function assertContextsListed(
  configuration: Configuration,
  { action, contexts }: Draft,
): void {
  const operation = requireOperation(configuration, action.operation);
  const fullyRequired = listRequiredContexts(configuration, action).filter(({ fields }) => !fields);
  contexts.forEach(({ key }, index) => {
    assertAllowed(
      matchesAnyPattern(operation.contexts ?? [], key) ||
        fullyRequired.some((other) => other.key === key),
      `/contexts/${index}/key: the configuration of ${action.operation} does not list ${key}.`,
    );
  });
}

const fingerprintCache = new WeakMap<OperationDefinition, string>();

/** While this is unchanged, every action of the operation is routed the same. */
export function getRoutingFingerprint(
  configuration: Configuration,
  name: string,
): string | undefined {
  const operation = getOwnValue(configuration.operations, name);
  if (!operation) return undefined;
  if (!fingerprintCache.has(operation)) {
    const policies = listPolicyNames(operation).map((use) =>
      omitChannelOptions(configuration.policies[use] as Policy),
    );
    const destination = configuration.destinations[operation.destination];
    fingerprintCache.set(
      operation,
      hashJson([{ ...operation, display: undefined }, policies, destination]),
    );
  }
  return fingerprintCache.get(operation);
}

const storedRoutesCache = new WeakMap<OperationDefinition, StoredRoute[]>();

export function listStoredRoutes(configuration: Configuration, name: string): StoredRoute[] {
  return storedRoutesCache.getOrInsertComputed(requireOperation(configuration, name), (operation) =>
    listRoutes(operation).map((route, index) => ({
      number: index + 1,
      ...route,
      ...(route.use &&
        configuration.policies[route.use]?.rule === "none" && { isUnreviewed: true }),
    })),
  );
}

export function listRequiredContexts(
  configuration: Configuration,
  action: Action,
): RequiredContext[] {
  const operation = requireOperation(configuration, action.operation);
  const readFactNames = listReadFactNames(configuration, action.operation);
  return listRequirements(operation).map((requirement) => {
    const factName = getFactName(requirement.key);
    return {
      reason: `Every ${action.operation} depends on it.`,
      ...requirement,
      key: requireContextKey(requirement.key, operation, action),
      ...(readFactNames.includes(factName) && { factName }),
    };
  });
}

export function resolveSendTerms(operation: OperationDefinition, action: Action): SendTerms {
  const { targetPattern, exclusive } = operation;
  const preconditions = operation.preconditions?.map(({ context, ...precondition }) => {
    const factName = getFactName(context);
    const key = requireContextKey(context, operation, action);
    return {
      key,
      factName,
      fields: listFactFields(precondition.expression, factName),
      ...precondition,
    };
  });
  return {
    targetPattern,
    exclusive: typeof exclusive === "string" ? exclusive : undefined,
    preconditions,
  };
}

export function requireTargetParts(
  { targetPattern }: OperationDefinition,
  { target }: Action,
): Record<string, string> {
  const parts = parseTarget(targetPattern, target);
  if (!parts) throw new Problem("invalid", `/target: must have the form ${targetPattern}.`);
  return parts;
}

function requireContextKey(
  template: string,
  operation: OperationDefinition,
  action: Action,
): string {
  requireTargetParts(operation, action);
  const key = expandTargetTemplate(template, operation.targetPattern, action.target);
  const { data, error } = ContextKey.safeParse(key);
  if (!error) return data;
  const cause = `gives the invalid context key ${template}: it ${error.issues[0]?.message}`;
  throw new Problem("invalid", `/target: ${cause}.`);
}

/** Every valid context key that a round on `draft` could depend on. It never throws. */
export function listContextKeys(
  { operations }: Configuration,
  { action, contexts }: Draft,
): string[] {
  const operation = getOwnValue(operations, action.operation);
  const requiredKeys = [
    ...(operation ? listRequirements(operation) : []).map(({ key }) => key),
    ...(operation?.preconditions ?? []).map(({ context }) => context),
  ]
    .map(
      (template) => expandTargetTemplate(template, operation?.targetPattern, action.target) ?? "",
    )
    .filter((key) => ContextKey.safeParse(key).success);
  return [...requiredKeys, ...contexts.map(({ key }) => key)];
}
