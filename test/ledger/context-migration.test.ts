import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { readContextChanges } from "../../ledger/contexts/changes.ts";
import { migrateSchema, migrations } from "../../ledger/database/migrations.ts";
import { connectDatabase, readHead } from "../../ledger/index.ts";
import { startDatabases } from "../support/database.ts";

test("an upgrade hides a stored source address, and keeps the changes of earlier revisions", async () => {
  const databases = await startDatabases();
  const { db, engine } = await connectDatabase(await databases.create());
  onTestFinished(() => db.destroy().then(() => databases.stop()));
  await migrateSchema(db, engine, migrations.slice(0, 1));
  const error = "connect ECONNREFUSED 10.1.2.3:5432";
  const value = JSON.stringify({ revision: 2, unreadable: error });
  await sql`insert into heads values ('context/order:1', ${value})`.execute(db);
  await sql`insert into pulls values ('order:1', 9000000000000)`.execute(db);
  await sql`insert into context_changes values ('order:1', 2, '{"status":true}')`.execute(db);

  await migrateSchema(db, engine);
  expect(await readHead(db, "context", "order:1")).toEqual({
    revision: 2,
    unreadable: expect.not.stringContaining("10.1.2.3"),
    readError: error,
  });
  expect(await db.selectFrom("pulls").select("due_at").execute()).toEqual([{ due_at: 0 }]);
  expect(
    await readContextChanges(db, { key: "order:1", revision: 1, fields: ["/status"] }),
  ).toEqual([{ status: true }]);
});
