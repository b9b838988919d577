import { expect, test } from "vitest";
import { listReviewIds } from "./snapshot.ts";
import { describeEachRelease } from "./suite.ts";

describeEachRelease(({ fixture, openLedgerCopy }) => {
  test("finds old reviews by their content, deciders, times and flags", async () => {
    const { admin } = (await openLedgerCopy()).service;
    const { review: succeeded } = fixture.reviews.succeeded!;
    const { principal, decidedAt } = succeeded.explanation.counted[0]!;
    const { operationId } = succeeded.execution;
    const cases = [
      [{ search: "start time is wrong" }, ["rejected"]],
      [{ search: "cancel" }, ["withdrawn"]],
      [{ search: operationId }, ["succeeded"]],
      [{ search: operationId, decidedBy: principal, since: decidedAt }, ["succeeded"]],
      [{ search: operationId, decidedBy: principal, until: decidedAt }, []],
      [{ flag: "escalated" }, ["escalated"]],
      [{ flag: "relayed" }, ["relayed-decision"]],
    ] as const;
    for (const [filter, expectedIds] of cases)
      expect.soft(await listReviewIds(admin, filter), JSON.stringify(filter)).toEqual(expectedIds);
  });

  test("queues the old reviews that wait for a reviewer", async () => {
    const { service } = await openLedgerCopy();
    const lists = fixture.lists.filter(({ filter }) => filter.waitingForMe);
    expect(lists).not.toEqual([]);
    for (const { principal, reviewIds } of lists) {
      const { reviews, count } = await service.getClient(principal).queue();
      expect(reviews.map(({ id }) => id).sort()).toEqual(reviewIds.toSorted());
      expect(count).toBe(reviewIds.length);
    }
  });
});
