import { describe, expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rewordedPayload,
} from "../support/scenario.ts";

const { configureAndPropose, proposeReview, createDraft, configure, clients } = setUpLedger();
const policies = { free: { rule: "none" } };

describe("a reviewer's edit", () => {
  test("cannot move the action to an operation that needs no review", async () => {
    const operations = { pay: { policy: "free", destination: "site", contexts: ["*"] } };
    const review = await configureAndPropose({ more: { policies, operations } });
    await review.decide("fay", "reject");
    await expectRefusal(review.revise({ operation: "pay" }, "cal"), "forbidden", "no review");
    expect(await review.runWorkflow()).toMatchObject({ status: "rejected", revision: 1 });
    expect(review.listEffects()).toEqual([]);
  });

  test("cannot lower the amount below a route's threshold, although the proposer's can", async () => {
    const policy = [{ when: { "/amount": { atMost: 50 } }, use: "free" }, { use: "listing" }];
    const review = await configureAndPropose({
      operation: { policy },
      more: { policies },
      proposal: { payload: { amount: 900 } },
    });
    await expectRefusal(review.revise({ payload: { amount: 49 } }, "cal"), "forbidden");
    await review.revise({ payload: { amount: 49 } });
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([{ amount: 49 }]);
  });

  test("cannot add facts that the round does not show", async () => {
    await configure();
    const review = createDraft();
    await review.writeFacts({ start: "14:00", fee: 900 });
    await clients.bot.putContext("schedule:private", { fee: 1 });
    const visibleContext = { key: review.key, reason: "The time", fields: ["/start"] };
    await review.propose({ contexts: [visibleContext] });
    for (const context of [
      { ...visibleContext, fields: undefined },
      { ...visibleContext, fields: ["/fee"] },
      { key: "schedule:private", reason: "Curious" },
    ]) {
      await expectRefusal(review.revise({ contexts: [context] }, "cal"), "forbidden", context.key);
    }
    expect(await review.revise({ payload: rewordedPayload }, "cal")).toMatchObject({ revision: 2 });
  });
});

test("under latest-change, an automated check cannot approve a revision that no person has seen", async () => {
  const review = await configureAndPropose({
    policy: { ...listingPolicy, automated: ["copy"], carry: "latest-change" },
  });
  await review.approve("fay");
  await review.revise({ payload: rewordedPayload });
  const { status, explanation } = await review.approve("checker");
  expect(status).toBe("pending");
  expect(explanation.missing[0]?.candidates).not.toContain("checker");
  expect((await review.approve("fay")).status).toBe("approved");
});

test("a claimant's later report cannot turn a settled success back into a failure", async () => {
  const review = await configureAndPropose({ destination: callerDestination });
  await review.approve();
  const { operationId } = await review.claim();
  await clients.bot.report(review.id, { operationId, status: "failed" });
  await clients.olga.settle(review.id, { status: "succeeded", evidence: "It is on the site." });
  await expectRefusal(
    clients.bot.report(review.id, { operationId, status: "unknown" }),
    "conflict",
  );
  await clients.bot.report(review.id, { operationId, status: "failed" });
  expect(await review.getExecutionStatus()).toBe("succeeded");
  await expectRefusal(clients.olga.retry(review.id), "already-used");
});

test("a misspelled field in `requires` is refused, since it could never reopen a review", async () => {
  const requires = [{ key: "schedule:{target}", fields: ["/strat"] }];
  await expectRefusal(
    configureAndPropose({ operation: { requires }, proposal: { contexts: [] } }),
    "invalid",
    "/strat",
  );
});

test("with no reviewer, an action whose duplicate went from unknown to succeeded waits for its proposer", async () => {
  const first = await configureAndPropose({
    policy: { rule: "none" },
    destination: callerDestination,
  });
  const { operationId } = await first.claim();
  await clients.bot.report(first.id, { operationId, status: "unknown" });
  const second = await proposeReview({ target: first.id });
  await clients.bot.report(first.id, { operationId, status: "succeeded" });

  expect(await second.runWorkflow()).toMatchObject({ status: "stale", round: 1 });
  await expectRefusal(second.claim({ target: first.id }), "stale", "identical action");
  const { packet } = await second.revise({});
  expect(packet?.earlier).toMatchObject([
    { status: "succeeded", at: (await first.read()).execution.claimedAt },
  ]);
  expect(await second.claim({ target: first.id })).toHaveProperty("operationId");
});

test("a tightened schema blocks the open reviews that violate it", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await configure({ operation: { schema: { type: "object", required: ["room"] } } });
  expect(await review.runWorkflow()).toMatchObject({ status: "stale" });
  expect(review.listEffects()).toEqual([]);
  expect(await review.revise({ payload: { ...initialPayload, room: "East" } })).toMatchObject({
    status: "pending",
  });
});

test.each([
  [{ target: ".." }, "/target"],
  [{ notBefore: `2031-01-01T00:00:00.${"0".repeat(100)}Z` }, "/notBefore"],
])("%j is refused when it is proposed", async (proposal, pointer) => {
  await expectRefusal(configureAndPropose({ proposal }), "invalid", pointer);
});
