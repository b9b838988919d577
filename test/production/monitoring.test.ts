import { generateKeyPairSync } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { createMetrics } from "../../server/metrics.ts";
import { createServer } from "../../server/server.ts";
import { forgerySigner } from "../records/support.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { sendBehaviors } from "../support/scenario.ts";

const { configureAndPropose, proposeReview, clients, clock, resources, getServices } =
  setUpLedger();

async function createTestServer(overrides = {}) {
  const server = await createServer({
    ...getServices(),
    metrics: createMetrics(resources.ledger),
    ...overrides,
  });
  onTestFinished(() => server.close());
  return (url: string, token?: string) =>
    server.inject({ url, headers: token ? { authorization: `Bearer ${token}` } : {} });
}

test("the metrics count pending reviews, unknown outcomes and overdue reviews", async () => {
  const sendGet = await createTestServer();
  const scrapeMetrics = async () => {
    const { body } = await sendGet("/metrics", adminToken);
    const samples = [...body.matchAll(/^countersign_(\w+) (.+)$/gm)];
    return Object.fromEntries(samples.map(([, name, value]) => [name, Number(value)]));
  };
  expect(await scrapeMetrics()).toMatchObject({
    pending_reviews: 0,
    oldest_pending_review_age_seconds: 0,
  });

  const unknownOutcomeReview = await configureAndPropose({ destination: { lookup: undefined } });
  unknownOutcomeReview.onNextSend(sendBehaviors.drop);
  await unknownOutcomeReview.approve();
  await unknownOutcomeReview.runWorkflow();
  await unknownOutcomeReview.runWorkflowAfter("1m");
  await (await proposeReview()).runWorkflow();
  clock.advance("10m");
  await proposeReview();
  clock.advance("2m");
  expect(await scrapeMetrics()).toEqual({
    pending_reviews: 2,
    oldest_pending_review_age_seconds: 720,
    running_operations: 0,
    unknown_outcomes: 1,
    incomplete_outcomes: 0,
    overdue_reviews: 1,
    unreadable_contexts: 0,
    sweep_repairs_total: 0,
  });
  await clients.olga.settle(unknownOutcomeReview.id, { status: "incomplete", evidence: "Half." });
  expect(await scrapeMetrics()).toMatchObject({ unknown_outcomes: 0, incomplete_outcomes: 1 });
  clock.advance("59m");
  await clients.bot.comment(unknownOutcomeReview.id, { text: "Seen." });
  expect(await scrapeMetrics()).toMatchObject({ incomplete_outcomes: 1 });
  clock.advance("1m");
  expect(await scrapeMetrics()).toMatchObject({ incomplete_outcomes: 0 });
});

test("the server shows its metrics only to those who may read every review", async () => {
  const sendGet = await createTestServer();
  const getMetricsStatus = async (name: string) =>
    (await sendGet("/metrics", (await clients.admin.admin.issueToken(name)).token)).statusCode;
  expect((await sendGet("/metrics")).statusCode).toBe(401);
  expect([await getMetricsStatus("fay"), await getMetricsStatus("rita")]).toEqual([403, 200]);
  expect((await sendGet("/readyz")).statusCode).toBe(200);
});

test("a record key from the environment replaces the ledger's own", async () => {
  const sendGet = await createTestServer({ recordKey: Buffer.alloc(32, 7).toString("base64") });
  expect((await sendGet("/v1/record-key", adminToken)).json()).toEqual({
    key: forgerySigner.publicKey,
  });
});

test("each change to a principal, a token or a key is recorded with its author", async () => {
  const { admin } = clients.admin;
  const { next: after } = await clients.admin.events({ after: "now" });
  await admin.putPrincipal("nia", { kind: "human", roles: ["facts"] });
  const { id, token } = await admin.issueToken("nia");
  await admin.putKey(
    "nia",
    "k1",
    generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" }),
  );
  await admin.revokePrincipal("nia");

  const { events } = await clients.admin.events({ after });
  expect(events.map(({ event }) => event)).toMatchObject([
    { type: "grants-changed", version: 1 },
    { type: "token-issued", token: id },
    { type: "key-added", key: "k1" },
    { type: "grants-changed", version: 2 },
    { type: "token-revoked", token: id },
    { type: "key-revoked", key: "k1" },
  ]);
  for (const entry of events)
    expect(entry).toMatchObject({ chain: "principal/nia", event: { principal: "admin" } });
  expect(JSON.stringify(events)).not.toContain(token);
});
