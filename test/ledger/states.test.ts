import { describe, expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rewordedPayload,
} from "../support/scenario.ts";

const { configureAndPropose, configure, clients, clock, updateGrants } = setUpLedger();

const policy = { ...listingPolicy, decideWithin: "7d" };
const createOutcomeSetup = (status) => async (review) => {
  await review.approve();
  const { operationId } = await review.claim();
  if (status) await clients.bot.report(review.id, { operationId, status });
};
const stateSetups = {
  pending: async () => {},
  approved: (review) => review.approve(),
  rejected: (review) => review.decide("cal", "reject"),
  expired: (review) => review.runWorkflowAfter("7d"),
  running: createOutcomeSetup(undefined),
  unknown: createOutcomeSetup("unknown"),
  failed: createOutcomeSetup("failed"),
  succeeded: createOutcomeSetup("succeeded"),
  answered: (review) => review.decide("cal", "answer", { reason: "No need." }),
  withdrawn: (review) => clients.bot.withdraw(review.id),
};
const changeAppliers = {
  facts: (review) => review.writeFacts(rescheduledFacts),
  configuration: () =>
    configure({ policy: { ...policy, decideWithin: "8d" }, destination: callerDestination }),
};

describe.each([
  ["pending", "counts", "opens a round", "open a round"],
  ["approved", "counts", "opens a round", "open a round"],
  ["rejected", "is late", "opens a round", "do nothing"],
  ["expired", "is late", "opens a round", "do nothing"],
  ["running", "is late", "is refused", "are noted"],
  ["unknown", "is late", "is refused", "are noted"],
  ["failed", "is late", "opens a round", "stop a retry"],
  ["succeeded", "is late", "is refused", "do nothing"],
  ["answered", "is late", "is refused", "do nothing"],
  ["withdrawn", "is late", "is refused", "do nothing"],
])("when a review is %s", (state, decision, revision, change) => {
  const createReviewInState = async () => {
    const review = await configureAndPropose({ policy, destination: callerDestination });
    await stateSetups[state](review);
    const initialView = await review.read();
    expect([initialView.status, initialView.execution.status]).toContain(state);
    return {
      review,
      initialStatuses: {
        status: initialView.status,
        execution: { status: initialView.execution.status },
      },
    };
  };

  test(`a decision ${decision}`, async () => {
    const { review, initialStatuses } = await createReviewInState();
    const rejection = review.decide("fred", "reject");
    if (decision === "counts") return expect((await rejection).status).toBe("rejected");
    await expect(rejection).rejects.toMatchObject({ status: 409 });
    expect(await review.read()).toMatchObject(initialStatuses);
    expect((await review.listEvents("decided")).at(-1)).toMatchObject({
      principal: "fred",
      notCounted: { code: expect.stringMatching(/^after-/) },
    });
  });

  test(`a revision ${revision}`, async () => {
    const { review } = await createReviewInState();
    const edit = review.revise({ payload: rewordedPayload });
    if (revision === "is refused") return expect(edit).rejects.toMatchObject({ status: 409 });
    expect(await edit).toMatchObject({
      round: 2,
      status: "pending",
      execution: { status: "none" },
    });
  });

  test.each(["facts", "configuration"])(`changes to the %s ${change}`, async (changeKind) => {
    const { review, initialStatuses } = await createReviewInState();
    await changeAppliers[changeKind](review);
    const finalView = await review.runWorkflow();
    const reopened = { round: 2, status: "pending", explanation: { counted: [] } };
    expect(finalView).toMatchObject(
      change === "open a round" ? reopened : { ...initialStatuses, round: 1 },
    );
    expect(await review.listEvents("change-noted")).toHaveLength(change === "are noted" ? 1 : 0);
    if (change === "stop a retry") await expectRefusal(clients.olga.retry(review.id), "stale");
  });
});

describe("retraction", () => {
  test("removes only the principal's own approval", async () => {
    const review = await configureAndPropose();
    await review.approve();
    await expectRefusal(review.decide("fred", "retract"), "conflict");
    expect((await review.decide("fay", "retract")).status).toBe("pending");
    await review.runWorkflow();
    expect(await review.listCountedPrincipals()).toEqual(["cal"]);
    expect(review.listEffects()).toEqual([]);
    expect((await review.approve("fay")).status).toBe("approved");
  });

  test.each([
    ["retract", { operation: { schema: { required: ["room"] } } }, "pending"],
    ["reject", { operation: { schema: { required: ["room"] } } }, "rejected"],
    ["retract", { policy: { ...listingPolicy, decideWithin: "8d" } }, "pending"],
  ])(
    "%s counts on a stale round that then becomes current again: %j",
    async (verdict, change, status) => {
      const review = await configureAndPropose();
      await review.approve();
      await configure(change);
      expect((await clients.fay.get(review.id)).you.seats).toMatchObject([
        { verdicts: ["reject", "retract"], isTurn: false },
      ]);
      await expectRefusal(review.decide("fred", "approve"), "stale");
      await review.decide("fay", verdict);
      await configure();
      expect(await review.runWorkflow()).toMatchObject({ round: 1, status });
      expect(review.listEffects()).toEqual([]);
    },
  );

  test("is late once changed facts have ended the round", async () => {
    const review = await configureAndPropose();
    await review.approve();
    await review.writeFacts(rescheduledFacts);
    expect((await clients.fay.get(review.id)).you.seats).toEqual([]);
    await expectRefusal(review.decide("fay", "retract"), "stale");
  });

  test("is late once the approval is claimed", async () => {
    const review = await configureAndPropose({ destination: callerDestination });
    await review.approve();
    await review.claim();
    await expectRefusal(review.decide("fay", "retract"), "already-used");
  });
});

describe("withdrawal", () => {
  test.each(["bot", "olga"] as const)("by %s stops an approved action", async (principalId) => {
    const review = await configureAndPropose();
    await review.approve();
    await expectRefusal(clients.fay.withdraw(review.id), "forbidden");
    await clients[principalId].withdraw(review.id, { reason: "Cancelled." });
    expect((await review.runWorkflow()).status).toBe("withdrawn");
    expect(review.listEffects()).toEqual([]);
  });

  test("is refused once the approval is claimed", async () => {
    const review = await configureAndPropose({ destination: callerDestination });
    await review.approve();
    await review.claim();
    await expectRefusal(clients.bot.withdraw(review.id), "already-used");
  });
});

describe("time", () => {
  test("a round expires at decideWithin, with or without a worker, and a revision resets the deadline", async () => {
    const review = await configureAndPropose({ policy });
    expect(review.first.decideBy).toBe(clock.getTimeAfter("7d"));
    clock.advance("604799999ms");
    await review.approve("fay");
    clock.advance("1ms");
    expect(await review.getStatus()).toBe("expired");
    await expectRefusal(review.decide("cal", "approve"), "expired");
    expect((await review.revise({ payload: rewordedPayload })).decideBy).toBe(
      clock.getTimeAfter("7d"),
    );
  });

  test("an approved action waits for notBefore, past decideWithin, and says so", async () => {
    const notBefore = clock.getTimeAfter("10d");
    const review = await configureAndPropose({ policy, proposal: { notBefore } });
    await review.approve();
    const waitingView = await review.runWorkflowAfter("9d");
    expect(waitingView).toMatchObject({ status: "approved", execution: { status: "none" } });
    expect(waitingView.execution.waitingFor).toContain(notBefore);
    await review.runWorkflowAfter("1d");
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("an approved action expires at notAfter", async () => {
    const review = await configureAndPropose({ proposal: { notAfter: clock.getTimeAfter("1h") } });
    await review.approve();
    expect((await review.runWorkflowAfter("1h")).status).toBe("expired");
    expect(review.listEffects()).toEqual([]);
  });

  test("a past or empty time window is refused", async () => {
    await expectRefusal(
      configureAndPropose({ proposal: { notAfter: "2020-01-01T00:00:00Z" } }),
      "invalid",
      "/notAfter",
    );
    const proposal = { notBefore: clock.getTimeAfter("2h"), notAfter: clock.getTimeAfter("1h") };
    await expectRefusal(configureAndPropose({ proposal }), "invalid", "/notAfter");
  });

  test("each approval lapses by its own age", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, approvalLasts: "24h" },
    });
    await review.approve("fay");
    clock.advance("23h");
    await review.approve("cal");
    expect((await review.runWorkflowAfter("1h")).status).toBe("pending");
    expect(await review.listCountedPrincipals()).toEqual(["cal"]);
    expect(review.listEffects()).toEqual([]);
  });

  test.each(["lapsed", "revoked"])(
    "a %s approval expires a round that is past decideWithin",
    async (cause) => {
      const review = await configureAndPropose({
        policy: { ...policy, approvalLasts: "9d" },
        destination: callerDestination,
      });
      await review.approve();
      expect((await review.runWorkflowAfter("8d")).status).toBe("approved");
      if (cause === "lapsed") clock.advance("1d");
      else await updateGrants("fay", { roles: [] });
      expect((await review.runWorkflow()).status).toBe("expired");
    },
  );

  test("reviewers are warned while an approval would lapse before notBefore", async () => {
    const expiringPolicy = { ...listingPolicy, approvalLasts: "24h" };
    const review = await configureAndPropose({
      policy: expiringPolicy,
      proposal: { notBefore: clock.getTimeAfter("3d") },
    });
    expect((await clients.fay.get(review.id)).explanation.warnings).toEqual([
      expect.stringContaining("will lapse before"),
    ]);
    clock.advance("49h");
    expect((await review.approve()).explanation.warnings).toEqual([]);
  });

  test("when an approval, a rejection and the deadline race, every response agrees with the record", async () => {
    for (let iteration = 0; iteration < 8; iteration += 1) {
      const review = await configureAndPropose({
        policy: { ...policy, rule: "first" },
        destination: callerDestination,
      });
      const { digest } = review.first;
      const votes = [
        ["fay", "facts", "approve"],
        ["cal", "copy", "reject"],
      ] as const;
      const responses = (iteration % 2 ? votes : votes.toReversed()).map(([id, role, verdict]) =>
        clients[id].decide(review.id, { id, digest, role, verdict }).then(
          () => [id, true],
          () => [id, false],
        ),
      );
      if (iteration >= 4) await Promise.race(responses);
      clock.advance("7d");
      const acceptedByPrincipal = Object.fromEntries(await Promise.all(responses));
      const recorded = (await review.listEvents("decided")).map(({ id, notCounted }) => [
        id,
        !notCounted,
      ]);
      expect(Object.fromEntries(recorded)).toEqual(acceptedByPrincipal);
      expect(await review.getStatus()).toBe(
        acceptedByPrincipal.cal ? "rejected" : acceptedByPrincipal.fay ? "approved" : "expired",
      );
    }
  });
});
