import { listRequiredRoles } from "../../domain/config/changes.ts";
import type { Configuration } from "../../domain/config/configuration.ts";
import { diffPrincipals } from "../../domain/config/principals.ts";
import { toCanonicalJson } from "../../domain/digest.ts";
import { extractGrants, type Grants, matchesName } from "../../domain/principal.ts";
import { getOwnValue } from "../../domain/values.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { writeRevocation } from "./credentials.ts";
import { listAllPrincipals } from "./directory.ts";
import { lockPrincipal } from "./locks.ts";
import { writePrincipal } from "./principals.ts";

/**
 * Writes the principals whose entry changed, and revokes those whose entry was removed. An unchanged
 * entry is not written, so that applying a configuration never undoes a revocation.
 */
export async function writeConfiguredPrincipals(
  ledger: Ledger,
  transaction: Queries,
  actorId: string | undefined,
  before: Configuration | undefined,
  after: Configuration,
): Promise<void> {
  const { changed, removedIds } = diffPrincipals(before?.principals, after.principals);
  for (const id of removedIds) await writeRevocation(ledger, transaction, actorId, id);
  // An alias or address can move to another principal, so all are released before any is assigned.
  for (const [id, grants] of changed) {
    const current = await lockPrincipal(ledger, transaction, id);
    if (!current) continue;
    const aliases = grants.aliases.filter((alias) => current.aliases.includes(alias));
    const email = current.email === grants.email ? grants.email : undefined;
    if (aliases.length < current.aliases.length || email !== current.email)
      await writePrincipal(ledger, transaction, actorId, id, {
        ...grants,
        name: grants.name ?? id,
        aliases,
        email,
      });
  }
  for (const [id, grants] of changed)
    await writePrincipal(ledger, transaction, actorId, id, grants);
}

/** Omits `name` and `email`, which a sign-in provider sets. */
function serializeRights(grants: Grants | undefined): string {
  return toCanonicalJson({ ...grants, name: undefined, email: undefined });
}

/** What is unexpected about the principals that the ledger would have after applying `after`. */
export async function listPrincipalWarnings(
  ledger: Ledger,
  before: Configuration,
  after: Configuration,
): Promise<string[]> {
  const { changed, removedIds } = diffPrincipals(before.principals, after.principals);
  const stored = await listAllPrincipals(ledger);
  const grantsById = new Map(stored.map((principal) => [principal.id, extractGrants(principal)]));
  const warnings = removedIds.map((id) => `This revokes the grants, tokens and keys of ${id}.`);
  for (const id of removedIds) grantsById.delete(id);
  for (const [id, grants] of changed) {
    const storedRights = serializeRights(grantsById.get(id));
    const entries = [getOwnValue(before.principals, id), grants];
    if (grantsById.has(id) && !entries.map(serializeRights).includes(storedRights))
      warnings.push(
        `This replaces the grants of ${id}, which were set or revoked outside the configuration.`,
      );
    grantsById.set(id, grants);
  }

  const principals = [...grantsById].map(([id, grants]) => ({ ...grants, id }));
  for (const [id, grants] of Object.entries(after.principals ?? {})) {
    if (serializeRights(grantsById.get(id)) !== serializeRights(grants))
      warnings.push(
        `The grants of ${id} were changed outside the configuration, and stay so until its entry changes.`,
      );
    const { manager } = grants;
    if (
      manager &&
      !grantsById.has(manager) &&
      !principals.some((other) => matchesName(other, manager))
    )
      warnings.push(`The manager of ${id}, ${manager}, is not a principal.`);
  }
  const heldRoles = new Set(principals.flatMap(({ roles }) => roles));
  const unheldRoles = listRequiredRoles(after).filter((role) => !heldRoles.has(role));
  return [...warnings, ...unheldRoles.map((role) => `Nobody holds the role ${role}.`)];
}
