import { expect, test } from "vitest";
import { finishReviews, runUntilQuiescent } from "./resume.ts";
import { describeEachRelease } from "./suite.ts";

describeEachRelease(({ fixture, reviewIds, openLedgerCopy }) => {
  test("finishes every review under its old approvals, with one effect each", async () => {
    const { service, destination } = await openLedgerCopy();
    const outcomes = await finishReviews(service, destination, reviewIds);

    for (const [id, { review }] of Object.entries(fixture.reviews)) {
      const actual = outcomes[id]!;
      const expected = { ...fixture.outcomes[id]! };
      // An operation ID derives from the packet's digest, which is fixed only for an old round.
      if (expected.round > review.round) expected.operationId = actual.operationId;
      expect.soft(actual, id).toEqual(expected);
      if (review.execution.operationId)
        expect.soft(actual.operationId, id).toBe(review.execution.operationId);

      const isSent = actual.execution === "succeeded" && review.operation !== "caller";
      const effects = destination.effects.filter(({ reviewId }) => reviewId === id);
      const operationIds = effects.map(({ operationId }) => operationId);
      expect.soft(operationIds, id).toEqual(isSent ? [actual.operationId] : []);
      const isNewEffect = isSent && !fixture.effects.some(({ reviewId }) => reviewId === id);
      if (isNewEffect) expect.soft(effects[0]?.payload, id).toEqual(review.packet!.action.payload);
    }
  });

  test("calls no destination for a review that is waiting or finished", async () => {
    const { service, destination } = await openLedgerCopy();
    for (const id of reviewIds) {
      if (fixture.steps[id]!.nextStep !== "publish") await service.publishAction(id);
      await service.reconcileOutcome(id);
    }
    expect(destination.state.requestCount).toBe(0);
  });

  test.for([
    { id: "running-lease", before: "running", after: "unknown" },
    { id: "running-in-flight", before: "running", after: "unknown" },
    { id: "running-backoff", before: "running", after: "succeeded" },
    { id: "unknown-unreconciled", before: "unknown", after: "succeeded" },
    { id: "approved-not-before", before: "none", after: "succeeded" },
  ])("moves $id from $before to $after exactly at its deadline", async ({ id, before, after }) => {
    const { service, destination } = await openLedgerCopy();
    service.advanceClock(fixture.steps[id]!.timerMs! - 1);
    expect((await runUntilQuiescent(service, id)).execution).toBe(before);
    expect(destination.state.requestCount).toBe(0);
    service.advanceClock(1);
    expect((await runUntilQuiescent(service, id)).execution).toBe(after);
  });

  test("extends an old lease, and refuses a second claim", async () => {
    const { service } = await openLedgerCopy();
    const { id, execution, packet } = fixture.reviews["running-lease"]!.review;
    const proposer = service.getClient("proposer");
    await expect(proposer.claim(id, packet!.action)).rejects.toMatchObject({
      code: "already-used",
    });
    const leaseMs = fixture.steps[id]!.timerMs!;
    service.advanceClock(leaseMs - 1);
    const { leaseEndsAt } = await proposer.heartbeat(id, execution.operationId!);
    expect(Date.parse(leaseEndsAt) - Date.parse(service.getTime())).toBe(leaseMs);
  });

  test("sends the reply that was pending, and not the one that was sent", async () => {
    const { service } = await openLedgerCopy();
    for (const id of ["replied", "reply-pending"]) await runUntilQuiescent(service, id);
    expect(service.signals).toEqual([{ workflowId: "order/2", signal: "countersignResult" }]);
  });

  test("signals every unfinished review from the sweep within a day", async () => {
    const { service } = await openLedgerCopy();
    service.advanceClock(86_400_000);
    await service.signalOverdueReviews();
    const unfinishedIds = reviewIds.filter((id) => fixture.steps[id]!.nextStep !== "done");
    expect(service.signals.map(({ workflowId }) => workflowId)).toEqual(
      expect.arrayContaining(unfinishedIds.map((id) => `review/${id}`)),
    );
  });
});
