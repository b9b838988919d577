import { DatabaseSync } from "node:sqlite";
import { sql } from "kysely";
import pg from "pg";
import { pino } from "pino";
import { expect, test } from "vitest";
import { publishAction } from "../../activities/publish.ts";
import { createServer } from "../../server/server.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { resources, clients, clock, configureAndPropose, proposeReview, getServices } =
  setUpLedger();

const getProbeStatus = async (url: string) => (await resources.server.inject({ url })).statusCode;

async function executeOnPostgres(statement: string) {
  const client = new pg.Client(resources.url);
  await client.connect();
  await client.query("set default_transaction_read_only = off");
  await client
    .query(statement.replaceAll("DATABASE", client.database!))
    .finally(() => client.end());
}

/** Applies a setting to the ledger's connections, which are all replaced. */
function alterDatabase(clause: string) {
  return executeOnPostgres(`begin; alter database DATABASE ${clause}; commit;
    select pg_terminate_backend(pid, 5000) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid()`);
}

async function setReadOnly(isReadOnly: boolean) {
  const { db, engine } = resources.ledger;
  if (engine === "sqlite") await sql.raw(`pragma query_only = ${isReadOnly}`).execute(db);
  else await alterDatabase(`set default_transaction_read_only = ${isReadOnly}`);
}

/** SQLite may not grow its file. PostgreSQL raises `disk_full` from a trigger. */
async function setDiskFull(isFull: boolean) {
  const { db, engine } = resources.ledger;
  if (engine === "sqlite") {
    await sql`vacuum`.execute(db);
    await sql.raw(`pragma max_page_count = ${isFull ? 1 : 2 ** 30}`).execute(db);
    return;
  }
  const triggers = ["contents", "heads"].map(
    (table) => `create trigger disk_full before insert on ${table} execute function raise_full()`,
  );
  await executeOnPostgres(
    isFull
      ? `create function raise_full() returns trigger language plpgsql
          as 'begin raise disk_full using message = ''disk is full''; end'; ${triggers.join(";")}`
      : "drop function raise_full cascade",
  );
}

test.for([
  ["read-only", setReadOnly],
  ["full", setDiskFull],
] as const)("a receipt that arrives while the ledger is %s is recorded later", async (row) => {
  const [, setFailing] = row;
  const review = await configureAndPropose({ destination: { lookup: undefined, timeout: "20s" } });
  await review.approve();
  const receipt = { id: "R1", padding: "x".repeat(9000) };
  review.onNextSend(async ({ apply, response }) => {
    apply();
    await setFailing(true);
    response.end(JSON.stringify(receipt));
  });
  const firstWarning = Promise.withResolvers();
  const log = pino({ level: "warn" }, { write: firstWarning.resolve });
  const publication = publishAction({ ...getServices(), log }, review.id);
  await Promise.race([firstWarning.promise, publication]).finally(() => {
    // The outage outlasts the send's lease.
    clock.advance("10m");
    return setFailing(false);
  });
  await publication;

  expect(await firstWarning.promise).toContain("cannot be recorded yet");
  const { execution } = await review.runWorkflow();
  expect(execution.status).toBe("succeeded");
  expect(JSON.stringify(execution.receipt).slice(0, 100)).toContain("R1");
  expect(review.listEffects()).toHaveLength(1);
  expect(await getProbeStatus("/readyz")).toBe(200);
});

test("on a full disk, a server is live but not ready, and the error has the cause", async () => {
  const review = await configureAndPropose();
  const reviseReview = () => review.revise({ payload: { text: "x".repeat(100_000) } });
  const errors: Error[] = [];
  const log = pino({ level: "error" }, { write: (line) => errors.push(JSON.parse(line).err) });
  await resources.server.close();
  resources.server = await createServer({ ...getServices(), log });

  await setDiskFull(true);
  try {
    await expectRefusal(reviseReview(), "unavailable");
    expect(await getProbeStatus("/readyz")).toBe(503);
    expect(await getProbeStatus("/healthz")).toBe(200);
  } finally {
    await setDiskFull(false);
  }
  expect(errors.map(({ message }) => message)).toEqual(
    Array(2).fill(expect.stringContaining("disk is full")),
  );
  expect(await getProbeStatus("/readyz")).toBe(200);
  await reviseReview();
});

/** Takes the locks of a process that is frozen inside a command. Returns the function that ends it. */
async function lockReview(id: string): Promise<() => unknown> {
  if (resources.ledger.engine === "sqlite") {
    const database = new DatabaseSync(resources.url.replace("sqlite:", ""));
    database.exec("begin immediate");
    return () => database.close();
  }
  const client = new pg.Client(resources.url);
  await client.connect();
  await client.query("begin");
  await client.query("select id from reviews where id = $1 for update", [id]);
  return () => client.end();
}

test("while another process holds a review's lock, only the writes that need it wait", async () => {
  const review = await configureAndPropose();
  const otherReview = await proposeReview();
  const releaseLock = await lockReview(review.id);
  let settledCount = 0;
  const comments = Array.from({ length: 15 }, (_, index) =>
    clients.fay.comment(review.id, { text: `Comment ${index}` }).finally(() => settledCount++),
  );
  try {
    for (let readCount = 0; readCount < 10; readCount += 1) {
      await new Promise(setImmediate);
      expect(await getProbeStatus("/healthz")).toBe(200);
      expect(await otherReview.getStatus()).toBe("pending");
    }
    // SQLite has one write lock for the whole file.
    if (resources.ledger.engine === "postgres") await otherReview.approve();
    expect(settledCount).toBe(0);
  } finally {
    await releaseLock();
    await Promise.all(comments);
  }
  expect(await review.listEvents("commented")).toHaveLength(15);
});
