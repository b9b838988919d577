import { randomBytes, randomUUID } from "node:crypto";
import type { Database } from "./connection.ts";
import { runTransaction } from "./transactions.ts";

/** About the size of the largest request. A small row could fit in a free page of a full disk. */
const probeBytes = 2 ** 20;

/** After a storage failure, rejects with its cause until a write succeeds. Otherwise it does nothing. */
export async function checkWritable({ db, storage }: Database): Promise<void> {
  if (!storage.failure) return;
  const subject = `write-check/${randomUUID()}`;
  const value = randomBytes(probeBytes).toString("base64");
  await runTransaction(db, async (transaction) => {
    await transaction.insertInto("heads").values({ subject, value }).execute();
    await transaction.deleteFrom("heads").where("subject", "=", subject).execute();
  });
  storage.failure = undefined;
}
