import type { Compilable } from "kysely";
import { deferQuery } from "./deferred-queries.ts";
import type { Queries } from "./tables.ts";

/** An insert, update or delete that has been built but not executed. */
export type Write = Compilable;

/** Runs `writes` in order. On PostgreSQL they are deferred, and usually sent with the commit. */
export async function executeWrites(transaction: Queries, writes: Write[]): Promise<void> {
  for (const write of writes) await deferQuery(transaction, write);
}
