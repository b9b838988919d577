import { describe, expect, test } from "vitest";
import { measureUsage, reserveBudget } from "../../domain/policy/budget.ts";
import {
  findEntry,
  findVerificationError,
  replaceContent,
  resignRecord,
} from "../records/support.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, rescheduledFacts, sendBehaviors } from "../support/scenario.ts";

const { clients, clock, configure, proposeReview } = setUpLedger();

const dailySum = { sum: "payload.amount", limit: 100, period: "24h" };
const policies = { unreviewed: { rule: "none" }, light: { rule: "first", roles: ["legal"] } };

function configureBudget(
  budget: object,
  { use = "unreviewed", last = { use: "listing" } as object, destination = {} } = {},
) {
  return configure({
    destination,
    operation: { policy: [{ budget, use }, last] },
    more: { policies },
  });
}

/** Starts with every earlier reservation expired. */
function startBudget(...parameters: Parameters<typeof configureBudget>) {
  clock.advance("2d");
  return configureBudget(...parameters);
}

const propose = (amount, overrides = {}) => proposeReview({ payload: { amount }, ...overrides });
const getPolicyName = async (amount) => (await propose(amount)).first.packet?.policy.name;
const exportRecord = async (id: string) => structuredClone(await clients.admin.record(id));

describe("a budget", () => {
  test.each([
    // budget, payloads, and for each: + if it fits
    [dailySum, [50, 50, 1, 0].map((amount) => ({ amount })), "++-+"],
    [dailySum, [60, 50, 40].map((amount) => ({ amount })), "+-+"],
    [dailySum, [{ amount: -5 }, {}, { amount: "5" }, { amount: 101 }, { amount: 100 }], "----+"],
    [{ ...dailySum, limit: 0.3 }, [0.1, 0.2, 0.01].map((amount) => ({ amount })), "++-"],
    [{ limit: 2, period: "1h" }, [{}, {}, {}], "++-"],
    [
      { limit: 1, period: "1h", groupBy: "payload.user" },
      [{ user: 7 }, { user: 8 }, { user: "7" }, {}],
      "++--",
    ],
    [{ limit: 1, period: "1h", groupBy: "proposer.id" }, [{}, {}], "+-"],
  ])("%j admits %j as %s", async (budget, payloads, expected) => {
    await startBudget(budget);
    let actual = "";
    for (const payload of payloads) {
      const review = await proposeReview({ payload });
      await review.runWorkflow();
      actual += review.listEffects().length === 1 ? "+" : "-";
      expect(await findVerificationError(await exportRecord(review.id))).toBeUndefined();
    }
    expect(actual).toBe(expected);
  });

  test("is explained in the review, and can be followed by deny", async () => {
    await startBudget(dailySum);
    expect((await propose(70)).first.explanation.route?.summary).toBe(
      "Route 1: reserves 70 of 100 in 24h, with 0 already used",
    );
    expect((await propose(40)).first.explanation.warnings).toEqual([
      "The budget of route 1 is exceeded: 70 of 100 in 24h is used, and this action needs 40.",
    ]);
    await configureBudget(dailySum, { last: { deny: "The budget is spent." } });
    await expectRefusal(propose(40), "forbidden", "The budget is spent");
  });

  test("frees each amount one period after its reservation", async () => {
    await startBudget(dailySum);
    await propose(60);
    clock.advance("12h");
    await propose(40);
    clock.advance("719m");
    expect(await getPolicyName(1)).toBe("listing");
    clock.advance("1m");
    expect([await getPolicyName(61), await getPolicyName(60)]).toEqual(["listing", "unreviewed"]);
  });

  test("keeps its usage when its limit and the routes around it change", async () => {
    await startBudget(dailySum);
    await propose(100);
    const routes = [
      { target: "test-*", use: "light" },
      { when: "payload.amount < 500", budget: { ...dailySum, limit: 120 }, use: "unreviewed" },
      { use: "listing" },
    ];
    await configure({ operation: { policy: routes }, more: { policies } });
    expect([await getPolicyName(21), await getPolicyName(20)]).toEqual(["listing", "unreviewed"]);
  });

  test("keeps a review's reservation in its next round, after its route has moved", async () => {
    await startBudget(dailySum, { use: "light" });
    const review = await propose(100);
    const routes = [
      { target: "test-*", use: "listing" },
      { budget: dailySum, use: "light" },
      { use: "listing" },
    ];
    await configure({ operation: { policy: routes }, more: { policies } });
    await review.writeFacts(rescheduledFacts);
    expect(await review.runWorkflow()).toMatchObject({
      round: 2,
      packet: { policy: { name: "light" } },
    });
    expect(await getPolicyName(1)).toBe("listing");
    expect(await findVerificationError(await exportRecord(review.id))).toBeUndefined();
  });

  const failAtDestination = async (review) => {
    review.onNextSend(sendBehaviors.answer(400));
    await review.approve("lee");
    expect((await review.runWorkflow()).execution.status).toBe("failed");
  };
  test.each([
    ["is pending", () => {}, 0],
    ["is rejected", (review) => review.decide("lee", "reject"), 100],
    ["is withdrawn", (review) => clients.bot.withdraw(review.id), 100],
    ["expires", (review) => review.runWorkflowAfter("1h"), 100],
    ["is revised to 30", (review) => review.revise({ payload: { amount: 30 } }), 70],
    ["is revised to the same amount", (review) => review.revise({ title: "Refund" }), 0],
    ["is revised past the limit", (review) => review.revise({ payload: { amount: 101 } }), 100],
    [
      "reopens on new facts",
      (review) => review.writeFacts(rescheduledFacts).then(review.runWorkflow),
      0,
    ],
    ["succeeds", (review) => review.approve("lee").then(review.runWorkflow), 0],
    ["fails, and can be retried", failAtDestination, 0],
    [
      "fails, and is withdrawn",
      (review) => failAtDestination(review).then(() => clients.bot.withdraw(review.id)),
      100,
    ],
  ])("that a review of 100 has taken, which then %s", async (_, act, freeAmount) => {
    await startBudget(dailySum, { use: "light" });
    const review = await propose(100, { notAfter: clock.getTimeAfter("1h") });
    await act(review);
    expect(await getPolicyName(freeAmount + 1)).toBe("listing");
    expect(await getPolicyName(freeAmount)).toBe("light");
    expect(await findVerificationError(await exportRecord(review.id))).toBeUndefined();
  });

  test("is not released by a failure that only the claimant reported", async () => {
    await startBudget(dailySum, { destination: callerDestination });
    const review = await propose(100);
    const { operationId } = await review.claim({ payload: { amount: 100 } });
    await clients.bot.report(review.id, { operationId, status: "failed" });
    await clients.bot.withdraw(review.id);
    expect(await getPolicyName(1)).toBe("listing");
  });

  test("that is freed leaves a waiting review with its reviewers, and reserves nothing for it", async () => {
    await startBudget(dailySum);
    await propose(100);
    const review = await propose(100);
    clock.advance("24h");
    await review.writeFacts(rescheduledFacts);
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
    expect(await review.revise({ title: "Refund" })).toMatchObject({ status: "pending", round: 3 });
    expect(await getPolicyName(100)).toBe("unreviewed");
    expect(await findVerificationError(await exportRecord(review.id))).toBeUndefined();
  });

  test("stores at most 101 buckets, and never counts less than the period's reservations", () => {
    const budget = { limit: 1, period: "1h" };
    let usage;
    for (let second = 0; second < 10_000; second += 1) {
      const { used, reservedAt } = measureUsage(usage, budget, second * 1000);
      const exactCount = Math.min(second, 3599);
      if (used < exactCount || used > exactCount + 37) expect(used).toBe(exactCount);
      usage = reserveBudget(usage, { key: "", amount: 1, reservedAt, period: budget.period });
    }
    expect(usage.buckets.length).toBeLessThanOrEqual(101);
  });
});

test.each([
  ["the budget was exceeded", { used: 31 }, "expected a refusal"],
  ["too little was reserved", { amount: 1 }, "Field routing has"],
  ["nothing was reserved", { reservedAt: undefined }, "Field routing has"],
  ["the usage is missing", { route: 2 }, "no usage for route 1"],
])("verify fails a record in which %s", async (_, changes, cause) => {
  await startBudget(dailySum);
  const record = await exportRecord((await propose(70)).id);
  const { event } = findEntry(record, "round-opened");
  replaceContent(
    record,
    event,
    ([check]) => JSON.parse(JSON.stringify([{ ...check, ...changes }])),
    "budgets",
  );
  const error = await findVerificationError(JSON.parse(JSON.stringify(resignRecord(record))));
  expect(error?.cause).toContain(cause);
});
