import { describe, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { callerDestination, type ScenarioOptions, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialFacts, rewordedPayload } from "../support/scenario.ts";

const { configureAndPropose, createDraft, clients, clock } = setUpLedger();

async function claimReview(options: ScenarioOptions = {}) {
  const review = await configureAndPropose({ destination: callerDestination, ...options });
  if (review.first.status === "pending") await review.approve();
  const { operationId } = await review.claim();
  const report = (status) =>
    clients.bot.report(review.id, { operationId, status, evidence: "step 2 of 3" });
  return { ...review, report };
}

async function proposeSameAction({ action }, overrides = {}) {
  const review = createDraft();
  await review.writeFacts(initialFacts);
  const first = await review.propose({ ...action, ...overrides });
  return { ...review, first, claim: () => review.claim({ ...action, ...overrides }) };
}

test("incomplete is final, and needs no operator", async () => {
  const review = await claimReview();
  const { execution, explanation } = await review.report("incomplete");
  expect(execution).toMatchObject({ status: "incomplete", receipt: "step 2 of 3" });
  expect(execution.needsOperator).toBeFalsy();
  expect(explanation.summary).toContain("did not complete, and some effects may remain");
  expect((await clients.olga.get(review.id)).you.may).toEqual(["comment"]);

  await expectRefusal(clients.olga.retry(review.id), "already-used");
  await expectRefusal(review.revise({ payload: rewordedPayload }), "already-used");
  await expectRefusal(review.claim(), "already-used");
  await expectRefusal(
    clients.olga.settle(review.id, { status: "failed", evidence: "No." }),
    "conflict",
  );
  for (const status of ["succeeded", "failed", "unknown"])
    await expectRefusal(
      review.report(status),
      "conflict",
      "already reported that it is incomplete",
    );
  const { reviews } = await clients.bot.list({ execution: "incomplete" });
  expect(reviews.map(({ id }) => id)).toContain(review.id);
  await verifyRecord(await clients.admin.record(review.id));
});

test("it holds up no other action on an exclusive target", async () => {
  const review = await claimReview({ operation: { exclusive: true } });
  const next = await proposeSameAction(review, { payload: rewordedPayload });
  await next.approve();
  await expectRefusal(next.claim(), "conflict");
  await review.report("incomplete");
  await next.runWorkflow();
  await next.claim();
});

test("an operator settles an unknown outcome as incomplete, and the claimant's report overrides that", async () => {
  const review = await claimReview();
  clock.advance("6m");
  const settled = await clients.olga.settle(review.id, {
    status: "incomplete",
    evidence: "2 of 3 rows",
  });
  expect(settled.execution).toMatchObject({ status: "incomplete", settledBy: "olga" });
  await review.report("succeeded");
  expect(await review.listOutcomes()).toEqual(["unknown", "incomplete", "succeeded"]);
  await verifyRecord(await clients.admin.record(review.id));
});

test("an earlier attempt that turns out to be incomplete stops its review's later round", async () => {
  const review = await claimReview();
  await review.report("failed");
  await review.revise({ payload: rewordedPayload });
  await review.approve();
  const { status, execution } = await review.report("incomplete");
  expect([status, execution.status, execution.round]).toEqual(["withdrawn", "incomplete", 1]);
  await expectRefusal(review.claim({ payload: rewordedPayload }), "already-used");
  await verifyRecord(await clients.admin.record(review.id));
});

describe("the same action", () => {
  test("is shown the attempt in its new review, and runs once approved", async () => {
    const review = await claimReview();
    const { claimedAt } = (await review.report("incomplete")).execution;
    const repeat = await proposeSameAction(review);
    expect(repeat.first.packet?.earlier).toEqual([{ status: "incomplete", at: claimedAt }]);
    expect(JSON.stringify((await clients.fay.get(repeat.id)).explanation)).toContain(
      `without completing, in review ${review.id}`,
    );
    await repeat.approve();
    await repeat.claim();
  });

  test("loses approvals that were given before the attempt ended", async () => {
    const review = await claimReview();
    const repeat = await proposeSameAction(review);
    await repeat.approve();
    await review.report("incomplete");
    await expectRefusal(repeat.claim(), "stale");
    expect(await repeat.runWorkflow()).toMatchObject({
      status: "pending",
      round: 2,
      openedBecause: "an identical action ran without completing",
      packet: { earlier: [{ status: "incomplete" }] },
    });
  });

  test("gets a new round if the attempt that it was shown as incomplete had succeeded", async () => {
    const review = await claimReview();
    clock.advance("6m");
    await clients.olga.settle(review.id, { status: "incomplete", evidence: "2 of 3 rows" });
    const repeat = await proposeSameAction(review);
    await repeat.approve();
    await review.report("succeeded");
    expect(await repeat.runWorkflow()).toMatchObject({
      status: "pending",
      openedBecause: "an identical action turned out to have succeeded",
    });
  });

  test("needs reviewers on an unreviewed route, until it has succeeded", async () => {
    const review = await claimReview({
      more: { policies: { unreviewed: { rule: "none" } } },
      operation: { policy: [{ target: "E*", use: "unreviewed" }, { use: "listing" }] },
    });
    expect(review.first.status).toBe("approved");
    const waiting = await proposeSameAction(review);
    await review.report("incomplete");
    expect(await waiting.runWorkflow()).toMatchObject({ status: "pending", round: 2 });

    const repeat = await proposeSameAction(review);
    expect(repeat.first).toMatchObject({
      status: "pending",
      packet: { policy: { name: "listing" } },
    });
    expect((await proposeSameAction(review, { payload: rewordedPayload })).first.status).toBe(
      "approved",
    );
    await verifyRecord(await clients.admin.record(repeat.id));
    await repeat.approve();
    const { operationId } = await repeat.claim();
    await clients.bot.report(repeat.id, { operationId, status: "succeeded" });
    expect((await proposeSameAction(review)).first.status).toBe("approved");
  });

  test("is stale, and still readable, if a filled budget denies its next round", async () => {
    const budget = { limit: 2, period: "1h" };
    const review = await claimReview({
      more: { policies: { unreviewed: { rule: "none" } } },
      operation: {
        policy: [
          { target: "other", use: "listing" },
          { budget, use: "unreviewed" },
          { deny: "The budget is spent." },
        ],
      },
    });
    await review.report("incomplete");
    const [first, second] = [await proposeSameAction(review), await proposeSameAction(review)];
    await proposeSameAction(review, { payload: rewordedPayload });
    await first.approve();
    const { operationId } = await first.claim();
    await clients.bot.report(first.id, { operationId, status: "incomplete" });
    expect(await second.runWorkflow()).toMatchObject({
      status: "stale",
      explanation: { summary: expect.stringContaining("The budget is spent") },
    });
  });
});
