import { sql } from "kysely";
import type { Principal } from "../../domain/principal.ts";
import { addDuration, formatIsoTime } from "../../domain/values.ts";
import { writeHead } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { lockPrincipal } from "./locks.ts";

type ProviderAccess = Principal["providerAccess"];

export function buildProviderAccess(renewedAtMs: number, lifetime: string): ProviderAccess {
  const renewedAt = formatIsoTime(renewedAtMs);
  return { renewedAt, expiresAt: formatIsoTime(addDuration(renewedAt, lifetime)) };
}

/** `before` must be locked. Its version stays the same, since no grant changes. */
export async function writeProviderAccess(
  transaction: Queries,
  before: Principal,
  providerAccess: ProviderAccess,
): Promise<Principal> {
  const after = { ...before, providerAccess };
  await writeHead(transaction, `principal/${before.id}`, before, after);
  return after;
}

/**
 * Stores the expiry that follows from `lifetime` for each principal with an account, since workers
 * do not have the provider's settings. If 0.1.0 connected the account, no sign-in time was stored,
 * so the period starts now and the upgrade locks nobody out.
 */
export async function applyAccessLifetime(ledger: Ledger, lifetime: string): Promise<void> {
  const selectConnected = (db: Queries) =>
    db
      .selectFrom("identities")
      .innerJoin("heads", (join) => join.on("heads.subject", "=", sql`'principal/' || principal`))
      .select("value");
  const recomputeAccess = ({ providerAccess }: Principal): ProviderAccess =>
    buildProviderAccess(
      providerAccess ? Date.parse(providerAccess.renewedAt) : ledger.now(),
      lifetime,
    );
  for (const { value } of await selectConnected(ledger.db).execute()) {
    const principal: Principal = JSON.parse(value);
    if (principal.providerAccess?.expiresAt === recomputeAccess(principal)?.expiresAt) continue;
    await runTransaction(ledger.db, async (db) => {
      const before = (await lockPrincipal(ledger, db, principal.id)) as Principal;
      // The account may have been disconnected before the lock was taken.
      if (await selectConnected(db).where("principal", "=", before.id).executeTakeFirst())
        await writeProviderAccess(db, before, recomputeAccess(before));
    });
  }
}
