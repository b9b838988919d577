import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
  sendBehaviors,
} from "../support/scenario.ts";

const { configureAndPropose, proposeReview, clients } = setUpLedger();

test("a listing that both roles approve is published once", async () => {
  const review = await configureAndPropose();
  expect(review.first).toMatchObject({ revision: 1, round: 1, status: "pending" });
  await review.approve("fay");
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([]);

  await review.approve("cal");
  await review.runWorkflow();
  expect(await review.runWorkflowAfter("1d")).toMatchObject({
    status: "approved",
    execution: { status: "succeeded", receipt: { body: { listed: review.id } } },
  });
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("after one word is edited, the approvals stay in the record and no longer count", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await review.revise({ payload: rewordedPayload });

  const { explanation, ...view } = await review.runWorkflow();
  expect(view).toMatchObject({ status: "pending", revision: 2, round: 2 });
  expect(explanation.counted).toEqual([]);
  const firstApproval = { digest: review.first.digest, verdict: "approve" };
  expect(explanation.notCounted).toMatchObject([firstApproval, firstApproval]);
  expect(await review.listEvents("decided")).toMatchObject([firstApproval, firstApproval]);
  expect(review.listEffects()).toEqual([]);
});

test("editing back to the approved text restores no approval", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await review.revise({ payload: rewordedPayload });
  const reverted = await review.revise({ payload: initialPayload });
  expect(reverted.digest).not.toBe(review.first.digest);
  expect(await review.runWorkflow()).toMatchObject({
    status: "pending",
    explanation: { counted: [] },
  });
});

test("a changed start time stops the approved text, and the corrected text is published", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await review.writeFacts(rescheduledFacts);
  expect(await review.getStatus()).toBe("stale");
  expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2, revision: 1 });
  expect(review.listEffects()).toEqual([]);

  await review.revise({ payload: rescheduledPayload });
  await review.approve();
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([rescheduledPayload]);
});

test("an unrelated context, or the same facts again, reopens nothing", async () => {
  const review = await configureAndPropose();
  await review.approve("fay");
  await clients.bot.putContext("schedule:elsewhere", rescheduledFacts);
  const reordered = Object.fromEntries(Object.entries(initialFacts).reverse());
  expect(await review.writeFacts(reordered)).toEqual({ revision: 1 });
  expect(await review.runWorkflow()).toMatchObject({ round: 1, digest: review.first.digest });
  expect(await review.listCountedPrincipals()).toEqual(["fay"]);
});

test("an approval from a tab that shows an older round is refused as stale, and recorded against that round", async () => {
  const review = await configureAndPropose();
  const { digest } = review.first;
  await review.revise({ payload: rewordedPayload }, "cal");
  await expectRefusal(
    review.decide("fay", "approve", { id: "d1", digest }),
    "stale",
    /cal made revision 2/,
  );

  expect(await review.listCountedPrincipals()).toEqual([]);
  expect(await review.listEvents("decided")).toMatchObject([
    { principal: "fay", digest, round: 1, notCounted: { code: "after-new-round", round: 2 } },
  ]);
  expect(await clients.fay.decision(review.id, "d1")).toMatchObject({
    counted: false,
    code: "stale",
  });
  expect((await clients.fay.round(review.id, 1)).packet).toEqual(review.first.packet);
});

test("ask leaves the review pending, and the reply is recorded", async () => {
  const review = await configureAndPropose();
  await review.decide("fay", "ask", { reason: "Who booked the room?" });
  const replied = await clients.bot.comment(review.id, { text: "The library did." });
  expect(replied).toMatchObject({ status: "pending", digest: review.first.digest });
  expect(await review.listEvents("commented")).toMatchObject([{ stored: "The library did." }]);
  expect((await review.approve()).status).toBe("approved");
});

test("an answer is not a rejection, and nothing runs", async () => {
  const review = await configureAndPropose();
  await review.approve("cal");
  await review.decide("fay", "answer", { reason: "It is listed already." });
  const { status, explanation } = await review.runWorkflow();
  expect(status).toBe("answered");
  expect(explanation.counted).toContainEqual(
    expect.objectContaining({ verdict: "answer", reason: "It is listed already." }),
  );
  expect(review.listEffects()).toEqual([]);
});

test("an edit is reported as a revision, and not as an approval", async () => {
  const review = await configureAndPropose();
  expect(await review.revise({ payload: rewordedPayload }, "cal")).toMatchObject({
    revision: 2,
    author: "cal",
  });
  expect(await review.listEvents("revised")).toMatchObject([
    { principal: "cal", basedOn: review.first.digest },
  ]);
  expect(await review.listEvents("decided")).toEqual([]);
});

test("of the nine pairs of verdicts, everyone approves 1, rejects 5 and leaves 3 pending", async () => {
  const statusCounts = { approved: 0, rejected: 0, pending: 0 };
  const verdicts = [undefined, "approve", "reject"];
  for (const factsVerdict of verdicts) {
    for (const copyVerdict of verdicts) {
      const review = await configureAndPropose();
      if (factsVerdict) await review.decide("fay", factsVerdict);
      if (copyVerdict && factsVerdict === "reject")
        await expectRefusal(review.decide("cal", copyVerdict), "conflict");
      else if (copyVerdict) await review.decide("cal", copyVerdict);
      statusCounts[await review.getStatus()] += 1;
    }
  }
  expect(statusCounts).toEqual({ approved: 1, rejected: 5, pending: 3 });
});

test.each([
  ["first", "approved"],
  ["everyone", "pending"],
  ["all-respond", "pending"],
])(
  "under %s, an approval gives %s, and a rejection before the claim still stops it",
  async (rule, status) => {
    const review = await configureAndPropose({ policy: { ...listingPolicy, rule } });
    expect((await review.decide("cal", "approve")).status).toBe(status);
    expect((await review.decide("fay", "reject")).status).toBe("rejected");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
  },
);

test("a first rejection ends everyone, while all-respond waits for the other role", async () => {
  const everyoneReview = await configureAndPropose();
  expect((await everyoneReview.decide("fay", "reject")).status).toBe("rejected");
  const allRespondReview = await configureAndPropose({
    policy: { ...listingPolicy, rule: "all-respond" },
  });
  expect((await allRespondReview.decide("fay", "reject")).status).toBe("pending");
  expect((await allRespondReview.decide("cal", "approve")).status).toBe("rejected");
});

test("a decision on one review cannot apply to another with the same text", async () => {
  const sharedProposal = { target: "same", contexts: [] };
  const firstReview = await configureAndPropose({ proposal: sharedProposal });
  const secondReview = await proposeReview(sharedProposal);
  for (const [review, digest] of [
    [firstReview, secondReview.first.digest],
    [secondReview, firstReview.first.digest],
  ] as const) {
    await expectRefusal(review.decide("fay", "approve", { digest }), "stale", "/digest");
    expect(await review.listEvents("decided")).toEqual([]);
  }
});

test("a 422 from the destination leaves the listing approved but unpublished", async () => {
  const review = await configureAndPropose();
  review.onNextSend(sendBehaviors.answer(422));
  await review.approve();
  await review.runWorkflow();
  expect(await review.runWorkflowAfter("1d")).toMatchObject({
    status: "approved",
    execution: { status: "failed", sends: 1, receipt: { status: 422 } },
  });
  expect(review.listEffects()).toEqual([]);
});

test("an automated check is recorded as automated, and cannot claim human provenance", async () => {
  const review = await configureAndPropose({ policy: { ...listingPolicy, automated: ["copy"] } });
  await expectRefusal(
    review.decide("checker", "approve", { provenance: "human" }),
    "forbidden",
    "/provenance",
  );
  await review.decide("checker", "approve");
  await review.decide("fay", "approve", { provenance: "ai-assisted" });
  expect(await review.listEvents("decided")).toMatchObject([
    { principal: "checker", provenance: "automated" },
    { principal: "fay", provenance: "ai-assisted" },
  ]);
});

test("the record names what ran and on which facts, and keeps every earlier revision and rejection", async () => {
  const review = await configureAndPropose();
  await review.decide("cal", "reject", { reason: "Too stiff." });
  await review.revise({ payload: rewordedPayload });
  await review.writeFacts(rescheduledFacts);
  await review.runWorkflow();
  await review.decide("fay", "reject", { reason: "It starts at 15:00." });
  await review.revise({ payload: rescheduledPayload });
  await review.approve();
  const published = await review.runWorkflow();

  expect(published.packet).toMatchObject({
    revision: 3,
    action: { operation: "publish", target: review.id, payload: rescheduledPayload },
    contexts: [{ key: review.key, revision: 2, facts: rescheduledFacts }],
    policy: listingPolicy,
  });
  expect(await review.listEvents("decided")).toMatchObject([
    { principal: "cal", verdict: "reject", round: 1, stored: { reason: "Too stiff." } },
    { principal: "fay", verdict: "reject", round: 3, stored: { reason: "It starts at 15:00." } },
    { principal: "fay", verdict: "approve", digest: published.digest },
    { principal: "cal", verdict: "approve", digest: published.digest },
  ]);
  expect(published.execution.receipt).toMatchObject({ body: { listed: review.id } });
  const rounds = await Promise.all([1, 2, 3].map((round) => clients.rita.round(review.id, round)));
  expect(rounds.map(({ packet }) => [packet?.action.payload, packet?.contexts[0]?.facts])).toEqual([
    [initialPayload, initialFacts],
    [rewordedPayload, initialFacts],
    [rewordedPayload, rescheduledFacts],
  ]);
});
