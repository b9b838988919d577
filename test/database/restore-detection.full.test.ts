import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { copyFileSync, mkdtempDisposableSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sql } from "kysely";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { openServices, startApiServer, startTemporalWorker } from "../../cli/services.ts";
import { Countersign } from "../../client/index.ts";
import { readHead } from "../../ledger/index.ts";
import { runCli } from "../support/cli.ts";
import { startDatabases } from "../support/database.ts";
import { startDestination } from "../support/destination.ts";
import { expectRefusal } from "../support/scenario.ts";
import { startTestTemporal } from "../support/temporal.ts";

const adminToken = "the-test-administrator";
const backupDirectory = mkdtempDisposableSync(join(tmpdir(), "countersign-backup-"));
let temporal;
let site;

beforeAll(async () => {
  [temporal, site] = await Promise.all([startTestTemporal(), startDestination()]);
});
afterAll(async () => {
  await Promise.all([temporal.stop(), site.stop()]);
  backupDirectory.remove();
});

/** A server and a worker on a new ledger, with the operations `publish` (HTTP) and `run` (caller). */
async function createDeployment(engine: string) {
  const databases = await startDatabases(engine);
  const DATABASE_URL = await databases.create();
  const port = await findFreePort();
  const createClient = (token) =>
    new Countersign({ url: `http://127.0.0.1:${port}`, token, retries: 0 });
  let services;
  let processes = [];
  const start = async (TEMPORAL_ADDRESS = temporal.address) => {
    services = await openServices({
      DATABASE_URL,
      TEMPORAL_ADDRESS,
      COUNTERSIGN_ADMIN_TOKEN: adminToken,
      COUNTERSIGN_LOG_LEVEL: process.env.TEST_LOG_LEVEL ?? "silent",
    });
    processes = [await startApiServer(services, { host: "127.0.0.1", port })];
    if (TEMPORAL_ADDRESS === temporal.address) processes.push(await startTemporalWorker(services));
  };
  const stop = async () => {
    await Promise.all(processes.map(({ stop }) => stop()));
    await services.close();
  };
  await start();
  onTestFinished(() => stop().then(databases.stop));

  const { admin } = createClient(adminToken);
  await admin.applyConfiguration({
    policies: { one: { rule: "everyone", roles: ["editor"] } },
    destinations: { site: site.definition, caller: { type: "caller" } },
    operations: {
      publish: { policy: "one", destination: "site" },
      run: { policy: "one", destination: "caller" },
    },
  });
  await admin.putPrincipal("bot", { kind: "agent", proposes: ["*"] });
  await admin.putPrincipal("eve", { kind: "human", roles: ["editor"] });
  const bot = createClient((await admin.issueToken("bot")).token);
  const eve = createClient((await admin.issueToken("eve")).token);

  return {
    start,
    stop,
    isPaused: async () =>
      Boolean((await readHead(services.ledger.db, "pause", "*"))?.pauses.length),
    async proposeReview(operation: string) {
      const id = randomUUID();
      const action = { operation, target: id, payload: {} };
      const { digest } = await bot.propose({ id, ...action });
      const read = () => bot.get(id);
      return {
        read,
        approve: () => eve.decide(id, { digest, role: "editor", verdict: "approve" }),
        claim: () => bot.claim(id, action),
        waitForSuccess: () =>
          expect.poll(async () => (await read()).execution.status).toBe("succeeded"),
        countEffects: () => site.listEffects(id).length,
      };
    },
    /** Returns a function that restores the backup. */
    async createBackup() {
      const file = join(backupDirectory.path, randomUUID());
      if (engine === "postgres") {
        execFileSync("pg_dump", ["--format=custom", `--file=${file}`, DATABASE_URL]);
        const flags = ["--clean", "--single-transaction", `--dbname=${DATABASE_URL}`];
        return async () => void (await promisify(execFile)("pg_restore", [...flags, file]));
      }
      await sql`vacuum into ${file}`.execute(services.ledger.db);
      return async () => {
        const ledgerFile = DATABASE_URL.replace("sqlite:", "");
        for (const suffix of ["-wal", "-shm"]) rmSync(ledgerFile + suffix, { force: true });
        copyFileSync(file, ledgerFile);
      };
    },
    async runAfterRestore(...flags: string[]) {
      const { code, stderr } = await runCli(["after-restore", ...flags], { env: { DATABASE_URL } });
      expect(code, stderr).toBe(0);
    },
  };
}

test.for(["sqlite", "postgres"])(
  "on %s, a restored ledger spends no approval again, and resumes after after-restore --halt",
  { timeout: 150_000 },
  async (engine) => {
    const deployment = await createDeployment(engine);
    const sent = await deployment.proposeReview("publish");
    const claimed = await deployment.proposeReview("run");
    await claimed.approve();
    const restoreBackup = await deployment.createBackup();
    await claimed.claim();
    await sent.approve();
    await sent.waitForSuccess();

    // The second restore is of a backup that an operator has already halted once.
    for (const _restore of [1, 2]) {
      await deployment.stop();
      await restoreBackup();
      await deployment.start();
      await expectRefusal(claimed.claim(), "unavailable", "after-restore");
      await sent.approve();
      expect(JSON.stringify(await sent.read())).toContain("after-restore");

      await deployment.runAfterRestore();
      expect(await deployment.isPaused()).toBe(true);
      await deployment.runAfterRestore("--halt");
      const next = await deployment.proposeReview("publish");
      await next.approve();
      await next.waitForSuccess();
      await expectRefusal(claimed.claim(), "not-approved");
      expect([sent.countEffects(), next.countEffects()]).toEqual([1, 1]);
    }
  },
);

test("a restart, or a restore that was halted before the start, pauses nothing", async () => {
  const deployment = await createDeployment("sqlite");
  const claimNewReview = async () => {
    const review = await deployment.proposeReview("run");
    await review.approve();
    // Just after Temporal restarts, the first read of the mark can time out, which gives a 503.
    await expect.poll(review.claim).toHaveProperty("operationId");
    expect(await deployment.isPaused()).toBe(false);
  };
  const restoreBackup = await deployment.createBackup();
  await claimNewReview();
  await deployment.stop();
  await temporal.restart();
  await deployment.start();
  await claimNewReview();

  await deployment.stop();
  await restoreBackup();
  await deployment.runAfterRestore("--halt");
  await deployment.start();
  await claimNewReview();
});

test("a server that has not read the mark records decisions, and refuses claims", async () => {
  const deployment = await createDeployment("sqlite");
  const review = await deployment.proposeReview("run");
  await deployment.stop();
  await deployment.start(`127.0.0.1:${await findFreePort()}`);
  await review.approve();
  await expectRefusal(review.claim(), "unavailable", "restore mark");
});

test("a restore under running processes pauses them", async () => {
  const deployment = await createDeployment("postgres");
  const restoreBackup = await deployment.createBackup();
  const review = await deployment.proposeReview("publish");
  await review.approve();
  await review.waitForSuccess();
  await deployment.stop();
  await deployment.start();
  await restoreBackup();
  await expect.poll(deployment.isPaused).toBe(true);
});
