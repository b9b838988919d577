// Usage: node test/release/freeze.ts VERSION
// Run it on the commit being released. It needs PostgreSQL's server, and pg_dump on PATH.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ReviewFilter } from "../../client/index.ts";
import { startDatabases, type TestDatabases } from "../support/database.ts";
import { createInitialConfiguration } from "./configuration.ts";
import { type Credentials, issueCredentials } from "./credentials.ts";
import { type Destination, startDestination } from "./destination.ts";
import { type FixtureData, fixturesDirectory, writeFixture } from "./fixture.ts";
import { restoreLedger } from "./restore.ts";
import { finishReviews, runFirstStep } from "./resume.ts";
import { createReviewDriver } from "./review-driver.ts";
import { scenarios } from "./scenarios.ts";
import { type Service, startService } from "./service.ts";
import { signDecision } from "./signing.ts";
import {
  exportRecordStream,
  listReviewIds,
  readReviewSnapshot,
  summarizeFeed,
} from "./snapshot.ts";
import { dumpDatabase } from "./sql-dump.ts";

const startTime = "2030-05-01T09:00:00.000Z";
const reviewIds = scenarios.map(([reviewId]) => reviewId);
const singleRecordIds = ["signed-decisions", "field-dependency", "superseded", "erased"];

const listQueries: [principal: string, filter: ReviewFilter][] = [
  ["admin", { limit: 7 }],
  ["admin", { status: "pending" }],
  ["admin", { status: "stale" }],
  ["admin", { status: "approved", execution: "none" }],
  ["admin", { status: ["rejected", "answered", "expired", "withdrawn"] }],
  ["admin", { execution: "running" }],
  ["admin", { execution: "unknown" }],
  ["admin", { execution: ["succeeded", "failed"] }],
  ["admin", { operation: "caller" }],
  ["admin", { label: "team=events" }],
  ["admin", { context: "schedule:field-dependency" }],
  ["admin", { proposer: "proposer", operation: "exclusive" }],
  ["admin", { search: "zurich concert" }],
  ["admin", { search: "carried" }],
  ["copy-reviewer", {}],
  ["copy-reviewer", { waitingForMe: true }],
  ["facts-reviewer", { waitingForMe: true }],
  ["lead-reviewer", { waitingForMe: true }],
];

/** Runs every scenario, and returns the signed decisions that they signalled. */
async function runScenarios(service: Service, destination: Destination, credentials: Credentials) {
  const signals: FixtureData["signals"] = [];
  const getDriver = (reviewId: string) => createReviewDriver(service, destination, reviewId);
  async function signalApproval(reviewId: string, role: string) {
    const key = credentials.signingKeys.find(({ principal }) => principal === `${role}-reviewer`)!;
    const { digest } = await service.admin.get(reviewId);
    const decision = { id: `signed-${role}`, digest, role, verdict: "approve" } as const;
    const jws = await signDecision(service, key, reviewId, decision);
    await service.advanceReview(reviewId, [jws]);
    signals.push({ reviewId, jws });
  }

  await service.admin.admin.applyConfiguration(createInitialConfiguration());
  for (const [reviewId, , run] of scenarios)
    await run(getDriver(reviewId), { service, destination, getDriver, signalApproval });
  for (const [reviewId, expectedState] of scenarios) {
    const { status, execution, round } = await service.admin.get(reviewId);
    const state = `${status}/${execution.status}/${round}`;
    assert.equal(
      state,
      expectedState,
      `Review ${reviewId} is ${state}; expected ${expectedState}.`,
    );
  }
  return signals;
}

/** Reads the reviews, lists and exports. None of these requests writes to the ledger. */
async function readViews(service: Service) {
  const reviews: FixtureData["reviews"] = {};
  for (const id of reviewIds) reviews[id] = await readReviewSnapshot(service, id);
  const lists: FixtureData["lists"] = [];
  for (const [principal, filter] of listQueries) {
    const matchingIds = await listReviewIds(service.getClient(principal), filter);
    assert.ok(matchingIds.length > 0, `The filter ${JSON.stringify(filter)} matches no review.`);
    lists.push({ principal, filter, reviewIds: matchingIds });
  }
  const records = { "stream.jsonl": await exportRecordStream(service.admin) };
  for (const id of singleRecordIds)
    records[`${id}.json`] = `${JSON.stringify(await service.admin.record(id))}\n`;
  return { reviews, lists, records };
}

async function createLedger(databaseUrl: string) {
  await using cleanup = new AsyncDisposableStack();
  const tokens = { admin: "frozen-release-admin-token" };
  const recordSeed = randomBytes(32).toString("base64");
  const destination = await startDestination();
  cleanup.defer(destination.stop);
  const service = await startService({
    databaseUrl,
    destination,
    time: startTime,
    tokens,
    recordSeed,
  });
  cleanup.defer(service.stop);

  const credentials = await issueCredentials(service, tokens);
  const signals = await runScenarios(service, destination, credentials);
  return {
    ...(await readViews(service)),
    state: { time: service.getTime() },
    credentials: { ...credentials, recordSeed },
    signals,
    requests: service.requests,
    effects: destination.effects,
  };
}

async function createFixture(databases: TestDatabases) {
  const databaseUrl = await databases.create();
  const { records, ...frozen } = await createLedger(databaseUrl);
  const ledgerSql = await dumpDatabase(databaseUrl);

  // Everything below writes to the ledger, so it runs on copies. Reading the feed assigns positions.
  await using cleanup = new AsyncDisposableStack();
  const openLedgerCopy = async () =>
    cleanup.adopt(await restoreLedger(databases, { ...frozen, ledgerSql }), (copy) => copy.stop());
  const { service } = await openLedgerCopy();
  const feed = await summarizeFeed(service.admin);
  const { channels } = await service.admin.admin.listChannels();
  const steps: FixtureData["steps"] = {};
  for (const id of reviewIds) steps[id] = await runFirstStep(service, id);
  const copy = await openLedgerCopy();
  const outcomes = await finishReviews(copy.service, copy.destination, reviewIds);

  const state = { ...frozen.state, feed, channels };
  return { ledgerSql, records, data: { ...frozen, state, steps, outcomes } };
}

const version = process.argv[2] ?? "";
if (!/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version))
  throw new Error(`VERSION is "${version}"; expected a version such as 0.2.0.`);
const outputDirectory = join(fixturesDirectory, version);
if (existsSync(outputDirectory))
  throw new Error(`${outputDirectory} exists. A released version's fixtures are never rewritten.`);

const fixtures = new Map<string, Awaited<ReturnType<typeof createFixture>>>();
for (const engine of ["sqlite", "postgres"]) {
  const databases = await startDatabases(engine);
  fixtures.set(engine, await createFixture(databases).finally(databases.stop));
}
for (const [engine, fixture] of fixtures) writeFixture(join(outputDirectory, engine), fixture);
console.log(`Wrote ${reviewIds.length} reviews for each engine to ${outputDirectory}.`);
