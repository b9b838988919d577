import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { connectDatabase, isDatabaseOutage, retryOnConflict } from "../../ledger/index.ts";

/** Opens one file twice: `db` as the ledger does, and `otherConnection` to take locks against it. */
async function openConnections() {
  const directory = mkdtempDisposableSync(join(tmpdir(), "countersign-sqlite-"));
  const file = join(directory.path, "ledger.db");
  const { db } = await connectDatabase(`sqlite:${file}`, 0);
  const otherConnection = new DatabaseSync(file);
  onTestFinished(async () => {
    otherConnection.close();
    await db.destroy();
    directory.remove();
  });
  await sql`create table items (id integer primary key)`.execute(db);
  return { db, otherConnection };
}

test("a transaction takes the write lock before its first statement", async () => {
  const { db, otherConnection } = await openConnections();
  await db.transaction().execute(async () => {
    expect(() => otherConnection.exec("begin immediate")).toThrow("database is locked");
  });
});

test("a locked file is an outage, and is retried until the lock is released", async () => {
  const { db, otherConnection } = await openConnections();
  const insertRow = () =>
    db
      .transaction()
      .execute((transaction) => sql`insert into items values (1)`.execute(transaction));
  otherConnection.exec("begin immediate");
  const error = await insertRow().catch((error) => error);
  expect(error).toMatchObject({ code: "ERR_SQLITE_ERROR", errcode: 5 });
  expect(isDatabaseOutage(error)).toBe(true);

  let attemptCount = 0;
  await retryOnConflict(() => {
    if (++attemptCount === 3) otherConnection.exec("commit");
    return insertRow();
  });
  expect(attemptCount).toBe(3);
  expect(otherConnection.prepare("select id from items").all()).toEqual([{ id: 1 }]);
});

test("an extended busy code is an outage, and is retried", async () => {
  const { db, otherConnection } = await openConnections();
  // A read transaction that predates another connection's commit cannot become a write transaction.
  otherConnection.exec("begin; select * from items");
  await sql`insert into items values (1)`.execute(db);
  const insertRow = async () => otherConnection.exec("insert into items values (2)");
  const error = await insertRow().catch((error) => error);
  const SQLITE_BUSY_SNAPSHOT = 517;
  expect(error).toMatchObject({ errcode: SQLITE_BUSY_SNAPSHOT });
  expect(isDatabaseOutage(error)).toBe(true);

  let attemptCount = 0;
  await retryOnConflict(() => {
    if (++attemptCount === 2) otherConnection.exec("rollback");
    return insertRow();
  });
  expect(attemptCount).toBe(2);
});

test("a constraint violation is not an outage, and is not retried", async () => {
  const { db } = await openConnections();
  let attemptCount = 0;
  const error = await retryOnConflict(() => {
    attemptCount += 1;
    return sql`insert into items values (1), (1)`.execute(db);
  }).catch((error) => error);
  expect(error.message).toContain("UNIQUE constraint failed");
  expect(isDatabaseOutage(error)).toBe(false);
  expect(attemptCount).toBe(1);
});

test("a write reports its row count, or its rows if it has a returning clause", async () => {
  const { db } = await openConnections();
  const inserted = await sql`insert into items values (${1}), (${2})`.execute(db);
  expect(inserted.numAffectedRows).toBe(2n);
  const deleted = await sql`delete from items where id = ${2} returning id`.execute(db);
  expect(deleted.rows).toEqual([{ id: 2 }]);
});
