import { describe, expect, test } from "vitest";
import { listOverdueReviews, repairQueues } from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { createQueueHelpers, respondWith } from "../support/queues.ts";
import { expectRefusal, sendBehaviors } from "../support/scenario.ts";

const fixture = setUpLedger();
const { clients, clock, resources } = fixture;
const { configureDestination, approveAction, listVersions, takeWokenIds } =
  createQueueHelpers(fixture);
const turn = "an earlier action for the same target";

describe("sends to one target", () => {
  test("go in approval order, whichever workflow runs first, and wake only the next", async () => {
    await configureDestination();
    const reviews = await Array.fromAsync([1, 2, 3, 4], () => approveAction("a"));
    const other = await approveAction("b");
    for (const review of reviews.slice(1).reverse()) await review.publish();
    await other.publish();
    expect([listVersions("a"), listVersions("b")]).toEqual([[], [other.version]]);
    expect(await reviews[1].getWait()).toBe(turn);
    expect(await reviews[1].getNextStep()).toEqual({ step: "wait" });

    for (const [index, review] of reviews.entries()) {
      await review.publish();
      expect(takeWokenIds()).toEqual(reviews.slice(index + 1, index + 2).map(({ id }) => id));
    }
    expect(listVersions("a")).toEqual(reviews.map(({ version }) => version));
    expect(await resources.ledger.db.selectFrom("queue_entries").selectAll().execute()).toEqual([]);
  });

  test("follow the order of approval, not of proposal", async () => {
    await fixture.configure();
    const first = await fixture.proposeReview({ target: "both", payload: { version: 1 } });
    const second = await fixture.proposeReview({ target: "both", payload: { version: 2 } });
    await second.approve();
    await first.approve();
    for (const review of [first, second, first]) await review.runWorkflow();
    expect(resources.site.listEffects("both").map(({ payload }) => payload.version)).toEqual([
      2, 1,
    ]);
  });

  test("do not overtake one that awaits a resend", async () => {
    await configureDestination({ retryableStatuses: [503], backoff: "1m" });
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    first.onNextSend(respondWith(503));
    await first.runWorkflow();
    await second.runWorkflowAfter("59s");
    expect(listVersions("a")).toEqual([]);
    clock.advance("1s");
    for (const review of [second, first, second]) await review.runWorkflow();
    expect(listVersions("a")).toEqual([first.version, second.version]);
  });

  test("wait for a running job, which holds no slot of concurrency", async () => {
    const job = { success: { "/status": "applied" }, failure: { "/status": "failed" } };
    await configureDestination({ job, concurrency: 1 });
    const [first, second, other] = await Array.fromAsync(["a", "a", "b"], (target) =>
      approveAction(target),
    );
    let finishJob = () => {};
    first.onNextSend(({ apply, response }) => {
      finishJob = apply;
      const location = `/operations/${response.req.headers["idempotency-key"]}`;
      response.writeHead(202, { location }).end("{}");
    });
    for (const review of [first, second, other]) await review.runWorkflow();
    expect([listVersions("a"), listVersions("b")]).toEqual([[], [other.version]]);
    finishJob();
    for (const review of [first, second]) await review.runWorkflowAfter("1m");
    expect(listVersions("a")).toEqual([first.version, second.version]);
  });

  test("overlap with ordering: none", async () => {
    await configureDestination({}, { ordering: "none" });
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    const finishSend = await first.startHeldSend();
    await second.publish();
    await finishSend();
    expect(listVersions("a")).toEqual([second.version, first.version]);
  });

  test("pass one that waits for its start time, and keep their order when it is the same", async () => {
    await configureDestination();
    const notBefore = clock.getTimeAfter("1h");
    const first = await approveAction("a", { notBefore });
    const second = await approveAction("a", { notBefore });
    const immediate = await approveAction("a");
    await immediate.runWorkflow();
    await second.runWorkflowAfter("1h");
    expect(await second.getWait()).toBe(turn);
    await first.runWorkflow();
    expect(takeWokenIds()).toEqual([second.id]);
    await second.runWorkflow();
    expect(listVersions("a")).toEqual([immediate.version, first.version, second.version]);
  });

  test("keep their order when their workflows race at the same start time", async () => {
    await configureDestination({ concurrency: 20 });
    const notBefore = clock.getTimeAfter("1h");
    const targets = ["a", "b", "c", "d", "e", "f"];
    const reviews = await Array.fromAsync([...targets, ...targets], (target) =>
      approveAction(target, { notBefore }),
    );
    clock.advance("1h");
    for (const _ of [1, 2])
      await Promise.all(
        reviews.map((review, index) => (index < 6 ? review.runWorkflow() : review.publish())),
      );
    expect(targets.map(listVersions)).toEqual(
      targets.map((_, index) => [reviews[index].version, reviews[index + 6].version]),
    );
  });

  test("pass a paused one, and keep their order when sending resumes", async () => {
    await configureDestination();
    await clients.olga.pause("publish", { reason: "Maintenance" });
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    const other = await approveAction("a", { operation: "other" });
    await other.runWorkflow();
    await clients.olga.resume("publish");
    for (const review of [second, first, second]) await review.runWorkflow();
    expect(listVersions("a")).toEqual([other.version, first.version, second.version]);
  });

  test("keep their order when changed facts reopen their rounds", async () => {
    await configureDestination();
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    for (const review of [second, first]) await review.writeFacts({ room: "West Room" });
    for (const review of [second, first, second]) await review.runWorkflow();
    expect((await first.read()).round).toBe(2);
    expect(listVersions("a")).toEqual([first.version, second.version]);
  });

  test("pass one whose context is deleted, and one that is withdrawn", async () => {
    await configureDestination();
    const [blocked, withdrawn, last] = await Array.fromAsync([1, 2, 3], () => approveAction("a"));
    await clients.bot.deleteContext(blocked.key);
    await blocked.runWorkflow();
    await clients.bot.withdraw(withdrawn.id);
    expect(takeWokenIds()).toEqual([withdrawn.id, last.id]);
    await last.runWorkflow();
    expect(listVersions("a")).toEqual([last.version]);
  });

  test.each([
    ["pass an unknown outcome", {}, 1],
    ["wait for an unknown outcome that will be resent", { deduplicatesFor: "1h" }, 2],
  ])("%s", async (_, destination, sendCount) => {
    await configureDestination(destination);
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    first.onNextSend(sendBehaviors.drop);
    for (const review of [first, second, first, second]) await review.runWorkflowAfter("1s");
    expect((await first.read()).execution.sends).toBe(sendCount);
    expect(listVersions("a")).toEqual([first.version, second.version].slice(-sendCount));
  });

  test("resume after a crash has lost a wake-up", async () => {
    await configureDestination();
    const [first, second] = [await approveAction("a"), await approveAction("a")];
    await second.runWorkflow();
    // The commit that frees the queue, without the wake-up that follows it.
    await resources.ledger.db.deleteFrom("queue_entries").where("review", "=", first.id).execute();
    await repairQueues(resources.ledger);
    expect(takeWokenIds()).toEqual([second.id]);
    clock.advance("3s");
    expect(await listOverdueReviews(resources.ledger, 1000)).toContainEqual(
      expect.objectContaining({ id: second.id }),
    );
  });
});

describe("holds", () => {
  test.each([
    ["an exclusive target", { exclusive: true }, {}],
    ["an identical action", {}, { payload: { version: 0 } }],
  ])("%s is handed on first in, first out, after an unknown outcome", async (_, hold, proposal) => {
    await configureDestination({}, { ...hold, ordering: "none" });
    const holder = await approveAction("a", proposal);
    holder.onNextSend(sendBehaviors.drop);
    await holder.publish();
    const reviews = await Array.fromAsync([1, 2, 3], () => approveAction("a", proposal));
    await clients.olga.settle(holder.id, { status: "failed", evidence: "Not in the log." });
    for (const review of reviews) {
      expect(takeWokenIds()).toEqual([review.id]);
      if (review !== reviews[2]) await reviews[2].publish();
      expect(await reviews[2].getExecutionStatus()).toBe("none");
      await review.publish();
      expect(await review.getExecutionStatus()).toBe("succeeded");
    }
    expect(
      await resources.ledger.db
        .selectFrom("fan_outs")
        .select("subject")
        .where("subject", "like", "hold/%")
        .execute(),
    ).toEqual([]);
  });

  test("an exclusive action that waits behind an unknown outcome delays no other operation", async () => {
    await configureDestination({}, { exclusive: true });
    const [holder, queued] = [await approveAction("a"), await approveAction("a")];
    const other = await approveAction("a", { operation: "other" });
    holder.onNextSend(sendBehaviors.drop);
    for (const review of [holder, queued, other]) await review.runWorkflow();
    expect(listVersions("a")).toEqual([other.version]);
  });

  test("callers that had to wait claim in order, and one that never claims loses its turn", async () => {
    await configureDestination(callerDestination, { exclusive: true });
    const [, holder] = [await approveAction("a"), await approveAction("a")];
    const { operationId } = await holder.claim();
    const [absent, next] = [await approveAction("a"), await approveAction("a")];
    await clients.bot.report(holder.id, { operationId, status: "succeeded" });
    expect(takeWokenIds()).toEqual([absent.id]);
    expect((await absent.read()).execution.claimable).toBe(true);
    expect((await next.read()).execution.claimable).toBeUndefined();
    await expectRefusal(next.claim(), "conflict", turn);

    expect(await absent.getNextStep()).toMatchObject({ timer: { ms: 5000 } });
    await absent.runWorkflowAfter("5s");
    expect(takeWokenIds()).toEqual([next.id]);
    await next.claim();
    await expectRefusal(absent.claim(), "conflict", "for the same target");
  });
});
