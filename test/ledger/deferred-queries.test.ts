import { sql } from "kysely";
import { expect, test } from "vitest";
import { deferQuery, executeQueryPair } from "../../ledger/database/deferred-queries.ts";
import { defineQuery } from "../../ledger/database/query-templates.ts";
import { setUpLedger } from "../support/ledger.ts";

const { resources } = setUpLedger();

const insertHeads = defineQuery((db, rows: { subject: string; value: string }[]) =>
  db.insertInto("heads").values(rows),
);
const selectValues = defineQuery((db, subjects: string[], isDescending: boolean) =>
  db
    .selectFrom("heads")
    .select("value")
    .where("subject", "in", subjects)
    .where("value", "<>", "hidden")
    .orderBy("subject", isDescending ? "desc" : "asc"),
);

async function readValues(subjects: string[], isDescending = false) {
  const { db } = resources.ledger;
  const { rows } = await db.executeQuery(selectValues(db, subjects, isDescending));
  return rows.map(({ value }) => value);
}

test("a template binds each call's own values, whatever their number and key order", async () => {
  const { db } = resources.ledger;
  const rows = Array.from({ length: 60 }, (_, index) => ({ subject: `many/${index}`, value: "x" }));
  await db.executeQuery(insertHeads(db, [{ subject: "a", value: "1" }]));
  await db.executeQuery(insertHeads(db, [{ value: "2", subject: "b" }]));
  await db.executeQuery(insertHeads(db, [{ subject: "c", value: "hidden" }]));
  await db.executeQuery(insertHeads(db, rows));
  expect(await readValues(["a", "b", "c"])).toEqual(["1", "2"]);
  expect(await readValues(["a", "b", "c"], true)).toEqual(["2", "1"]);
  expect(await readValues(["b", "many/59"])).toEqual(["2", "x"]);
});

test("a later query sees a deferred write", async () => {
  const results = await resources.ledger.db.transaction().execute(async (db) => {
    await deferQuery(db, insertHeads(db, [{ subject: "seen", value: "1" }]));
    return executeQueryPair(db, selectValues(db, ["seen"], false), selectValues(db, ["no"], false));
  });
  expect(results).toEqual([[{ value: "1" }], []]);
  expect(await readValues(["seen"])).toEqual(["1"]);
});

test.each([
  [
    "a deferred write fails",
    /unique/i,
    (db) => deferQuery(db, insertHeads(db, [{ subject: "pause/*", value: "" }])),
  ],
  [
    "the callback of a deferred query throws",
    /refused/,
    (db) =>
      deferQuery(db, selectValues(db, ["a"], false), () => {
        throw new Error("refused");
      }),
  ],
])("nothing commits when %s", async (_, expectedError, deferFailure) => {
  const transaction = resources.ledger.db.transaction().execute(async (db) => {
    await deferQuery(db, insertHeads(db, [{ subject: "before", value: "1" }]));
    await deferFailure(db);
    await deferQuery(db, insertHeads(db, [{ subject: "after", value: "1" }]));
  });
  await expect(transaction).rejects.toThrow(expectedError);
  expect(await readValues(["before", "after"])).toEqual([]);
});

test("a connection keeps working after more distinct statements than it keeps prepared", async () => {
  await resources.ledger.db.connection().execute(async (db) => {
    for (let index = 0; index < 700; index += 1) {
      const name = `column${index % 350}`;
      const { rows } = await sql`select ${"text"} as ${sql.id(name)}`.execute(db);
      expect({ ...rows[0] }).toEqual({ [name]: "text" });
    }
  });
});
