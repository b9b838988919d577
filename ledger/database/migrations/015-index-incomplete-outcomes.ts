import { sql } from "kysely";
import type { Queries } from "../tables.ts";

export async function indexIncompleteOutcomes(db: Queries): Promise<void> {
  await sql`create index events_of_incomplete_outcomes on events (at)
    where type = 'outcome-changed' and event like '%"status":"incomplete"%'`.execute(db);
}
