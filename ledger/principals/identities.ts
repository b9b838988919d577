import type { Selectable } from "kysely";
import { z } from "zod";
import { defaultAccessLifetime } from "../../domain/policy/access-expiry.ts";
import { isRevoked, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { appendAdministrationEvent } from "../database/chains.ts";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { lockPrincipal } from "./locks.ts";
import { getPrincipal } from "./principals.ts";
import { buildProviderAccess, writeProviderAccess } from "./provider-access.ts";
import { deleteTokens } from "./tokens.ts";

export const AccountSubject = z
  .string()
  .regex(/^[ -~]{1,255}$/, "must be 1 to 255 ASCII characters");

/** An OpenID provider's claims about a user. Only `issuer` and `subject` identify the user. */
export interface Account {
  issuer: string;
  subject: string;
  name?: string;
  /** In lower case. */
  email?: string;
  isEmailVerified: boolean;
  /** The roles mapped from the user's groups. */
  roles: string[];
  isAuditor?: boolean;
}

type AccountId = Pick<Account, "issuer" | "subject">;
type IdentityRow = Selectable<Tables["identities"]>;

/** The grants that the provider set and may therefore change. Stored in `identities.given`. */
export interface ProviderGrants {
  /** Each role's `heldSince` version. A role that is granted again manually no longer matches. */
  roles: Principal["heldSince"];
  auditor?: boolean;
  name?: string;
  email?: string;
}

const emptyProviderGrantsJson = JSON.stringify({ roles: {} } satisfies ProviderGrants);

export function findIdentity(
  db: Queries,
  { issuer, subject }: AccountId,
): Promise<IdentityRow | undefined> {
  return db
    .selectFrom("identities")
    .selectAll()
    .where("issuer", "=", issuer)
    .where("subject", "=", subject)
    .executeTakeFirst();
}

/** Locks principal `id`, so that its identity row cannot change until the transaction ends. */
export async function lockPrincipalIdentity(
  ledger: Ledger,
  id: string,
): Promise<IdentityRow | undefined> {
  await lockPrincipal(ledger, ledger.db, id);
  return ledger.db
    .selectFrom("identities")
    .selectAll()
    .where("principal", "=", id)
    .executeTakeFirst();
}

/**
 * Links `account` to principal `id` at an administrator's request, replacing its previous account.
 * Its access expires after `accessLifetime` unless it signs in.
 */
export function connectAccount(
  ledger: Ledger,
  actorId: string,
  id: string,
  account: AccountId,
  accessLifetime = defaultAccessLifetime,
): Promise<void> {
  return runTransaction(ledger.db, async (db) => {
    const transactionLedger = { ...ledger, db };
    const previousIdentity = await lockPrincipalIdentity(transactionLedger, id);
    if ((await getPrincipal(transactionLedger, id)).kind !== "human")
      throw new Problem("conflict", `${id} is not human, so it cannot sign in with OpenID.`);
    const accountIdentity = await findIdentity(db, account);
    if (accountIdentity?.principal === id) return;
    if (accountIdentity) {
      const ownerId = accountIdentity.principal;
      if (!isRevoked((await lockPrincipal(ledger, db, ownerId)) as Principal))
        throw new Problem("conflict", `The account is connected to ${ownerId}. Revoke that first.`);
      await deleteIdentity(transactionLedger, actorId, accountIdentity);
    }
    await insertIdentity(transactionLedger, actorId, id, account, previousIdentity);
    const providerAccess = buildProviderAccess(ledger.now(), accessLifetime);
    await writeProviderAccess(db, await getPrincipal(transactionLedger, id), providerAccess);
  });
}

/** Afterwards the access of principal `id` does not expire, and the roles of its groups are its own. */
export function disconnectAccount(ledger: Ledger, actorId: string, id: string): Promise<void> {
  return runTransaction(ledger.db, async (db) => {
    const identity = await lockPrincipalIdentity({ ...ledger, db }, id);
    if (!identity) throw new Problem("not-found", `${id} is not connected to an OpenID account.`);
    await deleteIdentity({ ...ledger, db }, actorId, identity);
  });
}

export async function insertIdentity(
  ledger: Ledger,
  actorId: string | undefined,
  id: string,
  { issuer, subject }: AccountId,
  previousIdentity: IdentityRow | undefined,
): Promise<void> {
  if (previousIdentity) await deleteIdentity(ledger, actorId, previousIdentity);
  await ledger.db
    .insertInto("identities")
    .values({
      principal: id,
      issuer,
      subject,
      given: previousIdentity?.given ?? emptyProviderGrantsJson,
    })
    .execute();
  await appendAdministrationEvent(ledger, ledger.db, `principal/${id}`, {
    type: "account-connected",
    principal: actorId,
    issuer,
    subject,
  });
}

/** Also revokes the principal's sessions, which would keep the account's user signed in. */
async function deleteIdentity(
  ledger: Ledger,
  actorId: string | undefined,
  { principal: id, issuer, subject }: IdentityRow,
): Promise<void> {
  const { db } = ledger;
  await db.deleteFrom("identities").where("principal", "=", id).execute();
  await appendAdministrationEvent(ledger, db, `principal/${id}`, {
    type: "account-disconnected",
    issuer,
    subject,
    principal: actorId,
  });
  await writeProviderAccess(db, await getPrincipal(ledger, id), undefined);
  await deleteTokens(ledger, db, actorId, id, { purpose: "session" });
}
