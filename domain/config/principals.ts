import { z } from "zod";
import { toCanonicalJson } from "../digest.ts";
import { bootstrapAdministratorId, findGrantsIssue, Grants, listAddresses } from "../principal.ts";
import { getOwnValue, Id } from "../values.ts";

/** All of them are written in one transaction, which holds a lock for each. */
const maxPrincipals = 1000;

export const ConfiguredPrincipals = z.record(Id, Grants).superRefine((principals, context) => {
  const addIssue = (path: PropertyKey[], message: string): void =>
    context.addIssue({ code: "custom", path, message });
  const entries = Object.entries(principals);
  if (entries.length > maxPrincipals)
    return addIssue([], `has ${entries.length} entries; the limit is ${maxPrincipals}`);
  const nameOwners = new Map(entries.map(([id]) => [id, id]));
  const addressOwners = new Map<string, string>();
  for (const [id, grants] of entries) {
    if (id === bootstrapAdministratorId)
      addIssue([id], "is the first administrator, and cannot be changed");
    const issue = findGrantsIssue(id, grants);
    if (issue) addIssue([id, issue.key], issue.message);
    grants.aliases.forEach((alias, index) => {
      const owner = nameOwners.getOrInsert(alias, id);
      if (owner !== id) addIssue([id, "aliases", index], `is the ID or an alias of ${owner}`);
    });
    for (const address of grants.administrator ? [] : listAddresses({ ...grants, id })) {
      const owner = addressOwners.getOrInsert(address, id);
      if (owner !== id) addIssue([id], `shares the email address ${address} with ${owner}`);
    }
  }
});
export type ConfiguredPrincipals = z.infer<typeof ConfiguredPrincipals>;

/** The entries of `after` that are new or differ, and the IDs that only `before` has. */
export function diffPrincipals(
  before: ConfiguredPrincipals = {},
  after: ConfiguredPrincipals = {},
): { changed: [string, Grants][]; removedIds: string[] } {
  return {
    changed: Object.entries(after).filter(
      ([id, grants]) =>
        toCanonicalJson(getOwnValue(before, id) ?? null) !== toCanonicalJson(grants),
    ),
    removedIds: Object.keys(before).filter((id) => !Object.hasOwn(after, id)),
  };
}
