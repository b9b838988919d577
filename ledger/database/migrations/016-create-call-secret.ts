import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import type { Queries } from "../tables.ts";

/** The key of calls' derived IDs always exists, so that a refused call writes nothing. */
export async function createCallSecret(db: Queries): Promise<void> {
  const head = JSON.stringify({ value: randomBytes(16).toString("base64url") });
  await sql`insert into heads (subject, value) values ('secret/call-series', ${head})
    on conflict do nothing`.execute(db);
}
