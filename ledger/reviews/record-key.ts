import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { purgeErasedPages } from "./erasure.ts";

const publicKeySubject = "record-public-key";
/** Release 0.1.0 stored the private key's seed under this subject. */
const legacySeedSubject = "record-key";

async function readValue({ db }: Ledger, subject: string): Promise<string | undefined> {
  const row = await db
    .selectFrom("heads")
    .select("value")
    .where("subject", "=", subject)
    .executeTakeFirst();
  return row && JSON.parse(row.value);
}

/** The public half of the key that every server of this ledger must sign with. */
export function readRecordPublicKey(ledger: Ledger): Promise<string | undefined> {
  return readValue(ledger, publicKeySubject);
}

/** Without `replace`, a key that is already set stays. */
export async function setRecordPublicKey(
  { db }: Ledger,
  publicKey: string,
  { replace = false } = {},
): Promise<void> {
  const value = JSON.stringify(publicKey);
  await runTransaction(db, (transaction) =>
    transaction
      .insertInto("heads")
      .values({ subject: publicKeySubject, value })
      .onConflict((conflict) =>
        replace ? conflict.column("subject").doUpdateSet({ value }) : conflict.doNothing(),
      )
      .execute(),
  );
}

export function readLegacyRecordSeed(ledger: Ledger): Promise<string | undefined> {
  return readValue(ledger, legacySeedSubject);
}

export async function eraseLegacyRecordSeed(ledger: Ledger): Promise<void> {
  await runTransaction(ledger.db, (transaction) =>
    transaction.deleteFrom("heads").where("subject", "=", legacySeedSubject).execute(),
  );
  await purgeErasedPages(ledger);
}
