import { expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rewordedPayload,
} from "../support/scenario.ts";

const { configureAndPropose, clients, clock, updateGrants, restart } = setUpLedger();

async function createApprovedReview(policy: object = listingPolicy) {
  const review = await configureAndPropose({ destination: callerDestination, policy });
  await review.approve();
  return review;
}

test("only the proposer claims, only the exact action, and only once", async () => {
  const review = await createApprovedReview();
  for (const overrides of [
    { operation: "delete" },
    { target: "other" },
    { payload: rewordedPayload },
  ])
    await expectRefusal(review.claim(overrides), "changed");
  for (const actor of ["pat", "fay", "olga", "admin"] as const)
    await expectRefusal(review.claim({}, actor), "forbidden");
  expect((await review.read()).execution).toMatchObject({ status: "none", claimable: true });

  const lease = await review.claim({
    payload: { text: initialPayload.text, start: initialPayload.start },
  });
  expect(lease.leaseEndsAt).toBe(clock.getTimeAfter("5m"));
  await expectRefusal(review.claim(), "already-used");
  expect(await review.listEvents("claimed")).toMatchObject([{ operationId: lease.operationId }]);
});

test("a repeated claim gets its own lease again, and no other claim does", async () => {
  const review = await createApprovedReview();
  const sendClaim = (id) =>
    clients.bot.transport.request("POST", `/v1/reviews/${review.id}/claim`, {
      body: { id, ...review.action },
    });
  expect(await sendClaim("c1")).toEqual(await sendClaim("c1"));
  await expectRefusal(sendClaim("c2"), "already-used");
});

test("exactly one of 20 concurrent claims succeeds", async () => {
  const review = await createApprovedReview();
  const claims = Array.from({ length: 20 }, () =>
    review.claim().then(
      () => "claimed",
      ({ code }) => code,
    ),
  );
  expect((await Promise.all(claims)).sort()).toEqual([
    ...Array(19).fill("already-used"),
    "claimed",
  ]);
});

test("an action that Countersign itself sends cannot be claimed", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await expectRefusal(review.claim(), "forbidden");
});

test("a pending, rejected or stale review cannot be claimed", async () => {
  const review = await configureAndPropose({ destination: callerDestination });
  await review.approve("fay");
  await expectRefusal(review.claim(), "not-approved");
  await review.approve("cal");
  await review.writeFacts(rescheduledFacts);
  await expectRefusal(review.claim(), "stale");
  await review.runWorkflow();
  await review.decide("fay", "reject");
  await expectRefusal(review.claim(), "not-approved");
});

test("a lapsed approval cannot be claimed", async () => {
  const review = await createApprovedReview({ ...listingPolicy, approvalLasts: "24h" });
  clock.advance("24h");
  await expectRefusal(review.claim(), "expired");
  expect(await review.getStatus()).toBe("pending");
});

test("a reviewer's revocation blocks the claim, and granting the role again does not restore the approval", async () => {
  const review = await createApprovedReview();
  await updateGrants("fay", { roles: [] });
  await expectRefusal(review.claim(), "not-approved");
  await updateGrants("fay", {});
  await expectRefusal(review.claim(), "not-approved");
  expect((await review.read()).explanation.notCounted).toMatchObject([
    { principal: "fay", why: expect.stringContaining("lost the role") },
  ]);
  await review.approve("fay");
  await review.claim();
});

test("a change to a reviewer's other grants leaves the approval valid", async () => {
  const review = await createApprovedReview();
  await updateGrants("fay", { roles: ["facts", "legal"], name: "Fay" });
  expect(await review.claim()).toHaveProperty("operationId");
});

test("a proposer who has lost the permission can neither claim nor have the action sent", async () => {
  const callerReview = await createApprovedReview();
  await updateGrants("bot", { proposes: [] });
  await expectRefusal(callerReview.claim(), "forbidden", "no longer propose");

  await updateGrants("bot", {});
  const httpReview = await configureAndPropose();
  await httpReview.approve();
  await updateGrants("bot", { proposes: [] });
  expect((await httpReview.runWorkflow()).execution.waitingFor).toContain(
    "bot may no longer propose",
  );
  expect(httpReview.listEffects()).toEqual([]);
});

test("an approval persists across a restart, and replaying its decision changes nothing", async () => {
  const review = await configureAndPropose();
  const sendDecision = () => review.decide("fay", "approve", { id: "d1" });
  await sendDecision();
  await sendDecision();
  await review.approve("cal");
  await restart();
  await sendDecision();
  await review.runWorkflow();
  expect((await sendDecision()).execution.status).toBe("succeeded");
  await review.runWorkflow();
  expect(await review.listEvents("decided")).toHaveLength(2);
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("replaying an approval does not undo its retraction", async () => {
  const review = await configureAndPropose();
  await review.decide("fay", "approve", { id: "d1" });
  await review.decide("fay", "retract");
  await review.decide("fay", "approve", { id: "d1" });
  expect(await review.listCountedPrincipals()).toEqual([]);
});

test("heartbeats extend the lease, and a report ends it", async () => {
  const review = await createApprovedReview();
  const { operationId } = await review.claim();
  for (const _ of [1, 2, 3]) {
    clock.advance("4m");
    expect((await clients.bot.heartbeat(review.id, operationId)).leaseEndsAt).toBe(
      clock.getTimeAfter("5m"),
    );
  }
  await expectRefusal(clients.olga.heartbeat(review.id, operationId), "forbidden");
  await expectRefusal(
    clients.olga.report(review.id, { operationId, status: "failed" }),
    "forbidden",
  );
  await clients.bot.report(review.id, { operationId, status: "succeeded", evidence: { exit: 0 } });
  await expectRefusal(clients.bot.report(review.id, { operationId, status: "failed" }), "conflict");
  expect((await review.runWorkflowAfter("1h")).execution).toMatchObject({
    status: "succeeded",
    receipt: { exit: 0 },
  });
});

test.each(["succeeded", "failed"] as const)(
  "an expired lease makes the outcome unknown, until the claimant reports that it %s",
  async (status) => {
    const review = await createApprovedReview();
    const { operationId } = await review.claim();
    clock.advance("5m");
    expect((await review.read()).execution).toMatchObject({
      status: "unknown",
      needsOperator: true,
    });
    await expectRefusal(clients.bot.heartbeat(review.id, operationId), "expired");
    await expectRefusal(review.claim(), "already-used");
    await expectRefusal(clients.olga.retry(review.id), "conflict");
    await clients.bot.report(review.id, { operationId, status });
    expect(await review.listOutcomes()).toEqual(["unknown", status]);
  },
);

test("a reported failure is claimed again only after an operator's retry, under a new operation ID", async () => {
  const review = await createApprovedReview();
  const { operationId } = await review.claim();
  await clients.bot.report(review.id, { operationId, status: "failed" });
  await expectRefusal(review.claim(), "already-used");
  await clients.olga.retry(review.id);
  expect((await review.claim()).operationId).not.toBe(operationId);
});

test("a rejected review has no effect by claim, retry, reconciliation or settlement", async () => {
  for (const destination of [callerDestination, {}]) {
    const review = await configureAndPropose({ destination });
    await review.approve();
    await review.decide("fred", "reject");
    await expectRefusal(
      review.claim(),
      destination === callerDestination ? "not-approved" : "forbidden",
    );
    await expectRefusal(clients.olga.retry(review.id), "conflict");
    await expectRefusal(clients.olga.reconcile(review.id), "conflict");
    await expectRefusal(
      clients.olga.settle(review.id, { status: "succeeded", evidence: "Seen." }),
      "conflict",
    );
    expect(await review.runWorkflow()).toMatchObject({
      status: "rejected",
      execution: { status: "none" },
    });
    expect(review.listEffects()).toEqual([]);
  }
});
