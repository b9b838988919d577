import { sql } from "kysely";
import type { Queries } from "../tables.ts";

const batchSize = 500;

interface HoldVersion1 {
  review?: string;
  lateSuccess?: { review: string };
}

/** Converts each hold to `reservations` and `lateSuccesses`. */
export async function upgradeHolds(db: Queries): Promise<void> {
  // The rename also stops a 0.1.0 process that is still running: it would ignore converted holds.
  await sql`alter table reviews rename column state to snapshot`.execute(db);
  for (let after: string | undefined = "hold/"; after;) {
    const { rows } = await sql<{ subject: string; value: string }>`
      select subject, value from heads where subject > ${after} and subject < 'hold0'
      order by subject limit ${batchSize}`.execute(db);
    for (const { subject, value } of rows) {
      const hold = JSON.stringify(await convertHold(db, subject, JSON.parse(value)));
      await sql`update heads set value = ${hold} where subject = ${subject}`.execute(db);
    }
    after = rows[batchSize - 1]?.subject;
  }
}

async function convertHold(
  db: Queries,
  subject: string,
  { review, lateSuccess }: HoldVersion1,
): Promise<object> {
  const reservations = review ? [{ holder: review, amount: 1 }] : [];
  if (!lateSuccess) return { reservations };
  // A review whose own late success overwrote an unseen one kept that one as `missedTwin`.
  const { rows } = await sql<{ snapshot: string }>`
    select snapshot from reviews where id = ${lateSuccess.review}`.execute(db);
  const { missedTwin, holdKeys } = JSON.parse(rows[0]?.snapshot ?? "{}");
  const hasOverwritten = missedTwin && subject === `hold/${holdKeys?.action}`;
  return {
    reservations,
    lateSuccesses: hasOverwritten ? [lateSuccess, missedTwin] : [lateSuccess],
  };
}
