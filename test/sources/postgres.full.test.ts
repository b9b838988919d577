import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { startPostgres } from "../support/postgres.ts";
import { readSource } from "./support.ts";

process.env.TZ = "Pacific/Auckland";
const postgres = await startPostgres();
afterAll(postgres.stop);
const client = new pg.Client(postgres.url);
await client.connect();
await client.query(`
  create table orders (id text, total int); insert into orders values ('17', 5), ('18', 1), ('18', 2);
  create function wipe() returns void language sql as 'delete from orders';
  alter database postgres set timezone = 'UTC'; alter database postgres set datestyle = 'German'`);
await client.end();

const readWithQuery = (query: string, overrides = {}, key = "order:17") =>
  readSource({ type: "postgres", url: postgres.url, query, ...overrides }, key);

test("the single result row becomes the facts", async () => {
  const query = "select total, $2::text as key from orders where id = $1;\n";
  expect(await readWithQuery(query, { parameters: ["id", "key"] })).toEqual({
    total: 5,
    key: "order:17",
  });
});

test.each([
  ["9007199254740993::bigint", "9007199254740993"],
  ["0.12345678901234567890", "0.12345678901234567890"],
  ["array[0.12345678901234567890]", "{0.12345678901234567890}"],
  ["array[9007199254740993]", ["9007199254740993"]],
  [`'{"a":[9007199254740993,1.5,"7"]}'::jsonb`, { a: ["9007199254740993", 1.5, "7"] }],
  ["0.1::float8 + 0.2", 0.30000000000000004],
  ["'NaN'::float8", "NaN"],
  ["date '2030-05-17'", "2030-05-17"],
  ["timestamp '2030-05-17 14:00:00.123456'", "2030-05-17 14:00:00.123456"],
  ["timestamptz '2030-05-17 14:00:00.123456+02'", "2030-05-17 12:00:00.123456+00"],
  ["true", true],
  ["null", null],
])("%s keeps its digits, whatever the process's time zone", async (sql, value) => {
  expect(await readWithQuery(`select ${sql} as value`, { parameters: [] })).toEqual({ value });
});

test.each([
  ["no row", "select * from orders where id = $1 and false"],
  ["more than one row", "select * from orders where id <> $1"],
  ["two columns of the same name", "select total, id as total from orders where id = $1"],
  ["larger than 1 MiB", "select repeat($1, 524300)"],
  ["larger than 1 MiB", "select repeat($1, 10000000)"],
  ["read-only transaction", "select wipe(), $1::text"],
  ["multiple commands", "select $1::text; delete from orders"],
])("a query is unreadable: %s", async (reason, query) => {
  await expect(readWithQuery(query)).rejects.toThrow(reason);
});

test("a row just under the limit is read", async () => {
  expect(await readWithQuery("select repeat($1, 520000) as text")).toEqual({
    text: "17".repeat(520_000),
  });
});

test("a query that exceeds its timeout is unreadable", async () => {
  await expect(
    readWithQuery("select pg_sleep(60), $1::text", { timeout: "300ms" }),
  ).rejects.toThrow(/time/);
});
