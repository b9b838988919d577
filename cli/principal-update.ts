import { CountersignError } from "../client/index.ts";
import type { Configuration } from "../domain/config/configuration.ts";
import { listRoles } from "../domain/config/policy.ts";
import { matchesPattern } from "../domain/patterns.ts";
import { extractGrants, type Grants, type Principal } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { createClient } from "./api-client.ts";
import { printToStderr, promptConfirmation, sanitizeLine } from "./output/terminal.ts";

/** Replaces a principal's grants or, with `add`, extends them. Removing any requires `yes` or confirmation. */
export async function updatePrincipal(
  id: string,
  requested: Partial<Grants>,
  { add, yes }: { add?: boolean; yes?: boolean },
): Promise<Principal> {
  const { admin } = createClient();
  const existing = await admin.getPrincipal(id).catch((error: unknown) => {
    if (error instanceof CountersignError && error.code === "not-found") return undefined;
    throw error;
  });
  const kind = requested.kind ?? existing?.kind;
  if (!kind) throw new Problem("invalid", `There is no principal ${id}. To create it, add --kind.`);
  const current = existing ? extractGrants(existing) : {};
  const grants = { ...(add ? mergeGrants(current, requested) : requested), kind };

  for (const warning of listUnknownNames(requested, await admin.getConfiguration()))
    printToStderr(`Warning: ${sanitizeLine(warning)}`);
  const removed = listRemovedGrants(current, grants);
  if (removed.length > 0) {
    const message = sanitizeLine(`This removes from ${id}: ${removed.join("; ")}.`);
    if (yes) printToStderr(message);
    else
      await promptConfirmation(
        `${message}${add ? "" : " --add would keep its other grants."} Continue?`,
        `${message} Add --yes to confirm${add ? "" : ", or --add to keep its other grants"}.`,
      );
  }
  // With `version`, a concurrent change or revocation is not overwritten.
  return admin.putPrincipal(id, grants, { version: existing?.version ?? 0 });
}

function mergeGrants(current: Partial<Grants>, added: Partial<Grants>): Partial<Grants> {
  const entries = Object.entries(added).map(([key, value]) => {
    const currentValue = current[key as keyof Grants];
    const isList = Array.isArray(currentValue) && Array.isArray(value);
    return [key, isList ? [...new Set([...currentValue, ...value])] : value];
  });
  return { ...current, ...Object.fromEntries(entries) };
}

/** Describes each value of `before` that `after` lacks or replaces. */
function listRemovedGrants(before: Partial<Grants>, after: Partial<Grants>): string[] {
  return Object.entries(before).flatMap(([key, value]) => {
    const keptValues = [after[key as keyof Grants]].flat();
    const removedValues = [value].flat().filter((item) => item && !keptValues.includes(item));
    if (removedValues.length === 0) return [];
    return value === true ? key : `${key} ${removedValues.join(", ")}`;
  });
}

/** Describes each role and operation pattern that has no effect under `configuration`. */
function listUnknownNames(grants: Partial<Grants>, configuration: Configuration): string[] {
  const policyRoles = Object.values(configuration.policies).flatMap((policy) => [
    ...listRoles(policy),
    ...(policy.delegateRoles ?? []),
    ...(policy.override?.roles ?? []),
  ]);
  const roles = [...new Set(policyRoles)];
  const operations = Object.keys(configuration.operations);
  const roleWarnings = (grants.roles ?? [])
    .filter((role) => !roles.includes(role))
    .map((role) => `--role ${role} is in no policy. Roles: ${roles.join(", ") || "none"}.`);
  const operationWarnings = (["proposes", "reads", "operates"] as const).flatMap((permission) =>
    (grants[permission] ?? [])
      .filter((pattern) => !operations.some((operation) => matchesPattern(pattern, operation)))
      .map(
        (pattern) =>
          `--${permission} ${pattern} matches no operation. Operations: ${operations.join(", ") || "none"}.`,
      ),
  );
  return [...roleWarnings, ...operationWarnings];
}
