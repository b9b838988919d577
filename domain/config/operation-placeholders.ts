import type { ValidationIssue } from "../api/validation.ts";
import { listPartNames, reservedPartNames } from "../target-pattern.ts";
import { findPlaceholderError, headerPlaceholderPattern, listPlaceholders } from "./connections.ts";
import type { DestinationDefinition } from "./destinations.ts";
import { isPointerPlaceholder } from "./job.ts";
import { listRequirements, type OperationDefinition } from "./operation.ts";

interface Definitions {
  destinations: Record<string, DestinationDefinition>;
  operations: Record<string, OperationDefinition>;
}

interface Template {
  text: string;
  path: PropertyKey[];
}

/** Finds the placeholders that an action could not fill. */
export function listPlaceholderIssues({
  destinations,
  operations,
}: Definitions): ValidationIssue[] {
  const operationEntries = Object.entries(operations);
  const users = Map.groupBy(operationEntries, ([, { destination }]) => destination);
  return [
    ...operationEntries.flatMap(([name, operation]) => listOperationIssues(name, operation)),
    ...Object.entries(destinations).flatMap(([name, destination]) =>
      listDestinationIssues(name, destination, users.get(name) ?? []),
    ),
  ];
}

function listOperationIssues(name: string, operation: OperationDefinition): ValidationIssue[] {
  const { targetPattern, exclusive, preconditions = [] } = operation;
  const templates: Template[] = [
    ...listRequirements(operation).map(({ key }, index) => ({
      text: key,
      path: ["requires", index],
    })),
    ...preconditions.map(({ context }, index) => ({
      text: context,
      path: ["preconditions", index, "context"],
    })),
    ...listTemplates(exclusive, ["exclusive"]),
  ];
  return templates.flatMap(({ text, path }) => {
    const message = findPlaceholderError(text, ["target", ...listPartNames(targetPattern)]);
    return message ? [{ path: ["operations", name, ...path], message }] : [];
  });
}

/** Every operation that uses an `http` destination must have the parts that it names. */
function listDestinationIssues(
  name: string,
  destination: DestinationDefinition,
  users: [string, OperationDefinition][],
): ValidationIssue[] {
  if (destination.type !== "http") return [];
  const { url, headers, match, job, lookup, fence } = destination;
  return listTemplates({ url, headers, match, job, lookup, fence }, []).flatMap((template) => {
    const messages =
      users.length === 0
        ? [findTemplateError(template, undefined)]
        : users.map(([user, { targetPattern }]) => {
            const error = findTemplateError(template, targetPattern);
            return error && `${error}, or a part of the targetPattern of ${user}`;
          });
    const message = messages.find(Boolean);
    return message ? [{ path: ["destinations", name, ...template.path], message }] : [];
  });
}

function findTemplateError(
  { text, path }: Template,
  targetPattern: string | undefined,
): string | undefined {
  const placeholders = [...reservedPartNames, ...listPartNames(targetPattern)];
  if (path[0] === "headers")
    return findPlaceholderError(text, placeholders, headerPlaceholderPattern);
  if (path.join(".") !== "job.url") return findPlaceholderError(text, placeholders);
  const pointers = listPlaceholders(text).filter(isPointerPlaceholder);
  const error = findPlaceholderError(text, [...placeholders, ...pointers]);
  return error && `${error}, or a JSON Pointer such as {/id}`;
}

function listTemplates(value: unknown, path: PropertyKey[]): Template[] {
  if (typeof value === "string") return [{ text: value, path }];
  return Object.entries(value ?? {}).flatMap(([key, child]) =>
    listTemplates(child, [...path, key]),
  );
}
