import { sql } from "kysely";
import type { Engine, Queries } from "../tables.ts";

const batchSize = 500;

/** Adds the contexts' change index, write IDs and retention, and hides stored read errors. */
export async function upgradeContexts(db: Queries, engine: Engine): Promise<void> {
  const key = engine === "postgres" ? 'text collate "C" not null' : "text not null";
  const clustered = engine === "postgres" ? "" : "without rowid";
  const statements = [
    `create table context_paths (key ${key}, path ${key}, revision integer not null,
      primary key (key, path)) ${clustered}`,
    // Earlier revisions are indexed as having replaced the root, so their differences are read.
    `insert into context_paths select key, 'at:', max(revision) from context_changes group by key`,
    `create table context_writes (key ${key}, fingerprint ${key}, revision integer not null,
      written_at bigint not null, primary key (key, fingerprint)) ${clustered}`,
    "create index context_writes_by_time on context_writes (key, written_at)",
    `create table unshown_facts (digest ${key} primary key, key ${key},
      revision integer not null) ${clustered}`,
    "create index unshown_facts_by_key on unshown_facts (key)",
    "alter table pulls add column failures integer not null default 0",
    "alter table pulls add column fields text",
    "alter table pulls add column scheduled_at bigint not null default 0",
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
  await hideReadErrors(db);
}

/** `unreadable` could name the source's address. The next read, due at once, words it again. */
async function hideReadErrors(db: Queries): Promise<void> {
  for (let after: string | undefined = "context/"; after;) {
    const { rows } = await sql<{ subject: string; value: string }>`
      select subject, value from heads where subject > ${after} and subject < 'context0'
      order by subject limit ${batchSize}`.execute(db);
    for (const { subject, value } of rows) {
      const head = JSON.parse(value);
      if (!head.unreadable) continue;
      const unreadable = "the read failed, and an operator can see why";
      const upgradedValue = JSON.stringify({ ...head, unreadable, readError: head.unreadable });
      await sql`update heads set value = ${upgradedValue} where subject = ${subject}`.execute(db);
      const key = subject.slice("context/".length);
      await sql`update pulls set due_at = 0, failures = 1 where key = ${key}`.execute(db);
    }
    after = rows[batchSize - 1]?.subject;
  }
}
