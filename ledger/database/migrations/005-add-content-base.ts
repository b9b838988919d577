import { sql } from "kysely";
import type { Queries } from "../tables.ts";

export async function addContentBase(db: Queries): Promise<void> {
  await sql`alter table contents add column base text`.execute(db);
}
