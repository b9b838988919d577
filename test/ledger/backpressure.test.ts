import { describe, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { repairQueues } from "../../ledger/index.ts";
import { createMetrics } from "../../server/metrics.ts";
import { startDestination } from "../support/destination.ts";
import { setUpLedger } from "../support/ledger.ts";
import { createQueueHelpers, respondWith } from "../support/queues.ts";
import { expectRefusal, sendBehaviors } from "../support/scenario.ts";

const fixture = setUpLedger();
const { clients, clock, resources } = fixture;
const { configureDestination, reconfigure, approveAction, takeWokenIds, readStatus } =
  createQueueHelpers(fixture);

const approveActions = (count: number, proposal?: object) =>
  Array.fromAsync({ length: count }, (_, index) => approveAction(`t${index}`, proposal));
const listExecutions = (reviews) =>
  Array.fromAsync(reviews, (review) => review.getExecutionStatus());

describe("concurrency", () => {
  test("is 5 by default, however many sends race for a slot", async () => {
    await configureDestination();
    const reviews = await approveActions(12, { notBefore: clock.getTimeAfter("1h") });
    clock.advance("1h");
    const results = await Promise.allSettled(reviews.map((review) => review.startHeldSend()));
    const heldSends = results.flatMap(({ value }) => value ?? []);
    const queued = reviews.filter((_, index) => results[index].status === "rejected");
    expect(await readStatus()).toMatchObject({ sending: 5, queued: 7, concurrency: 5 });
    expect(await queued[0].getWait()).toContain("takes a limited number at once");
    expect((await queued[0].read()).execution.sends).toBeUndefined();

    for (const [index, finishSend] of heldSends.entries()) {
      await finishSend();
      expect(takeWokenIds()).toEqual([queued[index].id]);
    }
  });

  test("can be raised for queued actions, which reopens no round", async () => {
    await configureDestination({ concurrency: 1 });
    const [first, ...queued] = await approveActions(3);
    const finishSend = await first.startHeldSend();
    for (const review of queued) await review.publish();
    await reconfigure(
      { concurrency: 2, rateLimit: { count: 9, period: "1s" } },
      { ordering: "none" },
    );
    await repairQueues(resources.ledger);
    expect(takeWokenIds()).toContain(queued[0].id);
    for (const review of queued) await review.runWorkflow();
    await finishSend();
    expect(await queued[1].read()).toMatchObject({ round: 1, execution: { status: "succeeded" } });
  });
});

test("rateLimit admits count sends in any period, and only the first in the queue has a timer", async () => {
  await configureDestination({ rateLimit: { count: 2, period: "1m" } });
  const reviews = await approveActions(5);
  await reviews[0].runWorkflow();
  for (const review of reviews.slice(1)) await review.runWorkflowAfter("5s");
  expect(await listExecutions(reviews)).toEqual(["succeeded", "succeeded", "none", "none", "none"]);
  expect(await reviews[2].getNextStep()).toMatchObject({ timer: { ms: 40_100 } });
  expect(await reviews[3].getNextStep()).toEqual({ step: "wait" });
  expect(await reviews[4].getWait()).toBe(
    `the destination's rate limit (the next try is at ${clock.getTimeAfter("40100ms")})`,
  );

  await reviews[2].runWorkflowAfter("41s");
  expect(takeWokenIds()).toEqual([reviews[3].id]);
  await reviews[3].runWorkflow();
  expect((await listExecutions(reviews)).slice(2)).toEqual(["succeeded", "none", "none"]);
  expect(await reviews[3].getNextStep()).toMatchObject({ timer: { ms: 4100 } });
});

describe("the circuit breaker", () => {
  test("honours Retry-After, probes with one action, and closes when that succeeds", async () => {
    const name = await configureDestination({ retryableStatuses: [429] });
    const reviews = await approveActions(7);
    const [first, second] = reviews;
    first.onNextSend(respondWith(429, "120"));
    for (const review of reviews) await review.runWorkflow();
    const retryAt = clock.getTimeAfter("2m");
    expect(await readStatus()).toMatchObject({
      queued: 7,
      breaker: { retryAt, failureCount: 1, cause: "It answered with status 429" },
    });
    expect((await reviews[6].read()).execution).toEqual({
      status: "none",
      waitingFor: `the destination to recover, since it is unreachable or overloaded (the next try is at ${retryAt})`,
      nextSendAt: retryAt,
    });
    const metrics = await createMetrics(resources.ledger).registry.metrics();
    expect(metrics).toContain(`countersign_destination_breaker_open{destination="${name}"} 1`);
    expect(metrics).toContain(`countersign_destination_queued_actions{destination="${name}"} 7`);

    await first.runWorkflowAfter("119s");
    expect((await first.read()).execution.sends).toBe(1);
    clock.advance("1s");
    const finishProbe = await first.startHeldSend();
    await second.publish();
    expect(await second.getExecutionStatus()).toBe("none");
    takeWokenIds();
    await finishProbe();
    expect(takeWokenIds().sort()).toEqual(
      reviews
        .slice(1, 6)
        .map(({ id }) => id)
        .sort(),
    );
    expect((await readStatus()).breaker).toBeUndefined();
    for (const review of reviews) await review.runWorkflow();
    expect(await listExecutions(reviews)).toEqual(Array(7).fill("succeeded"));
  });

  test("also opens on a 503 that is unknown, so no other action becomes unknown", async () => {
    await configureDestination();
    const reviews = await approveActions(3);
    for (const review of reviews) review.onNextSend(respondWith(503, "120"));
    for (const review of reviews) await review.runWorkflowAfter("10s");
    expect(await listExecutions(reviews)).toEqual(["unknown", "none", "none"]);
  });

  test("is closed by another action, if one action alone keeps failing", async () => {
    await configureDestination({ retryableStatuses: [503], backoff: "10s" });
    const [failing, healthy] = await approveActions(2);
    failing.onNextSend(respondWith(503), respondWith(503));
    for (const review of [failing, healthy]) await review.runWorkflow();
    clock.advance("5s");
    for (const review of [failing, healthy]) await review.runWorkflow();
    expect(await listExecutions([failing, healthy])).toEqual(["running", "succeeded"]);
  });

  test("delays no other action for one that keeps failing, which could take every probe", async () => {
    await configureDestination({ retryableStatuses: [503] });
    const failing = await approveAction("a");
    failing.onNextSend(...Array(9).fill(respondWith(503)));
    for (let sendCount = 0; sendCount < 9; sendCount += 1) await failing.runWorkflowAfter("5m");
    const healthy = await approveAction("b");
    await healthy.runWorkflowAfter("250ms");
    expect(await listExecutions([failing, healthy])).toEqual(["running", "succeeded"]);
  });

  test("stays closed when the destination defers one target only", async () => {
    await configureDestination({ retryableStatuses: [409, 423] });
    const reviews = await approveActions(3);
    reviews[0].onNextSend(respondWith(409));
    reviews[1].onNextSend(respondWith(423));
    for (const review of reviews) await review.runWorkflow();
    expect(await listExecutions(reviews)).toEqual(["running", "running", "succeeded"]);
  });

  test.each([
    ["a 502", respondWith(502)],
    ["a lost connection", sendBehaviors.drop],
  ])("counts %s as a failed probe, so the queue does not become unknown", async (_, behavior) => {
    await configureDestination();
    const reviews = await approveActions(4);
    reviews[0].onNextSend(respondWith(503));
    for (const review of reviews.slice(1)) review.onNextSend(behavior);
    await reviews[0].publish();
    clock.advance("1s");
    for (const review of reviews.slice(1)) await review.publish();
    expect(await listExecutions(reviews)).toEqual(["unknown", "unknown", "none", "none"]);
  });

  test("is closed by a 202, although only a lookup can confirm it", async () => {
    await configureDestination();
    const [throttled, probe] = await approveActions(2);
    throttled.onNextSend(respondWith(503));
    probe.onNextSend(respondWith(202));
    await throttled.publish();
    await probe.runWorkflowAfter("1s");
    expect((await probe.read()).execution).toMatchObject({ status: "unknown" });
    expect((await readStatus()).breaker).toBeUndefined();
  });

  test("Retry now skips its delay and the backoff, for an operator only", async () => {
    const name = await configureDestination({ retryableStatuses: [503], backoff: "1h" });
    const review = await approveAction("a");
    review.onNextSend(respondWith(503, "3600"));
    await review.runWorkflow();
    expect(await clients.fay.listDestinations()).toEqual({ destinations: [] });
    await expectRefusal(clients.fay.retryDestination(name), "not-found", name);
    await clients.olga.retryDestination(name);
    expect(takeWokenIds()).toEqual([review.id]);
    expect((await review.runWorkflow()).execution).toMatchObject({ status: "succeeded", sends: 2 });
  });
});

describe("while connections are refused", () => {
  const createUnreachableDestination = async () => {
    const { url, stop } = await startDestination();
    await stop();
    return { type: "http", url: `${url}/listings/{target}` };
  };

  test("an action waits for hours by default, and can be withdrawn", async () => {
    await configureDestination(await createUnreachableDestination());
    const review = await approveAction("a");
    for (const endsAt = clock.now() + 2 * 3_600_000; clock.now() < endsAt;) {
      await review.runWorkflow();
      clock.step((await review.getNextStep()).timer.ms);
    }
    expect((await readStatus()).breaker.cause).toBe("The connection failed with ECONNREFUSED");
    expect((await clients.bot.get(review.id)).you.may).toContain("withdraw");
    expect(await clients.bot.withdraw(review.id)).toMatchObject({
      status: "withdrawn",
      execution: { status: "failed" },
    });
    await verifyRecord(await clients.admin.record(review.id));
    expect(await readStatus()).toMatchObject({ queued: 0, sending: 0 });
  });

  test("an action fails when its approval lapses", async () => {
    const destination = { ...(await createUnreachableDestination()), backoff: "1h" };
    const policy = { rule: "first", roles: ["facts"], approvalLasts: "10m" };
    const review = await fixture.configureAndPropose({ policy, destination });
    await review.approve("fay");
    await review.runWorkflow();
    expect((await review.runWorkflowAfter("10m")).execution.status).toBe("failed");
  });
});

test("an action cannot be withdrawn while its send is in flight", async () => {
  await configureDestination();
  const review = await approveAction("a");
  const finishSend = await review.startHeldSend();
  await expectRefusal(clients.bot.withdraw(review.id), "already-used");
  await finishSend();
});
