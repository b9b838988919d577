import { expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  sendBehaviors,
} from "../support/scenario.ts";

const { clients, clock, configureAndPropose } = setUpLedger();

const hourMs = 3_600_000;

test("an approval lapses by elapsed time after the clock is set back", async () => {
  const review = await configureAndPropose({
    policy: { ...listingPolicy, approvalLasts: "3s" },
    destination: callerDestination,
  });
  clock.step(-hourMs);
  await review.approve();
  clock.advance("2s");
  expect(await review.getStatus()).toBe("approved");
  clock.advance("15s");
  expect(await review.getStatus()).toBe("pending");
  await expectRefusal(review.claim(), "expired");
});

test.each([1, 2])(
  "an approval given before correction %i lapses with no request in between",
  async (correctionCount) => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, approvalLasts: "3s" },
      destination: callerDestination,
    });
    if (correctionCount === 2) clock.step(-2 * hourMs);
    await review.approve();
    clock.step(-hourMs);
    clock.advance("2s");
    expect(await review.getStatus()).toBe("approved");
    clock.advance("15s");
    await expectRefusal(review.claim(), "expired");
  },
);

test("a reconciliation follows its backoff after the clock is set back", async () => {
  const review = await configureAndPropose();
  clock.step(-hourMs);
  review.onNextSend(sendBehaviors.commitAndDrop);
  await review.approve();
  expect((await review.runWorkflow()).execution.status).toBe("unknown");
  expect((await review.runWorkflowAfter("1s")).execution.status).toBe("succeeded");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("notBefore and a lease's end follow the corrected clock", async () => {
  const notBefore = clock.getTimeAfter("1ms");
  const review = await configureAndPropose({
    destination: callerDestination,
    proposal: { notBefore },
  });
  clock.step(-hourMs);
  await review.approve();
  clock.advance("59m");
  await expectRefusal(review.claim(), "not-approved", "start time");
  clock.advance("2m");
  expect((await review.claim()).leaseEndsAt).toBe(clock.getTimeAfter("5m"));
});

test("two skewed clocks that take turns do not add up", async () => {
  const review = await configureAndPropose({ policy: { ...listingPolicy, decideWithin: "1m" } });
  for (let turn = 0; turn < 40; turn += 1) {
    clock.step(turn % 2 === 0 ? 5000 : -5000);
    await clients.fay.comment(review.id, { text: "Hello" });
  }
  expect(await review.getStatus()).toBe("pending");
});
