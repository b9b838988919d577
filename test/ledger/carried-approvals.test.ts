import { describe, expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
  sendBehaviors,
} from "../support/scenario.ts";

const { configureAndPropose, configure, clients, clock, updateGrants } = setUpLedger();

const carryScopes = {
  facts: { fields: ["/start"], contexts: ["schedule:*"] },
  copy: { fields: ["/text"] },
};
const more = { operations: { other: { policy: "listing", destination: "site", contexts: ["*"] } } };

async function createApprovedReview(carry, policyOverrides = {}) {
  const review = await configureAndPropose({
    policy: { ...listingPolicy, carry, ...policyOverrides },
    more,
  });
  await review.approve();
  return review;
}

describe("by scope", () => {
  test("a rejection of the old facts is late when no approval would be carried", async () => {
    const review = await configureAndPropose({ policy: { ...listingPolicy, carry: carryScopes } });
    await review.decide("fay", "approve");
    await review.writeFacts(rescheduledFacts);
    await expectRefusal(review.decide("cal", "reject"), "stale");
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
  });

  test("an approval that is retracted while the round is stale is not carried", async () => {
    const review = await createApprovedReview(carryScopes);
    await review.writeFacts(rescheduledFacts);
    await review.decide("cal", "retract");
    expect((await review.runWorkflow()).round).toBe(2);
    expect(await review.listCountedPrincipals()).toEqual([]);
  });

  test.each([
    ["the wording", ["fay"], (review) => review.revise({ payload: rewordedPayload })],
    [
      "the time",
      ["cal"],
      (review) => review.revise({ payload: { ...initialPayload, start: "15:00" } }),
    ],
    ["both", [], (review) => review.revise({ payload: rescheduledPayload })],
    ["the facts", ["cal"], (review) => review.writeFacts(rescheduledFacts)],
    ["the dependencies", ["cal"], (review) => review.revise({ contexts: [] })],
    [
      "a field that no role names",
      [],
      (review) => review.revise({ payload: { ...initialPayload, price: 5 } }),
    ],
    ["the payload's shape", [], (review) => review.revise({ payload: "14:00" })],
    ["the title", [], (review) => review.revise({ title: "Free entry" })],
    ["the time window", [], (review) => review.revise({ notBefore: clock.getTimeAfter("1d") })],
  ])("a change to %s keeps the approvals of %j", async (_, expectedPrincipals, applyChange) => {
    const review = await createApprovedReview(carryScopes);
    await applyChange(review);
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    expect(await review.listCountedPrincipals()).toEqual(expectedPrincipals);
    expect(review.listEffects()).toEqual([]);
  });

  test("a wording edit does not carry an approval past facts that have just changed", async () => {
    const review = await createApprovedReview(carryScopes);
    await review.writeFacts(rescheduledFacts);
    await review.revise({ payload: rewordedPayload });
    expect(await review.listCountedPrincipals()).toEqual([]);
  });

  test("a role in which someone rejected must decide again", async () => {
    const review = await createApprovedReview(carryScopes);
    await review.decide("fred", "reject");
    await review.revise({ payload: rewordedPayload });
    expect(await review.listCountedPrincipals()).toEqual([]);
  });
});

describe("latest-change", () => {
  test("earlier approvals stay, and someone other than the author must approve the latest revision", async () => {
    const review = await createApprovedReview("latest-change", { editorMayApprove: true });
    await review.revise({ payload: rewordedPayload }, "cleo");
    expect(await review.listCountedPrincipals()).toEqual(["fay", "cal"]);
    expect((await review.approve("cleo")).explanation.summary).toContain("other than cleo");
    expect((await review.approve("fay")).status).toBe("approved");

    expect((await review.revise({ payload: rescheduledPayload })).status).toBe("pending");
    await review.approve("cal");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([rescheduledPayload]);
  });

  test("a rejection of facts that have since changed is late", async () => {
    const review = await createApprovedReview("latest-change");
    await review.writeFacts(rescheduledFacts);
    await expectRefusal(review.decide("cal", "reject"), "stale");
  });

  test("changed facts carry nothing", async () => {
    const review = await createApprovedReview("latest-change");
    await review.writeFacts(rescheduledFacts);
    await review.runWorkflow();
    expect(await review.listCountedPrincipals()).toEqual([]);
  });
});

describe.each([
  ["scope", carryScopes],
  ["latest-change", "latest-change"],
])("an approval carried by %s", (rule, carry) => {
  test("is a new event that names the original and the rule, and rewrites nothing", async () => {
    const review = await createApprovedReview(carry);
    const originalDecisions = await review.listEvents("decided");
    await review.revise({ payload: rewordedPayload });
    expect(await review.listEvents("decided")).toEqual(originalDecisions);
    expect((await review.listEvents("approval-carried"))[0]).toMatchObject({
      rule,
      decision: { id: originalDecisions[0]?.id, principal: "fay", digest: review.first.digest },
    });
  });

  test("keeps its expiry", async () => {
    const review = await createApprovedReview(carry, { approvalLasts: "24h" });
    clock.advance("23h");
    await review.revise({ payload: rewordedPayload });
    expect((await review.approve("cal")).status).toBe("approved");
    expect((await review.runWorkflowAfter("1h")).status).toBe("pending");
    expect(review.listEffects()).toEqual([]);
  });

  test("is refused at the claim as expired once it has lapsed", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, carry, approvalLasts: "24h" },
      destination: callerDestination,
    });
    await review.approve();
    clock.advance("23h");
    await review.revise({ payload: rewordedPayload });
    await review.approve("cal");
    clock.advance("1h");
    await expectRefusal(review.claim({ payload: rewordedPayload }), "expired");
  });

  test.each([
    ["retracted", (review) => review.decide("fay", "retract")],
    ["revoked", () => updateGrants("fay", { roles: [] })],
  ])("can be %s", async (_, invalidateApproval) => {
    const review = await createApprovedReview(carry);
    await review.revise({ payload: rewordedPayload });
    await invalidateApproval(review);
    expect(await review.listCountedPrincipals()).not.toContain("fay");
  });

  test.each([
    ["target", (review) => review.revise({ target: "elsewhere" })],
    ["operation", (review) => review.revise({ operation: "other" })],
    ["policy", () => configure({ policy: { ...listingPolicy, carry, decideWithin: "1d" } })],
    [
      "destination",
      () => configure({ policy: { ...listingPolicy, carry }, destination: { method: "POST" } }),
    ],
  ])("is invalidated by a change of %s", async (_, applyChange) => {
    const review = await createApprovedReview(carry);
    await applyChange(review);
    expect(await review.runWorkflow()).toMatchObject({ round: 2, explanation: { counted: [] } });
  });

  test("is never one that has been claimed", async () => {
    const review = await createApprovedReview(carry);
    review.onNextSend(sendBehaviors.commitAndDrop);
    await review.runWorkflow();
    await clients.olga.settle(review.id, { status: "failed", evidence: "Not there." });
    await review.revise({ payload: rewordedPayload });
    expect(await review.listCountedPrincipals()).toEqual([]);
  });
});
