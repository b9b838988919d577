import { expect, test } from "vitest";
import { describeEachRelease } from "./suite.ts";

describeEachRelease(({ fixture, openLedgerCopy }) => {
  test("delivers each pending notification once", async () => {
    const { service, destination } = await openLedgerCopy();
    expect((await service.admin.admin.listChannels()).channels).toMatchObject(
      fixture.state.channels,
    );
    // The second pass would expose a notification that stayed pending after its delivery.
    for (let passCount = 0; passCount < 2; passCount += 1) {
      service.advanceClock(3_600_000);
      for (const channel of await service.collectNotifications())
        await service.sendNotifications(channel);
    }

    const listBodies = (name: string) =>
      destination.notifications.filter(({ channel }) => channel === name).map(({ body }) => body);
    const { review, events } = fixture.reviews["notification-pending"]!;
    const deliveredHashes = listBodies("webhook").map(({ data }) => data.hash);
    expect(deliveredHashes.toSorted()).toEqual(events.map(({ hash }) => hash).toSorted());
    expect(listBodies("slack").map((body) => JSON.stringify(body))).toEqual([
      expect.stringContaining(`/reviews/${review.id}`),
    ]);
  });
});
