import type { Heads, Subject } from "../../domain/review/inputs.ts";
import type { Ledger } from "../ledger.ts";
import { deferQuery } from "./deferred-queries.ts";
import { defineQuery } from "./query-templates.ts";
import type { Queries, Tables } from "./tables.ts";
import { WriteConflictError } from "./transactions.ts";
import type { Write } from "./writes.ts";

export async function readHead<Kind extends keyof Heads>(
  db: Queries,
  kind: Kind,
  name: string,
  lock = false,
): Promise<Heads[Kind] | undefined> {
  const row = await db
    .selectFrom("heads")
    .select("value")
    .where("subject", "=", `${kind}/${name}`)
    .$if(lock, (query) => query.forUpdate())
    .executeTakeFirst();
  return row && JSON.parse(row.value);
}

/** The values of those of `subjects` that exist. */
export async function readHeads(db: Queries, subjects: Subject[]): Promise<Map<string, unknown>> {
  if (subjects.length === 0) return new Map();
  const rows = await db.selectFrom("heads").selectAll().where("subject", "in", subjects).execute();
  return new Map(rows.map(({ subject, value }) => [subject, JSON.parse(value)]));
}

/** Reads a head in order to change it. SQLite's transactions already exclude each other. */
export function lockHead<Kind extends keyof Heads>(
  { engine }: Ledger,
  transaction: Queries,
  kind: Kind,
  name: string,
): Promise<Heads[Kind] | undefined> {
  return readHead(transaction, kind, name, engine === "postgres");
}

const insertHead = defineQuery((db, row: Tables["heads"]) => db.insertInto("heads").values(row));
const deleteHead = defineQuery((db, subject: string, value: string) =>
  db.deleteFrom("heads").where("subject", "=", subject).where("value", "=", value),
);

/**
 * Compare-and-swap: the transaction is retried unless the head still equals `before`. An empty `after` deletes it.
 * An absent head cannot be locked, so the unique violation of its insert resolves that race.
 * If `before` was read with a lock, as `isLocked` says, nothing waits for the comparison.
 */
export async function writeHead(
  transaction: Queries,
  subject: Subject,
  before: unknown,
  after: object,
  { isLocked = false } = {},
): Promise<void> {
  const value = JSON.stringify(after);
  const isDeletion = value === "{}";
  if (before === undefined) {
    if (!isDeletion) await deferQuery(transaction, insertHead(transaction, { subject, value }));
    return;
  }
  const expectedValue = JSON.stringify(before);
  const write: Write = isDeletion
    ? deleteHead(transaction, subject, expectedValue)
    : transaction
        .updateTable("heads")
        .set({ value })
        .where("subject", "=", subject)
        .where("value", "=", expectedValue);
  if (isLocked) return deferQuery(transaction, write);
  if ((await transaction.executeQuery(write)).numAffectedRows !== 1n)
    throw new WriteConflictError(`Head ${subject} changed after it was read.`);
}
