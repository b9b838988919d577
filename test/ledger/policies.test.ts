import { describe, expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  listingPolicy,
  rewordedPayload,
} from "../support/scenario.ts";

const { configureAndPropose, proposeReview, createDraft, configure, clients, clock } =
  setUpLedger();

const stagedPolicy = {
  stages: [
    { rule: "first", roles: ["facts"] },
    { rule: "quorum", need: 2, roles: ["copy"] },
  ],
};

describe("seats", () => {
  test.each([
    ["proposerMayApprove", "pat", () => {}],
    ["editorMayApprove", "fay", (review) => review.revise({ payload: rewordedPayload }, "fay")],
    [
      "onePersonMayFillSeveralRoles",
      "bo",
      (review) => review.decide("bo", "approve", { role: "copy" }),
    ],
  ] as const)(
    "%s applies only where the policy enables it",
    async (policyFlag, principalId, prepareReview) => {
      const strictReview = await configureAndPropose({ proposer: "pat" });
      await prepareReview(strictReview);
      await expectRefusal(strictReview.decide(principalId, "approve"), "forbidden", principalId);

      const lenientReview = await configureAndPropose({
        proposer: "pat",
        policy: { ...listingPolicy, [policyFlag]: true },
      });
      await prepareReview(lenientReview);
      await lenientReview.decide(principalId, "approve");
      expect((await lenientReview.read()).explanation.counted.at(-1)).toMatchObject({
        principal: principalId,
        role: "facts",
      });
    },
  );

  test("the author of an edit still cannot approve it after changed facts open another round", async () => {
    const review = await configureAndPropose();
    await review.revise({ payload: rewordedPayload }, "fay");
    await review.writeFacts({});
    await review.runWorkflow();
    await expectRefusal(review.decide("fay", "approve"), "forbidden", "own edit");
  });

  test("one person fills one seat, however often and through whichever channel they decide", async () => {
    const review = await configureAndPropose({
      policy: { rule: "quorum", need: 2, roles: ["facts"] },
    });
    await review.approve("fay", "fay");
    await review.decide("ci", "approve", { onBehalfOf: "chat:fay" });
    expect(await review.getStatus()).toBe("pending");
    expect((await review.approve("fred")).status).toBe("approved");
  });

  test("two roles do not make one person a quorum of two", async () => {
    const policy = {
      ...listingPolicy,
      rule: "quorum",
      need: 2,
      onePersonMayFillSeveralRoles: true,
    };
    const review = await configureAndPropose({ policy });
    await review.approve("bo");
    expect((await review.decide("bo", "approve", { role: "copy" })).status).toBe("pending");
  });

  test("a person for whom CI proposed cannot approve", async () => {
    const review = await configureAndPropose({ proposer: "ci", proposal: { onBehalfOf: "pat" } });
    await expectRefusal(review.decide("pat", "approve"), "forbidden", "own proposal");
  });

  test("the explanation says what is missing, and who could supply it", async () => {
    const review = await configureAndPropose({
      proposer: "pat",
      policy: { ...listingPolicy, seats: { facts: 2 } },
    });
    const { explanation } = await review.approve("fay");
    expect(explanation.missing).toEqual([
      { roles: ["facts"], count: 1, candidates: ["fred", "bo"] },
      { roles: ["copy"], count: 1, candidates: ["cal", "cleo", "bo"] },
    ]);
    expect((await review.approve("cal")).status).toBe("pending");
    expect((await review.approve("fred")).status).toBe("approved");
  });

  test.each(["approve", "reject", "answer"])(
    "an automated %s counts only in a seat that is open to it",
    async (verdict) => {
      const policy = { rule: "first", roles: ["copy"] };
      const humanOnlyResult = await (await configureAndPropose({ policy })).decide(
        "checker",
        verdict,
        { reason: "Checked." },
      );
      expect(humanOnlyResult).toMatchObject({
        status: "pending",
        explanation: { notCounted: [{ provenance: "automated" }] },
      });
      const automatedResult = await (
        await configureAndPropose({ policy: { ...policy, automated: ["copy"] } })
      ).decide("checker", verdict, { reason: "Checked." });
      expect(automatedResult.explanation.counted).toMatchObject([{ verdict }]);
      expect(automatedResult.status).not.toBe("pending");
    },
  );

  test("a required reason cannot be omitted or blank", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, requireReason: ["reject"] },
    });
    for (const reason of [undefined, "", " \n"])
      await expectRefusal(review.decide("fay", "reject", { reason }), "invalid", "/reason");
    await review.approve("cal");
    expect((await review.decide("fay", "reject", { reason: "Wrong room." })).status).toBe(
      "rejected",
    );
  });
});

describe("rules", () => {
  test("none is recorded and runs once, with no reviewer", async () => {
    const review = await configureAndPropose({ policy: { rule: "none" } });
    await review.runWorkflow();
    await review.propose();
    expect((await review.runWorkflow()).execution.status).toBe("succeeded");
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("a rejection cannot be retracted or overridden by its own author", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, rule: "quorum", need: 2, endsAtRejections: 2 },
    });
    await review.decide("fay", "reject");
    expect((await review.decide("fay", "reject")).status).toBe("pending");
    for (const verdict of ["approve", "retract"])
      await expectRefusal(review.decide("fay", verdict), "conflict");
    expect((await review.approve("fred", "cal")).status).toBe("approved");
  });

  test("in a quorum, a rejection replaces its author's approval in another role", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, rule: "quorum", need: 2, endsAtRejections: 2 },
    });
    await review.decide("bo", "approve", { role: "facts" });
    await review.decide("bo", "reject", { role: "copy" });
    expect((await review.approve("fay")).status).toBe("pending");
    expect((await review.approve("cal")).status).toBe("approved");
  });

  test("stages are decided in order", async () => {
    const review = await configureAndPropose({ policy: stagedPolicy });
    await expectRefusal(review.decide("cal", "approve"), "conflict", "turn");
    expect((await review.approve("fay", "cal")).explanation).toMatchObject({
      stage: { number: 2, of: 2 },
      missing: [{ roles: ["copy"], count: 1 }],
    });
    expect((await review.approve("cleo")).status).toBe("approved");
  });

  test("one person cannot fill seats in two stages", async () => {
    const review = await configureAndPropose({ policy: stagedPolicy });
    await review.approve("bo");
    await expectRefusal(review.decide("bo", "approve", { role: "copy" }), "forbidden", "one seat");
  });

  test("a retraction in an earlier stage reopens that stage", async () => {
    const review = await configureAndPropose({ policy: stagedPolicy });
    await review.approve("fay", "cal", "cleo");
    expect(await review.decide("fay", "retract")).toMatchObject({
      status: "pending",
      explanation: { stage: { number: 1 } },
    });
  });
});

describe("escalation", () => {
  const escalate = { after: "4h", to: "legal" };

  test("lets another role fill one seat after the delay, and not before", async () => {
    const review = await configureAndPropose({ policy: { ...listingPolicy, escalate } });
    await review.runWorkflowAfter("239m");
    await expectRefusal(review.decide("lee", "approve"), "conflict", "turn");
    await review.runWorkflowAfter("1m");
    expect(await review.listEvents("escalated")).toMatchObject([{ to: "legal" }]);
    expect((await clients.lee.list({ waitingForMe: true })).reviews).toMatchObject([
      { id: review.id },
    ]);
    expect((await review.approve("lee")).status).toBe("pending");
    expect((await review.approve("cal")).status).toBe("approved");
  });

  test("of a later stage is timed from that stage's start", async () => {
    const review = await configureAndPropose({
      policy: { stages: [stagedPolicy.stages[0], { ...stagedPolicy.stages[1], escalate }] },
    });
    clock.advance("1d");
    await review.approve("fay");
    await review.runWorkflowAfter("3h");
    expect(await review.listEvents("escalated")).toEqual([]);
    await review.runWorkflowAfter("1h");
    expect((await review.decide("lee", "reject")).status).toBe("rejected");
  });
});

describe("routing", () => {
  const policies = { lax: { rule: "first", roles: ["copy"] } };

  test("an approval for staging does not apply to production, which has its own policy", async () => {
    const operation = { policy: [{ target: "staging-*", use: "lax" }, { use: "listing" }] };
    const review = await configureAndPropose({
      operation,
      more: { policies },
      proposal: { target: "staging-1" },
    });
    expect((await review.approve("cal")).status).toBe("approved");
    expect(await review.revise({ target: "production" })).toMatchObject({
      round: 2,
      status: "pending",
      packet: { policy: { name: "listing" } },
      explanation: { counted: [] },
    });
  });

  test("an edit that turns a one-reviewer action into a two-reviewer one gets the stricter policy", async () => {
    const operation = {
      policy: [{ when: { "/amount": { atMost: 500 } }, use: "lax" }, { use: "listing" }],
    };
    const review = await configureAndPropose({
      operation,
      more: { policies },
      proposal: { payload: { amount: 500 } },
    });
    await review.revise({ payload: { amount: 501 } });
    expect((await review.approve("cal")).status).toBe("pending");
  });

  test("the server attaches a required context, which the proposer can neither drop nor narrow", async () => {
    await configure({ operation: { requires: ["schedule:{target}"] } });
    const omittedReview = createDraft();
    await expectRefusal(omittedReview.propose({ contexts: [] }), "invalid", omittedReview.key);
    const narrowedReview = createDraft();
    for (const [review, contexts] of [
      [omittedReview, []],
      [narrowedReview, [{ key: narrowedReview.key, reason: "Only the room.", fields: ["/room"] }]],
    ] as const) {
      await review.writeFacts(initialFacts);
      expect((await review.propose({ contexts })).packet?.contexts).toMatchObject([
        { key: review.key, facts: initialFacts },
      ]);
      await review.writeFacts({ ...initialFacts, capacity: 25 });
      expect(await review.getStatus()).toBe("stale");
    }
  });

  test("a payload schema is checked on the proposal and on every revision", async () => {
    const schema = { type: "object", required: ["text"], properties: { text: { type: "string" } } };
    const review = await configureAndPropose({ operation: { schema } });
    await expectRefusal(proposeReview({ payload: {} }), "invalid", /\/payload: .*text/);
    await expectRefusal(
      review.revise({ payload: { text: 7 } }, "cal"),
      "invalid",
      /\/payload\/text: .*string/,
    );
  });
});
