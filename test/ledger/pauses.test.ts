import { sql } from "kysely";
import { afterEach, expect, test } from "vitest";
import {
  advanceRestoreMark,
  listPendingFanOuts,
  listUnfinishedReviews,
  pauseSending,
  processFanOutPage,
} from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialPayload, sendBehaviors } from "../support/scenario.ts";

const { clients, resources, configure, configureAndPropose, updateGrants } = setUpLedger();
const reason = "The site is being migrated.";
const more = { operations: { refund: { policy: "listing", destination: "site" } } };

afterEach(async () => {
  for (const { operation } of (await clients.olga.listPauses()).pauses)
    await clients.olga.resume(operation);
});

/** Runs the pending fan-outs, and returns the IDs of the reviews that they signal. */
async function runFanOuts() {
  const signaledIds: string[] = [];
  for (const subject of await listPendingFanOuts(resources.ledger))
    while (
      await processFanOutPage(
        resources.ledger,
        subject,
        async (ids) => void signaledIds.push(...ids),
      )
    );
  return signaledIds;
}

test.each(["publish", "*"])(
  "while %s is paused, decisions count and nothing is sent",
  async (operation) => {
    const review = await configureAndPropose();
    expect(await clients.olga.pause(operation, { reason })).toMatchObject({
      pauses: [{ operation, cause: "operator", principal: "olga", reason }],
    });
    await review.approve();
    expect(await review.runWorkflowAfter("1h")).toMatchObject({
      status: "approved",
      execution: { status: "none", waitingFor: "an operator to resume sending, which olga paused" },
    });
    expect(review.listEffects()).toEqual([]);

    await runFanOuts();
    expect(await clients.olga.resume(operation)).toEqual({ pauses: [] });
    expect(await runFanOuts()).toContain(review.id);
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([initialPayload]);
  },
);

test("a pause refuses a claim, and leaves a claimed action its report", async () => {
  const claimed = await configureAndPropose({ destination: callerDestination });
  const waiting = await configureAndPropose({ destination: callerDestination });
  await claimed.approve();
  const { operationId } = await claimed.claim();
  await clients.olga.pause("publish", { reason });
  expect((await waiting.approve()).execution.claimable).toBeUndefined();
  await expectRefusal(waiting.claim(), "conflict", "olga paused");
  await clients.bot.report(claimed.id, { operationId, status: "succeeded" });
  expect(await claimed.getExecutionStatus()).toBe("succeeded");
  await clients.olga.resume("publish");
  expect(await waiting.claim()).toHaveProperty("operationId");
});

test("a claim that races a pause is ordered after it", async () => {
  const review = await configureAndPropose({ destination: callerDestination });
  await review.approve();
  const { db, engine } = resources.ledger;
  const { principal } = await clients.olga.me();
  const [written, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const headUpdates = new WeakSet<object>();
  const stallingDb = db.withPlugin({
    transformQuery({ node, queryId }) {
      if (node.kind === "UpdateQueryNode") headUpdates.add(queryId);
      return node;
    },
    async transformResult({ result, queryId }) {
      if (!headUpdates.has(queryId)) return result;
      written.resolve();
      await released.promise;
      return result;
    },
  });
  const pause = pauseSending({ ...resources.ledger, db: stallingDb }, principal, "publish", reason);
  await written.promise;
  const refusal = expectRefusal(review.claim(), "conflict", "olga paused");
  try {
    // SQLite's single connection already makes the claim wait.
    if (engine === "postgres")
      await expect
        .poll(async () => (await sql`select 1 from pg_locks where not granted`.execute(db)).rows)
        .not.toEqual([]);
  } finally {
    released.resolve();
  }
  await Promise.all([pause, refusal]);
});

test("a pause stops a resend, while lookups go on", async () => {
  const review = await configureAndPropose({ destination: { deduplicatesFor: "24h" } });
  review.onNextSend(sendBehaviors.drop);
  await review.approve();
  await review.runWorkflow();
  await clients.olga.pause("*", { reason });
  expect((await review.runWorkflowAfter("5s")).execution).toMatchObject({
    status: "unknown",
    sends: 1,
  });
  expect(await review.listEvents("observed")).toMatchObject([
    { source: "send" },
    { source: "lookup" },
  ]);
  await clients.olga.resume("*");
  await review.runWorkflowAfter("5s");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("each pause is ended separately, and stops only its own operation", async () => {
  const review = await configureAndPropose({ more });
  await clients.olga.pause("refund", { reason });
  await clients.olga.pause("*", { reason });
  await expectRefusal(clients.olga.resume("publish"), "conflict", "every operation is paused");
  expect(await clients.olga.resume("*")).toMatchObject({ pauses: [{ operation: "refund" }] });
  await review.approve();
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("the feed records who paused and resumed, and why, once each", async () => {
  await configure();
  const { next: after } = await clients.admin.events({ after: "now" });
  for (const _ of [1, 2]) await clients.olga.pause("publish", { reason });
  for (const _ of [1, 2]) await clients.admin.resume("publish", { reason: "It is done." });
  expect((await clients.admin.events({ after })).events.map(({ event }) => event)).toEqual([
    { type: "sending-paused", principal: "olga", operation: "publish", reason },
    { type: "sending-resumed", principal: "admin", operation: "publish", reason: "It is done." },
  ]);
});

test("only an operator of the operation pauses, resumes or lists it", async () => {
  await configure({ more });
  await updateGrants("sam", { operates: ["ref*"] });
  await clients.olga.pause("publish", { reason });
  await expectRefusal(clients.bot.pause("publish", { reason }), "forbidden");
  await expectRefusal(clients.sam.resume("publish"), "forbidden");
  await expectRefusal(clients.sam.pause("*", { reason }), "forbidden", "every operation");
  await expectRefusal(clients.olga.pause("refnd", { reason }), "not-found", "refnd");
  await expectRefusal(clients.olga.pause("ref*", { reason }), "invalid");
  await expectRefusal(clients.olga.pause("refund", { reason: " " }), "invalid", "/reason");
  expect(await clients.sam.pause("refund", { reason })).toMatchObject({
    pauses: [{ operation: "refund" }],
  });
  await clients.olga.pause("*", { reason });
  expect(await clients.bot.listPauses()).toEqual({ pauses: [] });
});

test("a resume does not end the pause of a restore, and after-restore ends no other", async () => {
  const review = await configureAndPropose({ more });
  await clients.olga.pause("*", { reason });
  await clients.olga.pause("refund", { reason });
  const mark = await advanceRestoreMark(resources.ledger, undefined);
  const lostEvent = { ...mark!, number: mark!.number + 1, hash: "lost" };
  expect(await advanceRestoreMark(resources.ledger, lostEvent)).toBeUndefined();

  expect((await clients.olga.resume("*")).pauses.map(({ cause }) => cause)).toEqual([
    "operator",
    "restore",
  ]);
  await expectRefusal(clients.olga.resume("*"), "conflict", "after-restore");
  await review.approve();
  expect((await review.runWorkflow()).execution.waitingFor).toContain("after-restore");
  expect(review.listEffects()).toEqual([]);

  await Array.fromAsync(listUnfinishedReviews(resources.ledger, true));
  expect(await clients.olga.listPauses()).toMatchObject({ pauses: [{ operation: "refund" }] });
});
