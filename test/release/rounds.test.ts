import { expect, test } from "vitest";
import { runFirstStep } from "./resume.ts";
import { createReviewDriver } from "./review-driver.ts";
import { signDecision } from "./signing.ts";
import { readEvents } from "./snapshot.ts";
import { describeEachRelease } from "./suite.ts";

describeEachRelease(({ fixture, reviewIds, openLedgerCopy }) => {
  test("resumes each review with the step and the timer that the release chose", async () => {
    const { service } = await openLedgerCopy();
    // Release 0.1.0 did not record that a review is blocked.
    const blockedIds =
      fixture.version !== "0.1.0" ? [] : ["stale-context-deleted", "stale-requirement-added"];
    for (const id of reviewIds) {
      const addedEvents = blockedIds.includes(id) && { appendedEventTypes: ["blocked"] };
      expect
        .soft(await runFirstStep(service, id), id)
        .toEqual({ ...fixture.steps[id], ...addedEvents });
    }
  });

  test("reopens no round that was not stale, drops no approval and notes no change twice", async () => {
    const { service } = await openLedgerCopy();
    for (const [id, { review, events }] of Object.entries(fixture.reviews)) {
      if (review.status === "stale") continue;
      await service.advanceReview(id);
      const { digest, status, explanation } = await service.admin.get(id);
      expect.soft({ digest, status }, id).toEqual({ digest: review.digest, status: review.status });
      expect.soft(explanation.counted, id).toMatchObject(review.explanation.counted);
      expect.soft(await readEvents(service.admin, id), id).toHaveLength(events.length);
    }
  });

  test("treats its own configuration, applied again, as unchanged", async () => {
    const { admin } = (await openLedgerCopy()).service.admin;
    const result = await admin.applyConfiguration(await admin.getConfiguration());
    expect(result).toMatchObject({ changed: false, reopens: 0 });
  });

  test("reopens no old round when only tuning changes", async () => {
    const { service } = await openLedgerCopy();
    const configuration: any = await service.admin.admin.getConfiguration();
    for (const destination of Object.values<any>(configuration.destinations))
      Object.assign(
        destination,
        destination.type === "caller" ? { lease: "7m" } : { timeout: "7s" },
      );
    await service.admin.admin.applyConfiguration(configuration);
    for (const [id, { review }] of Object.entries(fixture.reviews)) {
      if (review.status === "stale") continue;
      const { digest, status } = await service.admin.get(id);
      expect.soft({ digest, status }, id).toEqual({ digest: review.digest, status: review.status });
    }
  });

  test("notes a different change to a claimed review", async () => {
    const { service, destination } = await openLedgerCopy();
    const review = createReviewDriver(service, destination, "change-noted-facts");
    await review.deleteContext();
    expect((await runFirstStep(service, review.id)).appendedEventTypes).toEqual(["change-noted"]);
  });

  test("reopens an old round only when a field that it depends on changes", async () => {
    const { service, destination } = await openLedgerCopy();
    const review = createReviewDriver(service, destination, "field-dependency");
    await review.writeContext({ room: "North Room" });
    expect(await review.advanceReview()).toMatchObject({ round: 1, status: "pending" });

    await review.writeContext({ start: "16:00" });
    await service.signalDependentReviews(`context/schedule:${review.id}`);
    expect(service.signals).toEqual([
      { workflowId: `review/${review.id}`, signal: "contextChanged" },
    ]);
    expect(await review.advanceReview()).toMatchObject({ round: 2, status: "pending" });
  });

  test("counts new decisions that are signed with the old keys", async () => {
    const { service } = await openLedgerCopy();
    const { id, digest } = fixture.reviews.pending!.review;
    for (const key of fixture.credentials.signingKeys) {
      const role = key.principal.replace("-reviewer", "");
      const decision = { id: `new-${role}`, digest, role, verdict: "approve" } as const;
      await service.advanceReview(id, [await signDecision(service, key, id, decision)]);
    }
    expect((await service.admin.get(id)).status).toBe("approved");
  });
});
