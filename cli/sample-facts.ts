import { getFactName } from "../domain/config/operation-expressions.ts";
import { Problem } from "../domain/problem.ts";
import { getOwnValue, type Json } from "../domain/values.ts";

/** The facts of each dependency of a dry run: those of `givenFacts`, by key or name, or placeholders. */
export function resolveSampleFacts(
  dependencies: { key: string; fields?: string[] }[],
  givenFacts: Record<string, Json>,
): [key: string, facts: Json][] {
  const groups = Map.groupBy(dependencies, ({ key }) => key);
  const keys = [...groups.keys()];
  const unknownName = Object.keys(givenFacts).find(
    (name) => !keys.some((key) => name === key || name === getFactName(key)),
  );
  if (unknownName !== undefined) {
    throw new Problem(
      "invalid",
      `--facts ${unknownName}: the action has no such context. It has ${keys.join(", ") || "none"}.`,
    );
  }
  return Array.from(groups, ([key, group]) => [
    key,
    getOwnValue(givenFacts, key) ??
      getOwnValue(givenFacts, getFactName(key)) ??
      buildPlaceholderFacts(group.flatMap(({ fields = [] }) => fields)),
  ]);
}

/** Builds facts that contain each JSON Pointer in `fields`: a review cannot depend on an absent field. */
function buildPlaceholderFacts(fields: string[]): Json {
  const facts = Object.create(null);
  for (const field of fields) {
    let node = facts;
    for (const segment of field.split("/").slice(1))
      node = node[segment.replaceAll("~1", "/").replaceAll("~0", "~")] ??= Object.create(null);
  }
  return structuredClone(facts);
}
