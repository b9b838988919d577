import { sql } from "kysely";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { buildWatchTag } from "../search/tags.ts";

const hasSignals = sql<boolean>`exists (select 1 from fan_out_signals where subject = fan_outs.subject)`;

/** Upserts one row, regardless of how many reviews depend on `subject`. */
export async function requestFanOut(transaction: Queries, subject: string): Promise<void> {
  await transaction
    .insertInto("fan_outs")
    .values({ subject, requested: 1, serving: 0, after: 0 })
    .onConflict((conflict) =>
      conflict.column("subject").doUpdateSet({ requested: sql`fan_outs.requested + 1` }),
    )
    .execute();
}

/** Returns the subjects of the fan-outs that have work. Deletes those with no dependent and no signal. */
export async function listPendingFanOuts({ db }: Ledger): Promise<string[]> {
  const hasWork = sql<boolean>`(exists (select 1 from tags where tag = ${buildWatchTag("")} || subject)
    or ${hasSignals})`;
  const rows = await db
    .selectFrom("fan_outs")
    .select(["subject", hasWork.as("has_work")])
    .orderBy("serving")
    .limit(500)
    .execute();
  if (rows.some((row) => !row.has_work))
    await db.deleteFrom("fan_outs").where(sql<boolean>`not ${hasWork}`).execute();
  return rows.filter((row) => row.has_work).map(({ subject }) => subject);
}

/** Returns whether the fan-out had finished: a pass has served its last request, and no signal remains. */
export async function deleteFinishedFanOut({ db }: Ledger, subject: string): Promise<boolean> {
  const { numDeletedRows } = await db
    .deleteFrom("fan_outs")
    .where("subject", "=", subject)
    .where(sql<boolean>`requested = serving and "after" = 0 and not ${hasSignals}`)
    .executeTakeFirst();
  return numDeletedRows > 0;
}
