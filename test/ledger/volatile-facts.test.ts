import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { initialPayload } from "../support/scenario.ts";

const { configure, createDraft } = setUpLedger();

async function proposeOnVolatileSource() {
  const source = { requestId: 0, isVolatile: true };
  const origin = await startTestHttpServer((_, response) => {
    if (source.isVolatile) source.requestId += 1;
    response.end(JSON.stringify({ status: "open", meta: { requestId: source.requestId } }));
  });
  const sources = { "schedule:*": { type: "http", url: `${origin}/{id}` } };
  await configure({ policy: { rule: "none" }, more: { sources } });
  const review = createDraft();
  await review.propose();
  return { review, source, blockedView: await review.runWorkflow() };
}

test("an unreviewed action stops reopening on a volatile fact, and names its field", async () => {
  const { review, blockedView } = await proposeOnVolatileSource();
  expect(blockedView).toMatchObject({ status: "stale", round: 4 });
  expect(blockedView.explanation.summary).toContain(`/meta/requestId of ${review.key}`);
  expect((await review.runWorkflowAfter("30m")).round).toBe(4);
  expect(review.listEffects()).toEqual([]);

  await review.revise({
    contexts: [{ key: review.key, reason: "It is open.", fields: ["/status"] }],
  });
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("it runs within the hour once the fact is stable", async () => {
  const { review, source } = await proposeOnVolatileSource();
  source.isVolatile = false;
  await review.runWorkflowAfter("1h");
  expect(review.listEffects()).toEqual([initialPayload]);
});
