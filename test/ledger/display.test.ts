import { expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { configure, configureAndPropose, clients } = setUpLedger();

const display = {
  title: "Refund {/amount} to {/customer/name}",
  fields: { "/amount": { type: "money", currency: "EUR", unit: "minor" } },
};
const payload = { customer: { name: "Ann", id: 7 }, amount: 129_900 };

test("a display sets the title, in lists too, and falls back to the proposer's", async () => {
  const review = await configureAndPropose({
    operation: { display },
    proposal: { payload, title: "Harmless" },
  });
  const title = "Refund EUR 1,299.00 to Ann";
  expect(review.first).toMatchObject({ title, display, packet: { action: { title: "Harmless" } } });
  const { reviews } = await clients.fay.list({ brief: true });
  expect(reviews.find(({ id }) => id === review.id)).toMatchObject({ title, packet: null });
  expect((await review.revise({ payload: { amount: 1 } })).title).toBe("Harmless");
});

test("adding a display reopens no round, and applies at once", async () => {
  const review = await configureAndPropose({ proposal: { payload } });
  await review.approve("fay");
  await configure({ operation: { display } });
  expect(await review.runWorkflow()).toMatchObject({
    round: 1,
    digest: review.first.digest,
    status: "pending",
    title: "Refund EUR 1,299.00 to Ann",
  });
  expect(await review.listCountedPrincipals()).toEqual(["fay"]);
});

test("keys keep the proposer's order, while the body sent and the record stay canonical", async () => {
  const review = await configureAndPropose({ proposal: { payload } });
  await review.writeFacts({ start: 1, end: 2 });
  const { packet } = await review.runWorkflow();
  expect(JSON.stringify([packet!.action.payload, packet!.contexts[0].facts])).toBe(
    JSON.stringify([payload, { start: 1, end: 2 }]),
  );
  await expectRefusal(
    review.revise({ payload: { amount: 129_900, customer: payload.customer } }),
    "invalid",
    "changes nothing",
  );
  await review.approve();
  await review.runWorkflow();
  expect(JSON.stringify(review.listEffects())).toBe(
    '[{"amount":129900,"customer":{"id":7,"name":"Ann"}}]',
  );
  expect((await verifyRecord(await clients.admin.record(review.id))).state.status).toBe("approved");
});

test("a text attachment is in the packet and the record, and changing it opens a round", async () => {
  const attachments = [{ name: "plan.txt", text: "1 to destroy\r\n" }];
  const review = await configureAndPropose({ proposal: { attachments } });
  expect((await clients.fay.get(review.id)).packet!.action.attachments).toEqual(attachments);
  expect((await review.revise({ attachments: [{ name: "plan.txt", text: "" }] })).round).toBe(2);
  const record = await clients.admin.record(review.id);
  expect(JSON.stringify((await verifyRecord(record)).evidence.record.contents)).toContain(
    "1 to destroy",
  );
  for (const fields of [
    {},
    { url: "https://example.com/a" },
    { text: "a", sha256: "0".repeat(64) },
  ])
    await expectRefusal(
      review.revise({ attachments: [{ name: "a", ...fields }] }),
      "invalid",
      "/attachments/0: must have either text, or url and sha256",
    );
});
