import { sql } from "kysely";
import type { Principal } from "../../domain/principal.ts";
import { deferQuery } from "../database/deferred-queries.ts";
import { lockHead } from "../database/heads.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";

// These order a principal's requests with changes to its grants and credentials. They are advisory
// locks because those queue fairly: overlapping `for share` row locks can starve a revocation.
// SQLite's transactions already exclude each other.

const acquireSharedLock = defineQuery((db, id: string) =>
  db.selectNoFrom(sql`pg_advisory_xact_lock_shared(hashtextextended(${id}, 0))`.as("lock")),
);

/** Blocks changes to the grants and credentials of principal `id`, from the next query of `transaction` until it ends. */
export async function lockPrincipalForShare(
  { engine }: Ledger,
  transaction: Queries,
  id: string,
): Promise<void> {
  if (engine === "postgres") await deferQuery(transaction, acquireSharedLock(transaction, id));
}

/** Reads principal `id` in order to change it, once its transactions in progress have ended. */
export async function lockPrincipal(
  ledger: Ledger,
  transaction: Queries,
  id: string,
): Promise<Principal | undefined> {
  if (ledger.engine === "postgres")
    await sql`select pg_advisory_xact_lock(hashtextextended(${id}, 0))`.execute(transaction);
  return lockHead(ledger, transaction, "principal", id);
}
