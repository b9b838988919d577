import { expect, test } from "vitest";
import { migrateSchema, migrations } from "../../ledger/database/migrations.ts";
import { isIdleReview, listOverdueReviews } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";

const { clock, configure, createDraft, resources } = setUpLedger();

test("actions that were approved before there were queues are sent in approval order", async () => {
  const { db, engine } = resources.ledger;
  await configure();
  const reviews = ["c", "a", "b"].map((id) => createDraft(id));
  for (const review of reviews.toReversed())
    await review.propose({ contexts: [], target: "shared", payload: { id: review.id } });
  for (const review of reviews) await review.approve();
  // As release 0.1.0 left the reviews that waited: no ticket, and no timer.
  await db.deleteFrom("queue_entries").execute();
  for (const row of await db.selectFrom("reviews").select(["id", "snapshot"]).execute()) {
    const snapshot = JSON.stringify(JSON.parse(row.snapshot), (key, value) =>
      key === "ticket" ? undefined : value,
    );
    await db
      .updateTable("reviews")
      .set({ snapshot, due_at: null })
      .where("id", "=", row.id)
      .execute();
  }
  await migrateSchema(db, engine, [...migrations, { enqueuesReviews: true }]);

  const overdue = await listOverdueReviews(resources.ledger, 10);
  expect(overdue.map((review) => isIdleReview(review, clock.now()))).toEqual([false, false, false]);
  const sentIds = new Set<string>();
  for (const review of reviews.flatMap(() => reviews.toReversed()))
    if ((await review.runWorkflow()).execution.status === "succeeded") sentIds.add(review.id);
  expect([...sentIds]).toEqual(["c", "a", "b"]);
});
