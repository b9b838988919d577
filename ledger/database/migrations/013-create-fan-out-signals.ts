import { sql } from "kysely";
import type { Engine, Queries } from "../tables.ts";

export async function createFanOutSignals(db: Queries, engine: Engine): Promise<void> {
  const key = engine === "postgres" ? 'text collate "C" not null' : "text not null";
  const clustered = engine === "postgres" ? "" : "without rowid";
  const statements = [
    `create table fan_out_signals (subject ${key}, review bigint not null, rank integer not null,
      request integer not null, primary key (subject, review)) ${clustered}`,
    "create index fan_out_signals_in_order on fan_out_signals (subject, rank, request, review)",
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
}
