import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { afterAll, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { listUnfinishedReviews } from "../../ledger/index.ts";
import { runCli } from "../support/cli.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { configureAndPropose, proposeReview, clients, resources, restart, clock, getServices } =
  setUpLedger();
const temporaryDirectory = mkdtempSync(join(tmpdir(), "countersign-backup-"));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));
let backupCount = 0;

/**
 * Backs up the running ledger as the manual describes. Returns a function that restores the backup.
 */
async function createBackup() {
  const file = join(temporaryDirectory, `backup-${++backupCount}`);
  const isPostgres = resources.ledger.engine === "postgres";
  if (isPostgres) execFileSync("pg_dump", ["--format=custom", `--file=${file}`, resources.url]);
  else await sql`vacuum into ${file}`.execute(resources.ledger.db);
  return async () => {
    resources.url = await resources.databases.create();
    if (isPostgres) execFileSync("pg_restore", ["--no-owner", `--dbname=${resources.url}`, file]);
    else copyFileSync(file, resources.url.replace("sqlite:", ""));
    await restart();
  };
}

/**
 * Fails the first send before it connects, so that a backup captures the review between retries.
 */
async function failFirstSend(review) {
  const originalOpen = getServices().destinations.open;
  getServices().destinations.open = () => Promise.reject(new Error("Not yet"));
  expect((await review.runWorkflow()).execution.status).toBe("running");
  getServices().destinations.open = originalOpen;
}

async function haltUnfinishedReviews() {
  const halted = [];
  for await (const review of listUnfinishedReviews(resources.ledger, true)) halted.push(review);
  return halted;
}

test("a restored ledger has its records, key and tokens, and a claimed approval stays claimed", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await review.runWorkflow();
  const record = await clients.bot.record(review.id);
  await (await createBackup())();

  expect(await clients.bot.record(review.id)).toEqual(record);
  await review.propose();
  await review.runWorkflow();
  expect(await review.listEffects()).toHaveLength(1);
  const next = await proposeReview();
  await next.approve();
  expect((await next.runWorkflow()).execution.status).toBe("succeeded");
});

test("without a restore mark, an approval claimed after the backup is sent again under the listed operation ID", async () => {
  const review = await configureAndPropose();
  await review.approve();
  const restoreBackup = await createBackup();
  const { operationId } = (await review.runWorkflow()).execution;
  await restoreBackup();

  const cliResult = await runCli(["after-restore", "--json"], {
    env: { DATABASE_URL: resources.url },
  });
  expect(JSON.parse(cliResult.stdout)).toEqual({
    review: review.id,
    status: "approved",
    destination: "site",
    target: review.id,
    operationId,
  });
  await review.runWorkflow();
  expect(resources.site.listEffects(review.id)).toMatchObject([{ operationId }, { operationId }]);
});

test("once halted, nothing that ran after the backup runs again", async () => {
  const approved = await configureAndPropose();
  await approved.approve();
  const pending = await proposeReview();
  const retrying = await proposeReview();
  await retrying.approve();
  await failFirstSend(retrying);

  const restoreBackup = await createBackup();
  clock.advance("1m");
  await pending.approve();
  const reviews = [approved, pending, retrying];
  const operationIds = [];
  for (const review of reviews)
    operationIds.push((await review.runWorkflow()).execution.operationId);
  await restoreBackup();

  expect(await haltUnfinishedReviews()).toMatchObject(
    ["withdrawn", "withdrawn", "unknown"].map((status, index) => ({
      status,
      operationId: operationIds[index],
    })),
  );
  await expectRefusal(pending.approve(), "conflict", "withdrawn");
  for (const review of reviews) {
    await review.runWorkflowAfter("1m");
    expect(await review.listEffects()).toHaveLength(1);
    await verifyRecord(await clients.admin.record(review.id));
  }
  expect(await retrying.getExecutionStatus()).toBe("succeeded");
});

test("an operation that may have been sent since is unknown, even after its notAfter", async () => {
  const review = await configureAndPropose({ proposal: { notAfter: clock.getTimeAfter("30m") } });
  await review.approve();
  await failFirstSend(review);
  const restoreBackup = await createBackup();
  await review.runWorkflowAfter("1m");
  await restoreBackup();
  clock.advance("1h");

  expect(await haltUnfinishedReviews()).toMatchObject([{ review: review.id, status: "unknown" }]);
  expect((await review.runWorkflowAfter("1m")).execution.status).toBe("succeeded");
  expect(await review.listEffects()).toHaveLength(1);
  await verifyRecord(await clients.admin.record(review.id));
});

test("after-restore --halt keeps a caller from claiming twice", async () => {
  const review = await configureAndPropose({ destination: callerDestination });
  await review.approve();
  const restoreBackup = await createBackup();
  const { operationId } = await review.claim();
  await restoreBackup();

  const { stdout } = await runCli(["after-restore", "--halt"], {
    env: { DATABASE_URL: resources.url },
  });
  expect(stdout).toContain(
    `${review.id}: withdrawn. Look for operation ${operationId} at site, on ${review.id}.`,
  );
  await expectRefusal(review.claim(), "not-approved");
});

test("after-restore refuses a database that nothing was restored to", async () => {
  const env = { DATABASE_URL: await resources.databases.create() };
  const { code, stderr } = await runCli(["after-restore"], { env });
  expect([code, stderr]).toEqual([2, expect.stringContaining("This ledger is empty")]);
});
