import { sql } from "kysely";
import type { Queries } from "../tables.ts";

const batchSize = 500;

/** Copies the writer of each context's current facts from its chain to its head. */
export async function recordContextWriters(db: Queries): Promise<void> {
  for (let after: string | undefined = "context/"; after;) {
    const { rows } = await sql<{ subject: string; value: string; event: string | null }>`
      select subject, value, (
        select event from events where chain = subject and type = 'context-written'
        order by seq desc limit 1
      ) as event
      from heads where subject > ${after} and subject < 'context0'
      order by subject limit ${batchSize}`.execute(db);
    for (const { subject, value, event } of rows) {
      const principal = event && JSON.parse(event).principal;
      if (!principal) continue;
      const upgradedValue = JSON.stringify({ ...JSON.parse(value), writers: [principal] });
      await sql`update heads set value = ${upgradedValue} where subject = ${subject}`.execute(db);
    }
    after = rows[batchSize - 1]?.subject;
  }
}
