import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { sendBehaviors } from "../support/scenario.ts";

const { configureAndPropose, configure, resources } = setUpLedger();

const match = { "/id": "{operationId}", "/status": "applied" };
const absent = { "/id": "{operationId}", "/status": "absent" };
const defineLookup = (prefix = "") => ({
  url: `${resources.site.url}/operations/${prefix}{operationId}`,
  match,
  absent,
});

async function createUnknownReview(destination: object, behavior = sendBehaviors.commitAndDrop) {
  const review = await configureAndPropose({ destination });
  review.onNextSend(behavior);
  await review.approve();
  await review.runWorkflow();
  expect((await review.runWorkflowAfter("1s")).execution.status).toBe("unknown");
  return review;
}

test.each([
  ["corrected", () => defineLookup("typo-")],
  ["added", () => undefined],
])("a lookup that is %s while the outcome is unknown is used at once", async (_, getLookup) => {
  const review = await createUnknownReview({ lookup: getLookup() });
  await configure({ destination: { lookup: defineLookup() } });
  expect((await review.runWorkflow()).execution.status).toBe("succeeded");
  expect(review.listEffects()).toHaveLength(1);
});

test("the lookup of a destination that has moved is not used", async () => {
  const review = await createUnknownReview({ lookup: defineLookup("typo-") });
  const url = `${resources.site.url}/other-listings/{target}`;
  await configure({ destination: { url, lookup: defineLookup() } });
  expect((await review.runWorkflowAfter("1h")).execution.status).toBe("unknown");
});

test("a lookup that is still absent after fenceAfter asks for an operator, and goes on", async () => {
  let applyEffect = () => {};
  const review = await createUnknownReview({ lookup: defineLookup() }, ({ apply, response }) => {
    applyEffect = apply;
    response.destroy();
  });
  expect((await review.read()).execution.needsOperator).toBeUndefined();
  await review.runWorkflowAfter("1m");
  expect((await review.runWorkflowAfter("1s")).execution).toMatchObject({
    status: "unknown",
    needsOperator: true,
    waitingFor: expect.stringContaining("an operator to settle it"),
  });
  applyEffect();
  expect((await review.runWorkflowAfter("1m")).execution.status).toBe("succeeded");
});

test("a lookup that stays inconclusive asks for an operator after an hour", async () => {
  const review = await createUnknownReview({ lookup: defineLookup("typo-") });
  await review.runWorkflowAfter("30m");
  expect((await review.runWorkflowAfter("1s")).execution.needsOperator).toBeUndefined();
  await review.runWorkflowAfter("30m");
  expect((await review.runWorkflowAfter("1m")).execution.needsOperator).toBe(true);
});
