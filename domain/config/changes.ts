import type { ApplyResult } from "../api/queries.ts";
import { toCanonicalJson } from "../digest.ts";
import { type Difference, diffJson, formatPointer, resolvePointer } from "../pointers.ts";
import { listHeldRoles } from "../policy/reviewers.ts";
import { getOwnValue, type Json } from "../values.ts";
import type { Configuration } from "./configuration.ts";
import { listPolicyNames, listRoutes, type Route } from "./operation.ts";

import { maskUrlTokens } from "./url-secrets.ts";

/** Lists each value that differs, sorted by pointer. An array whose length differs is listed whole. */
export function listDifferences(
  before: Configuration,
  after: Configuration,
): ApplyResult["differences"] {
  // An earlier release stored a URL's secret path, and this list is printed in logs.
  const maskedBefore: Json = JSON.parse(JSON.stringify(before), (key, value) =>
    key === "url" && typeof value === "string" ? maskUrlTokens(value) : value,
  );
  const listAt = (difference: Difference, pointer: string): ApplyResult["differences"] => {
    if (difference === false) return [];
    const [oldValue, newValue] = [maskedBefore, after as Json].map((configuration) =>
      resolvePointer(configuration, pointer),
    );
    const isResized =
      Array.isArray(oldValue) && Array.isArray(newValue) && oldValue.length !== newValue.length;
    if (difference === true || isResized) return [{ pointer, before: oldValue, after: newValue }];
    return Object.keys(difference)
      .sort(new Intl.Collator("en", { numeric: true }).compare)
      .flatMap((key) => listAt(difference[key] as Difference, pointer + formatPointer([key])));
  };
  return listAt(diffJson(before as Json, after as Json), "");
}

/** Lists the roles that the policies in use name, and do not assign. */
export function listRequiredRoles({ operations, policies }: Configuration): string[] {
  const names = Object.values(operations).flatMap(listPolicyNames);
  return [...new Set(names.flatMap((name) => listHeldRoles(policies[name] ?? {})))];
}

/** The routes that decide which actions of `name` skip review: those up to its last `rule: none`. */
function listExemptionRoutes(
  { operations, policies }: Configuration,
  name: string,
): (Omit<Route, "use"> & { isUnreviewed: boolean })[] {
  const operation = getOwnValue(operations, name);
  const routes = (operation ? listRoutes(operation) : []).map(({ use, ...conditions }) => ({
    ...conditions,
    isUnreviewed: use !== undefined && policies[use]?.rule === "none",
  }));
  return routes.slice(0, routes.findLastIndex(({ isUnreviewed }) => isUnreviewed) + 1);
}

/** Lists the existing operations that run some actions without review, and now different ones. */
export function listChangedExemptions(before: Configuration, after: Configuration): string[] {
  return Object.keys(before.operations).filter((name) => {
    const routes = listExemptionRoutes(after, name);
    return (
      routes.length > 0 &&
      toCanonicalJson(routes) !== toCanonicalJson(listExemptionRoutes(before, name))
    );
  });
}
