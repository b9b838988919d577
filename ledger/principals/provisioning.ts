import { hashJson } from "../../domain/digest.ts";
import { defaultAccessLifetime } from "../../domain/policy/access-expiry.ts";
import { extractGrants, Grants, isRevoked, type Principal } from "../../domain/principal.ts";
import { Id } from "../../domain/values.ts";
import { appendAdministrationEvent } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { findPrincipalsByEmail } from "./directory.ts";
import {
  type Account,
  findIdentity,
  insertIdentity,
  lockPrincipalIdentity,
  type ProviderGrants,
} from "./identities.ts";
import { lockPrincipal } from "./locks.ts";
import { writePrincipal } from "./principals.ts";
import { buildProviderAccess, writeProviderAccess } from "./provider-access.ts";

export class ProvisioningError extends Error {
  readonly code: "no-access" | "conflict" | "revoked";

  constructor(code: ProvisioningError["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/**
 * Finds or creates the principal of `account`, synchronizes its roles with the account's groups,
 * and renews its access for `accessLifetime`.
 */
export async function provisionPrincipal(
  ledger: Ledger,
  account: Account,
  accessLifetime = defaultAccessLifetime,
): Promise<Principal> {
  const principal = await runTransaction(ledger.db, async (transaction) => {
    const id =
      (await findIdentity(transaction, account))?.principal ??
      (await linkOrCreatePrincipal({ ...ledger, db: transaction }, account));
    const before = (await lockPrincipal(ledger, transaction, id)) as Principal;
    if (isRevoked(before)) throw new ProvisioningError("revoked", `${id} has been revoked.`);
    // Read again under the lock, which excludes concurrent sign-ins and administrators' changes.
    const identity = await findIdentity(transaction, account);
    if (before.kind !== "human" || identity?.principal !== id)
      throw new ProvisioningError(
        "conflict",
        `Principal ${id} is no longer a human principal linked to this account.`,
      );
    const providerGrants = JSON.parse(identity.given);
    const after = await syncProviderGrants(ledger, transaction, before, providerGrants, account);
    const providerAccess = buildProviderAccess(ledger.now(), accessLifetime);
    return writeProviderAccess(transaction, after, providerAccess);
  });
  ledger.committed.emit("fanOut");
  return principal;
}

/** Runs at an account's first sign-in, the only time that its email selects the principal. */
async function linkOrCreatePrincipal(ledger: Ledger, account: Account): Promise<string> {
  const { issuer, subject, email, isEmailVerified } = account;
  const [match, secondMatch] = email ? await findPrincipalsByEmail(ledger, email) : [];
  if (!match) return createPrincipal(ledger, account);

  const throwConflict = (reason: string): never => {
    throw new ProvisioningError(
      "conflict",
      `The account's email matches principal ${match.id}, but ${reason}.`,
    );
  };
  if (!isEmailVerified)
    throwConflict(
      "the provider has not verified it, and COUNTERSIGN_OIDC_TRUSTED_EMAIL_DOMAINS does not apply",
    );
  if (secondMatch) throwConflict(`it also matches principal ${secondMatch.id}`);
  if (match.administrator || match.kind !== "human")
    throwConflict("that principal is an administrator or is not human");
  const previousIdentity = await lockPrincipalIdentity(ledger, match.id);
  // An existing link is replaced only if it is to a different issuer.
  if (previousIdentity?.issuer !== issuer)
    await insertIdentity(ledger, undefined, match.id, account, previousIdentity);
  else if (previousIdentity.subject !== subject)
    throwConflict("that principal is linked to another account of the same issuer");
  return match.id;
}

async function createPrincipal(ledger: Ledger, account: Account): Promise<string> {
  const { issuer, subject, email, isEmailVerified, roles, isAuditor } = account;
  if (roles.length === 0 && !isAuditor)
    throw new ProvisioningError("no-access", "None of the account's groups is mapped to a role.");
  const address = isEmailVerified ? email : undefined;
  const id = Id.safeParse(address).data ?? `oidc-${hashJson([issuer, subject]).slice(-16)}`;
  const providerGrants: ProviderGrants = { roles: {}, name: id };
  // Inserted first: of two concurrent sign-ins, the second conflicts here and is retried.
  await ledger.db
    .insertInto("identities")
    .values({ principal: id, issuer, subject, given: JSON.stringify(providerGrants) })
    .execute();
  if (await lockPrincipal(ledger, ledger.db, id))
    throw new ProvisioningError("conflict", `There is already a principal ${id}.`);
  const aliases = address && address !== id ? [address] : [];
  const grants = Grants.parse({ kind: "human", name: id, aliases });
  await writePrincipal(ledger, ledger.db, undefined, id, grants);
  await appendAdministrationEvent(ledger, ledger.db, `principal/${id}`, {
    type: "account-connected",
    issuer,
    subject,
  });
  return id;
}

/** Updates the grants that the provider set, and preserves those that were set manually. */
async function syncProviderGrants(
  ledger: Ledger,
  transaction: Queries,
  before: Principal,
  providerGrants: ProviderGrants,
  account: Account,
): Promise<Principal> {
  const manualRoles = before.roles.filter(
    (role) => providerGrants.roles[role] !== before.heldSince[role],
  );
  const groupRoles = before.administrator
    ? []
    : account.roles.filter((role) => !manualRoles.includes(role));
  const allRoles = [...manualRoles, ...groupRoles];
  const name = account.name ?? providerGrants.name ?? before.id;
  const email = account.isEmailVerified ? account.email : undefined;
  const isProviderManaged = (key: "name" | "email"): boolean =>
    [undefined, providerGrants[key]].includes(before[key]);
  const isManualAuditor = before.auditor && !providerGrants.auditor;
  const auditor = (account.isAuditor && !isManualAuditor) || undefined;
  const after = await writePrincipal(ledger, transaction, undefined, before.id, {
    ...extractGrants(before),
    // Preserves the order, so that a sign-in that changes nothing appends no event.
    roles: [...new Set([...before.roles.filter((role) => allRoles.includes(role)), ...allRoles])],
    ...((auditor || providerGrants.auditor) && { auditor }),
    ...(isProviderManaged("name") && { name }),
    ...(isProviderManaged("email") && { email }),
  });
  const roles = Object.fromEntries(groupRoles.map((role) => [role, after.heldSince[role]]));
  await transaction
    .updateTable("identities")
    .set({ given: JSON.stringify({ roles, auditor, name, email }) })
    .where("principal", "=", before.id)
    .execute();
  return after;
}
