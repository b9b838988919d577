import { sql } from "kysely";
import type { Queries } from "../tables.ts";

/** The head always exists, because a claim could not lock an absent one. */
export async function addPauseHead(db: Queries): Promise<void> {
  await sql`insert into heads (subject, value) values ('pause/*', '{"pauses":[]}')`.execute(db);
}
