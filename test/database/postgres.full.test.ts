import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, readFileSync, statSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { sql } from "kysely";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { openConfiguredLedger } from "../../cli/services.ts";
import { connectDatabase, isDatabaseOutage } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { startPgBouncer } from "./pgbouncer.ts";

const { resources, restart, configure, configureAndPropose, proposeReview } = setUpLedger();

async function connectClient(url: string) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** Reopens the ledger through PgBouncer until the test ends. */
async function connectThroughPgBouncer() {
  const directUrl = resources.url;
  const pgBouncer = await startPgBouncer(directUrl);
  onTestFinished(async () => {
    resources.url = directUrl;
    await restart();
    await pgBouncer.stop();
  });
  resources.url = pgBouncer.url;
  await restart();
}

test.for([
  ["directly", "off", "on"],
  ["through PgBouncer", "off", "on"],
  ["directly", "remote_apply", "remote_apply"],
])("connected %s, a database's synchronous_commit %s becomes %s", async (row) => {
  const [route, databaseValue, expectedValue] = row;
  let url = await resources.databases.create();
  const client = await connectClient(url);
  await client.query(`alter database ${client.database} set synchronous_commit = ${databaseValue};
    alter database ${client.database} set default_transaction_isolation = serializable`);
  if (route !== "directly") {
    const pgBouncer = await startPgBouncer(url);
    onTestFinished(pgBouncer.stop);
    url = pgBouncer.url;
  }
  const { db } = await connectDatabase(url);
  onTestFinished(() => db.destroy());
  const query = sql`select current_setting('synchronous_commit') as commit,
    current_setting('transaction_isolation') as isolation`;
  const { rows } = await db.transaction().execute((transaction) => query.execute(transaction));
  expect(rows).toEqual([{ commit: expectedValue, isolation: "read committed" }]);
});

test("through PgBouncer, concurrent reviews run once each and no setting reaches other clients", async () => {
  await connectThroughPgBouncer();
  await configure();
  const effectCounts = await Promise.all(
    Array.from({ length: 8 }, async () => {
      const review = await proposeReview();
      await review.approve();
      await Promise.all([review.runWorkflow(), review.runWorkflow()]);
      return review.listEffects().length;
    }),
  );
  expect(effectCounts).toEqual(Array(8).fill(1));

  // Three open transactions occupy each of the pool's server connections.
  for (const _connection of [1, 2, 3]) {
    const client = await connectClient(resources.url);
    await client.query("begin");
    const { rows } = await client.query(
      "select name from pg_settings where source = 'session' and name <> 'client_encoding' union select name from pg_prepared_statements",
    );
    expect(rows).toEqual([]);
  }
});

test("requests succeed after a column is added under a running process", async () => {
  await (await configureAndPropose()).approve();
  const client = await connectClient(resources.url);
  for (const table of ["reviews", "contents", "events", "heads"]) {
    const review = await proposeReview();
    await client.query(`alter table ${table} add column added_column text`);
    await review.approve();
    await review.runWorkflow();
    expect(review.listEffects()).toHaveLength(1);
    expect(await review.listOutcomes()).toEqual(["succeeded"]);
  }
});

test("a silent connection fails as an outage, and is replaced", async () => {
  const url = new URL(resources.url);
  const databasePort = Number(url.port);
  const sockets: Socket[] = [];
  const proxy = createServer((downstream) => {
    const upstream = connect(databasePort, "127.0.0.1");
    for (const socket of [downstream, upstream]) sockets.push(socket.on("error", () => {}));
    downstream.pipe(upstream).pipe(downstream);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  url.port = String((proxy.address() as AddressInfo).port);
  const { db } = await connectDatabase(url.href, 2000);
  onTestFinished(async () => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
    await db.destroy();
  });
  const selectRow = () => sql`select 1`.execute(db);
  const runTransaction = () =>
    db.transaction().execute((transaction) => sql`select 1`.execute(transaction));
  await Promise.all([selectRow(), runTransaction()]);

  for (const socket of sockets) socket.unpipe();
  const errors = await Promise.all(
    [selectRow(), runTransaction()].map((query) => query.catch((error) => error)),
  );
  expect(errors.map(isDatabaseOutage)).toEqual([true, true]);
  await Promise.all([selectRow(), runTransaction()]);
});

test("a private authority's certificate is refused with a URL form that pg_dump accepts too", async () => {
  const client = await connectClient(resources.url);
  const [{ data_directory }] = (await client.query("show data_directory")).rows;
  const [certificate, key] = ["server.crt", "server.key"].map((name) => join(data_directory, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split(" ");
  execFileSync("openssl", [...request, "-out", certificate, "-keyout", key], { stdio: "pipe" });
  const { uid, gid } = statSync(data_directory);
  chownSync(key, uid, gid);
  await client.query("alter system set ssl = on");
  await client.query("select pg_reload_conf()");
  const url = resources.url.replace("127.0.0.1", "localhost");
  const getOpenError = () =>
    openConfiguredLedger({ DATABASE_URL: `${url}?sslmode=require` }).catch(
      (error) => error.message,
    );
  await expect.poll(getOpenError).toContain("self-signed certificate");

  const query = /\?sslmode=\S+\.pem/.exec(await getOpenError())![0];
  const DATABASE_URL = url + query.replace("/path/to/ca.pem", certificate);
  await (await openConfiguredLedger({ DATABASE_URL })).close();
  execFileSync("pg_dump", ["--schema-only", DATABASE_URL]);
  expect(readFileSync("docs/production.md", "utf8")).toContain(query);
});
