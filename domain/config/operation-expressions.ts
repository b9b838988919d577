import type { ValidationIssue } from "../api/validation.ts";
import type { ResultType } from "../expressions/evaluation.ts";
import { listFactNames, listReferences } from "../expressions/syntax.ts";
import { type Declaration, findExpressionError } from "../expressions/validation.ts";
import { parsePointer } from "../pointers.ts";
import { listPartNames } from "../target-pattern.ts";
import { getOwnValue, type Json } from "../values.ts";
import {
  listPolicyNames,
  listRequirements,
  listRoutes,
  type OperationDefinition,
  type Route,
} from "./operation.ts";
import type { Policy } from "./policy.ts";

interface Definitions {
  policies: Record<string, Policy>;
  operations: Record<string, OperationDefinition>;
}

interface OperationExpression {
  source: string;
  type: ResultType;
  /** Its location in the configuration. */
  path: PropertyKey[];
  /** The name of the policy that it belongs to, if it does not belong to the operation. */
  policy?: string;
  /** The key of a context that it may read besides those that the operation requires. */
  context?: string;
}

const proposerDeclaration: Declaration = { id: {}, kind: {}, roles: true, manager: {}, via: {} };

/** Every expression that is evaluated for an action of the operation `name`. */
function listExpressions(
  { operations, policies }: Definitions,
  name: string,
): OperationExpression[] {
  const operation = operations[name] as OperationDefinition;
  const expressions: OperationExpression[] = [];
  const addExpression = (source: unknown, rest: Omit<OperationExpression, "source">): void => {
    if (typeof source === "string") expressions.push({ source, ...rest });
  };
  listRoutes(operation).forEach(({ when, budget }, index) => {
    const path = ["operations", name, "policy", index];
    addExpression(when, { type: "bool", path: [...path, "when"] });
    addExpression(budget?.sum, { type: "number", path: [...path, "budget", "sum"] });
    addExpression(budget?.groupBy, { type: "key", path: [...path, "budget", "groupBy"] });
  });
  for (const policyName of new Set(listRoutes(operation).map(({ use }) => use))) {
    const { assignees = {}, excludedReviewers } = getOwnValue(policies, policyName ?? "") ?? {};
    const addNames = (source: string | undefined, ...keys: string[]): void =>
      addExpression(source, {
        type: "strings",
        path: ["policies", policyName as string, ...keys],
        policy: policyName,
      });
    for (const [role, source] of Object.entries(assignees)) addNames(source, "assignees", role);
    addNames(excludedReviewers, "excludedReviewers");
  }
  operation.preconditions?.forEach(({ context, expression }, index) => {
    const path = ["operations", name, "preconditions", index, "expression"];
    addExpression(expression, { type: "bool", path, context });
  });
  return expressions;
}

export function listRouteExpressions({ when, budget }: Route): string[] {
  return [when, budget?.sum, budget?.groupBy].filter((source) => typeof source === "string");
}

/** The `NAME` of `facts.NAME`: the text of a key's template before its first colon. */
export function getFactName(keyTemplate: string): string {
  return keyTemplate.split(":", 1)[0] as string;
}

/** The names of the required contexts that an expression of the operation `name` reads. */
export function listReadFactNames(definitions: Definitions, name: string): string[] {
  return listExpressions(definitions, name).flatMap(({ source }) => listFactNames(source));
}

export function listExpressionIssues(definitions: Definitions, name: string): ValidationIssue[] {
  const operation = definitions.operations[name] as OperationDefinition;
  return listExpressions(definitions, name).flatMap((expression) => {
    const absentNames = listAbsentFactNames(definitions, operation, expression);
    const message = findError(expression, operation, absentNames);
    const { path, policy } = expression;
    const suffix = policy ? ` (in the operation ${name})` : "";
    return message ? [{ path, message: message + suffix }] : [];
  });
}

/** One for each context that a shared policy reads, and that only its other operations require. */
export function listExpressionWarnings(definitions: Definitions): string[] {
  const warnings = Object.entries(definitions.operations).flatMap(([name, operation]) =>
    listExpressions(definitions, name).flatMap((expression) =>
      listAbsentFactNames(definitions, operation, expression).map(
        (factName) =>
          `The policy ${expression.policy} reads facts.${factName}, which the operation ${name} does not require. Nobody can approve a round in which that expression fails.`,
      ),
    ),
  );
  return [...new Set(warnings)];
}

/** The facts of a policy's expression that `operation` lacks, and another of its operations has. */
function listAbsentFactNames(
  { operations }: Definitions,
  operation: OperationDefinition,
  { source, policy }: OperationExpression,
): string[] {
  if (!policy) return [];
  const requiresFact = (definition: OperationDefinition, name: string): boolean =>
    listRequirements(definition).some(({ key }) => getFactName(key) === name);
  return listFactNames(source).filter(
    (name) =>
      !requiresFact(operation, name) &&
      Object.values(operations).some(
        (other) => listPolicyNames(other).includes(policy) && requiresFact(other, name),
      ),
  );
}

function findError(
  { source, type, policy, context }: OperationExpression,
  operation: OperationDefinition,
  absentFactNames: string[],
): string | undefined {
  const requirements = listRequirements(operation).filter(({ key }) => key !== context);
  const contexts = [...requirements, ...(context ? [{ key: context, fields: undefined }] : [])];
  // A name with a placeholder would be the proposer's choice.
  const namedContexts = contexts.filter(({ key }) => !getFactName(key).includes("{"));
  // Not the payload or the target: a proposer must not pick its own reviewer.
  const reviewerDeclarations: Record<string, Declaration> = {
    proposer: proposerDeclaration,
    facts: Object.fromEntries([
      ...namedContexts.map(({ key, fields = [""] }) => [
        getFactName(key),
        declarePaths(fields.map(parsePointer)),
      ]),
      ...absentFactNames.map((name) => [name, true]),
    ]),
  };
  const declarations: Record<string, Declaration> = {
    payload: declareSchema(operation.schema),
    target: {},
    targetParts: Object.fromEntries(
      listPartNames(operation.targetPattern).map((name) => [name, {}]),
    ),
    ...reviewerDeclarations,
  };
  const error = findExpressionError(source, policy ? reviewerDeclarations : declarations, type);
  if (error) return error;
  if (context && !listFactNames(source).includes(getFactName(context)))
    return `must read its context, as facts.${getFactName(context)}`;
  if (type === "bool" && listReferences(source).length === 0)
    return "reads no variable, so its result is the same for every action";
  for (const name of listFactNames(source)) {
    const keys = contexts.map(({ key }) => key).filter((key) => getFactName(key) === name);
    if (keys.length > 1) return `reads facts.${name}, which could be ${keys.join(" or ")}`;
  }
  return undefined;
}

function declarePaths(paths: string[][]): Declaration {
  if (paths.some((path) => path.length === 0)) return true;
  const groups = [...Map.groupBy(paths, ([key]) => key)];
  return Object.fromEntries(
    groups.map(([key, group]) => [key, declarePaths(group.map((path) => path.slice(1)))]),
  );
}

/** Only a schema that forbids other properties proves that a field is misspelt. */
function declareSchema(schema: Json | undefined): Declaration {
  const { properties, additionalProperties, patternProperties } = Object(schema);
  if (!properties || additionalProperties !== false || patternProperties) return true;
  return Object.fromEntries(
    Object.entries<Json>(properties).map(([name, child]) => [name, declareSchema(child)]),
  );
}
