import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { recordContextWriters } from "../../ledger/database/migrations/007-record-context-writers.ts";
import { migrateSchema, migrations } from "../../ledger/database/migrations.ts";
import { connectDatabase, readHead } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";

const { clients, configure, createDraft, resources } = setUpLedger();

/** For rows that have only the fields that a migration reads, and so cannot be indexed. */
const migrationsWithoutRebuild = migrations.slice(0, 3).map(({ run }) => ({ run }));

async function createVersion1Database() {
  const { db, engine } = await connectDatabase(await resources.databases.create());
  onTestFinished(() => db.destroy());
  await migrateSchema(db, engine, migrations.slice(0, 1));
  return { db, engine };
}

test("migration 2 converts every hold, across batches", async () => {
  const { db, engine } = await createVersion1Database();
  const keys = Array.from({ length: 1001 }, (_, index) => `key-${index}`);
  const rows = keys.map((key) => ({
    subject: `hold/${key}`,
    value: JSON.stringify({ review: key }),
  }));
  await db.insertInto("heads").values(rows).execute();
  await migrateSchema(db, engine, migrationsWithoutRebuild);
  for (const key of keys)
    expect(await readHead(db, "hold", key)).toEqual({ reservations: [{ holder: key, amount: 1 }] });
});

test("migration 2 keeps a late success that the review's own had overwritten", async () => {
  const { db, engine } = await createVersion1Database();
  const own = { review: "a", operationId: "own" };
  const overwritten = { review: "b", operationId: "overwritten" };
  const state = JSON.stringify({ holdKeys: { action: "key" }, missedTwin: overwritten });
  await sql`insert into reviews (id, seq, hash, state) values ('a', 1, '', ${state})`.execute(db);
  await db
    .insertInto("heads")
    .values({ subject: "hold/key", value: JSON.stringify({ lateSuccess: own }) })
    .execute();
  await migrateSchema(db, engine, migrationsWithoutRebuild);
  expect((await readHead(db, "hold", "key"))?.lateSuccesses).toEqual([own, overwritten]);
});

test("migration 3 bars the earlier editors of an open round", async () => {
  const { db, engine } = await createVersion1Database();
  const state = JSON.stringify({ id: "a", round: { revision: 3, author: "bot" } });
  await sql`insert into reviews (number, id, seq, hash, state) values (1, 'a', 2, '', ${state})`.execute(
    db,
  );
  await sql`insert into tags values ('status:pending', 1), ('execution:none', 1)`.execute(db);
  for (const [index, principal] of ["fay", "bot"].entries()) {
    const event = JSON.stringify({ type: "revised", principal });
    await db
      .insertInto("events")
      .values({ chain: "review/a", seq: index + 1, at: "", type: "revised", event, hash: "" })
      .execute();
  }
  await migrateSchema(db, engine, migrationsWithoutRebuild);
  const { snapshot } = await db.selectFrom("reviews").select("snapshot").executeTakeFirstOrThrow();
  expect(JSON.parse(snapshot).round.editors.sort()).toEqual(["bot", "fay"]);
});

test("migration 7 copies the last writer of each pushed context, across batches", async () => {
  const { db } = await createVersion1Database();
  const keys = Array.from({ length: 502 }, (_, index) => `order:${index}`);
  const heads = keys.map((key) => ({ subject: `context/${key}`, value: '{"revision":2}' }));
  await db.insertInto("heads").values(heads).execute();
  // No principal wrote the facts of order:0, which a source returned.
  const events = keys.flatMap((key, index) =>
    ["shop", index === 0 ? undefined : `bot-${index}`].map((principal, seq) => ({
      ...{ chain: `context/${key}`, seq: seq + 1, at: "", hash: "", type: "context-written" },
      event: JSON.stringify({ type: "context-written", principal }),
    })),
  );
  await db.insertInto("events").values(events).execute();
  await recordContextWriters(db);
  expect(await Array.fromAsync(keys, (key) => readHead(db, "context", key))).toEqual(
    keys.map((_, index) => ({ revision: 2, writers: index === 0 ? undefined : [`bot-${index}`] })),
  );
});

test("a failed migration leaves the schema as it was", async () => {
  const { db, engine } = await createVersion1Database();
  const failing = { run: () => Promise.reject(new Error("Aborted.")) };
  await expect(migrateSchema(db, engine, [...migrations, failing])).rejects.toThrow("Aborted.");
  expect((await sql`select version from migrations`.execute(db)).rows).toEqual([{ version: 1 }]);
  expect((await sql`select state from reviews`.execute(db)).rows).toEqual([]);
});

test("a migration can rebuild the tags, across batches", async () => {
  const { db, engine } = resources.ledger;
  await configure();
  await Promise.all(
    Array.from({ length: 501 }, (_, index) =>
      createDraft().propose({ contexts: [], labels: { index: `${index}` } }),
    ),
  );
  const readTags = () =>
    db.selectFrom("tags").selectAll().orderBy("tag").orderBy("review").execute();
  const expectedTags = await readTags();
  await db.deleteFrom("tags").where("tag", "like", "label:%").execute();
  await db.insertInto("tags").values({ tag: "obsolete", review: 1 }).execute();
  expect((await clients.admin.list({ label: "index=500" })).reviews).toEqual([]);

  await migrateSchema(db, engine, [...migrations, { rebuildsTags: true }]);
  expect(await readTags()).toEqual(expectedTags);
  expect((await clients.admin.list({ label: "index=500" })).reviews).toMatchObject([
    { labels: { index: "500" } },
  ]);
});
