import { sql } from "kysely";
import type { Engine, Queries } from "../tables.ts";

export async function createSlackMessages(db: Queries, engine: Engine): Promise<void> {
  const key = engine === "postgres" ? 'text collate "C" not null' : "text not null";
  const clustered = engine === "postgres" ? "" : "without rowid";
  await sql
    .raw(`create table slack_messages (review ${key}, recipient ${key}, slack_user text not null,
      conversation text not null, ts text not null, round integer not null, topic text not null,
      notification text not null, content_key text not null,
      primary key (review, recipient)) ${clustered}`)
    .execute(db);
}
