import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { startPostgres } from "../support/postgres.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  openUnmanagedDestination,
  testConformance,
} from "./support.ts";

const postgres = await startPostgres();
const url = await postgres.createDatabase();
const pool = new pg.Pool({ connectionString: url }).on("error", () => {});
afterAll(async () => {
  await pool.end();
  await postgres.stop();
});
await pool.query(`
  create table refunds (target text, amount int check (amount > 0), detail jsonb);
  create table seats (name text unique deferrable initially deferred)`);

const refundDefinition = {
  type: "postgres",
  url,
  statement: "insert into refunds (target, amount) values ($1, $2) returning amount",
  parameters: ["target", "/amount"],
};
const listRefunds = async (target: string) =>
  (await pool.query("select * from refunds where target = $1", [target])).rows;

describe("postgres conforms", () =>
  testConformance(() => ({
    server: { host: "127.0.0.1", port: Number(new URL(url).port) },
    deduplicates: true,
    open: ({ port }) =>
      openUnmanagedDestination({
        ...refundDefinition,
        url: url.replace(/:\d+\//, `:${port}/`),
        timeout: "2s",
      }),
    action: (name) => createOperation(name, { amount: 5 }).action,
    refusedAction: (name) => createOperation(name, { amount: -5 }).action,
    effects: async (name) => (await listRefunds(name)).length,
  })));

test("parameters are bound as values, and a resend returns the first receipt", async () => {
  const destination = await openTestDestination({
    ...refundDefinition,
    statement: "insert into refunds values ($1, $2, $3) returning 9007199254740993 as id",
    parameters: ["target", "/amount", "/items"],
  });
  const target = "'); drop table refunds; --";
  const operation = createOperation(target, { amount: 5, items: ["a", { b: 1 }] });
  const receipt = {
    result: "applied",
    evidence: { rowCount: 1, rows: [{ id: "9007199254740993" }] },
  };
  expect(await destination.send(operation, createTimeoutSignal())).toEqual(receipt);
  expect(await destination.send(operation, createTimeoutSignal())).toEqual(receipt);
  expect(await destination.lookup!(operation, createTimeoutSignal())).toEqual(receipt);
  expect(await listRefunds(target)).toEqual([{ target, amount: 5, detail: ["a", { b: 1 }] }]);
});

test("a statement that affects no row is refused and rolled back, unless that is allowed", async () => {
  const statement =
    "with a as (insert into refunds values ($1, 1)) update seats set name = '' where false";
  const definition = { ...refundDefinition, statement, parameters: ["target"] };
  const operation = createOperation("no-rows");
  expect(
    (await (await openTestDestination(definition)).send(operation, createTimeoutSignal())).result,
  ).toBe("refused");
  expect(await listRefunds("no-rows")).toEqual([]);
  const lenientDestination = await openTestDestination({ ...definition, allowNoRows: true });
  expect((await lenientDestination.send(operation, createTimeoutSignal())).result).toBe("applied");
});

test.each([
  [
    "a missing payload field",
    refundDefinition.statement,
    refundDefinition.parameters,
    "no value at /amount",
  ],
  ["a second statement", "insert into refunds values ('x', 1); commit", [], "multiple commands"],
  [
    "a constraint that fails at commit",
    "insert into seats values ('A1'), ('A1')",
    [],
    "duplicate key",
  ],
])("%s is refused, with nothing applied", async (_, statement, parameters, reason) => {
  const destination = await openTestDestination({ ...refundDefinition, statement, parameters });
  const operation = createOperation("x", {});
  expect(await destination.send(operation, createTimeoutSignal())).toMatchObject({
    result: "refused",
    evidence: { reason: expect.stringContaining(reason) },
  });
  expect((await destination.lookup!(operation, createTimeoutSignal())).result).toBe("absent");
  expect(await listRefunds("x")).toEqual([]);
});

test("workers that race to create the table all send", async () => {
  const workers = await Promise.all(
    [1, 2, 3, 4].map(() => openTestDestination({ ...refundDefinition, table: "public.raced" })),
  );
  await Promise.all(
    workers.map((worker) =>
      worker.send(createOperation("raced", { amount: 1 }), createTimeoutSignal()),
    ),
  );
  expect(await listRefunds("raced")).toHaveLength(4);
});

test("a role with a password and no right to create tables can send", async () => {
  const password = "p@ss/w%20rd#";
  await (await openTestDestination(refundDefinition)).lookup!(
    createOperation("x"),
    createTimeoutSignal(),
  );
  await pool.query(`create role clerk login password '${password}';
    grant select, insert, update on refunds, countersign_operations to clerk`);
  const definition = {
    ...refundDefinition,
    url: url.replace("postgres@", "clerk@"),
    password: "${PASSWORD}",
  };
  const sendWithPassword = async (PASSWORD: string) =>
    (
      await (
        await openTestDestination(definition, { PASSWORD })
      ).send(createOperation("clerk", { amount: 1 }), createTimeoutSignal())
    ).result;
  expect([await sendWithPassword("wrong"), await sendWithPassword(password)]).toEqual([
    "unsent",
    "applied",
  ]);
});

test("an applied operation survives a killed database, even with synchronous_commit off", async () => {
  const destination = await openTestDestination({
    ...refundDefinition,
    url: `${url}?options=-c%20synchronous_commit%3Doff`,
    statement:
      "insert into refunds values ($1, $2) returning current_setting('synchronous_commit') as mode",
  });
  const operation = createOperation("durable", { amount: 1 });
  expect((await destination.send(operation, createTimeoutSignal())).evidence).toMatchObject({
    rows: [{ mode: "on" }],
  });
  await postgres.kill();
  await postgres.restart();
  expect((await destination.send(operation, createTimeoutSignal())).result).toBe("applied");
  expect(await listRefunds("durable")).toHaveLength(1);
});
