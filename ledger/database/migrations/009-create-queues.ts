import { sql } from "kysely";
import type { Engine, Queries } from "../tables.ts";

export async function createQueues(db: Queries, engine: Engine): Promise<void> {
  const key = engine === "postgres" ? 'text collate "C" not null' : "text not null";
  const clustered = engine === "postgres" ? "" : "without rowid";
  const statements = [
    `create table queue_entries (review ${key}, queue ${key}, rank integer not null,
      position bigint not null, slot integer, ready_at bigint, is_waiting integer not null,
      primary key (review, queue)) ${clustered}`,
    "create index queue_entries_in_order on queue_entries (queue, rank, position, review)",
    "create unique index queue_entries_by_slot on queue_entries (queue, slot) where slot is not null",
    "create index queue_entries_waiting on queue_entries (queue) where is_waiting = 1",
    // Releasing a hold now wakes its queue only, so the sweep makes the approved reviews join theirs.
    `update reviews set sweep_at = 0 where sweep_at is not null
      and number in (select review from tags where tag = 'status:approved')`,
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
}
