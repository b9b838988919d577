import { toCanonicalJson } from "../../domain/digest.ts";
import {
  applyGrants,
  bootstrapAdministratorId,
  findGrantsIssue,
  type Grants,
  isActive,
  isRevoked,
  listAddresses,
  type Principal,
} from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { sealContent } from "../../domain/review/events.ts";
import type { Json } from "../../domain/values.ts";
import { appendAdministrationEvent, generateSalt } from "../database/chains.ts";
import { lockHead, readHead, writeHead } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { requestFanOut } from "../reviews/fan-outs.ts";
import { requestAssigneeFanOuts } from "./assignee-fan-outs.ts";
import { lockPrincipal } from "./locks.ts";

/**
 * Replaces a principal's grants. `actorId` is undefined when Countersign itself makes the change.
 * With `expectedVersion`, it changes only a principal at that version; 0 means none.
 */
export async function putPrincipal(
  ledger: Ledger,
  actorId: string | undefined,
  id: string,
  grants: Grants,
  expectedVersion?: number,
): Promise<Principal> {
  const principal = await runTransaction(ledger.db, (transaction) =>
    writePrincipal(ledger, transaction, actorId, id, grants, { expectedVersion }),
  );
  ledger.committed.emit("fanOut");
  return principal;
}

export async function writePrincipal(
  ledger: Ledger,
  transaction: Queries,
  actorId: string | undefined,
  id: string,
  grants: Grants,
  { expectedVersion, isRevocation }: { expectedVersion?: number; isRevocation?: boolean } = {},
): Promise<Principal> {
  const issue = findGrantsIssue(id, grants);
  if (issue) throw new Problem("invalid", `/${issue.key}: ${issue.message}.`);
  const before = await lockPrincipal(ledger, transaction, id);
  const after = applyGrants(id, before, grants);
  if (
    before &&
    !(isRevocation && isActive(before)) &&
    toCanonicalJson({ ...after, version: 0 }) === toCanonicalJson({ ...before, version: 0 })
  )
    return before;
  const version = before?.version ?? 0;
  if ((expectedVersion ?? version) !== version)
    throw new Problem(
      "conflict",
      `${id} has changed: its version is ${version}; expected ${expectedVersion}. Nothing was changed.`,
    );
  if (before && id === bootstrapAdministratorId) {
    throw new Problem("conflict", `${id} is the first administrator, and cannot be changed.`);
  }
  const subject = `principal/${id}` as const;
  const sealed = sealContent(grants as Json, generateSalt());
  await writeHead(transaction, subject, before, after);
  await updateAliasHeads(ledger, transaction, before, after);
  // A sign-in must not fail because of the address that a provider reports. The rules count
  // principals that share one as one person.
  await updateAddressHeads(ledger, transaction, before, after, actorId === undefined);
  await updateRoleHeads(ledger, transaction, before, after);
  const change = { principal: actorId, version: after.version, content: sealed.digest };
  await appendAdministrationEvent(
    ledger,
    transaction,
    subject,
    { type: "grants-changed", ...change },
    sealed,
  );
  if (before) await requestFanOut(transaction, subject);
  await requestAssigneeFanOuts(transaction, before, after);
  return after;
}

/** IDs and aliases share one namespace, so that `onBehalfOf` resolves to a single principal. */
async function updateAliasHeads(
  ledger: Ledger,
  transaction: Queries,
  before: Principal | undefined,
  { id, aliases }: Principal,
): Promise<void> {
  const names = new Set([id, ...aliases]);
  for (const name of [...new Set([...names, ...(before?.aliases ?? [])])].sort()) {
    const owner = await lockHead(ledger, transaction, "alias", name);
    if (owner && owner.principal !== id)
      throw new Problem("conflict", `${name} is already the ID or an alias of ${owner.principal}.`);
    await writeHead(transaction, `alias/${name}`, owner, names.has(name) ? { principal: id } : {});
  }
}

/** Indexes the email addresses of those who may review, so that each resolves to one person. */
async function updateAddressHeads(
  ledger: Ledger,
  transaction: Queries,
  before: Principal | undefined,
  after: Principal,
  allowsDuplicates: boolean,
): Promise<void> {
  const listIndexedAddresses = (principal: Principal | undefined): Set<string> =>
    new Set(
      !principal || principal.administrator || isRevoked(principal) ? [] : listAddresses(principal),
    );
  const addresses = listIndexedAddresses(after);
  for (const address of [...addresses.symmetricDifference(listIndexedAddresses(before))].sort()) {
    const head = await lockHead(ledger, transaction, "address", address);
    const principals = head?.principals.filter((id) => id !== after.id) ?? [];
    if (addresses.has(address)) {
      if (principals.length > 0 && !allowsDuplicates)
        throw new Problem(
          "conflict",
          `${address} is already an email address of ${principals[0]}. Give one person one principal.`,
        );
      principals.push(after.id);
    }
    await writeHead(
      transaction,
      `address/${address}`,
      head,
      principals.length > 0 ? { principals } : {},
    );
  }
}

async function updateRoleHeads(
  ledger: Ledger,
  transaction: Queries,
  before: Principal | undefined,
  { id, kind, roles }: Principal,
): Promise<void> {
  for (const role of [...new Set([...roles, ...(before?.roles ?? [])])].sort()) {
    const head = await lockHead(ledger, transaction, "role", role);
    const otherHolders = head?.holders.filter((holder) => holder.id !== id) ?? [];
    await writeHead(transaction, `role/${role}`, head, {
      holders: roles.includes(role) ? [...otherHolders, { id, kind }] : otherHolders,
    });
  }
}

export async function getPrincipal({ db }: Ledger, id: string): Promise<Principal> {
  return requireExistingPrincipal(id, await readHead(db, "principal", id));
}

export function requireExistingPrincipal(id: string, principal: Principal | undefined): Principal {
  if (!principal) throw new Problem("not-found", `There is no principal ${id}.`);
  return principal;
}

export async function listPrincipals(
  { db }: Ledger,
  after = "",
): Promise<{ principals: Principal[]; next: string | null }> {
  const pageSize = 500;
  const rows = await db
    .selectFrom("heads")
    .select("value")
    .where("subject", ">", `principal/${after}`)
    .where("subject", "<", "principal/~")
    .orderBy("subject")
    .limit(pageSize)
    .execute();
  const principals: Principal[] = rows.map(({ value }) => JSON.parse(value));
  return { principals, next: principals[pageSize - 1]?.id ?? null };
}
