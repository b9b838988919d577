import { describe, expect, test } from "vitest";
import { listDuePulls, pullContextIfWatched } from "../../ledger/index.ts";
import { listDependentReviews } from "../../ledger/search/tags.ts";
import {
  findEntry,
  findVerificationError,
  replaceContent,
  resignRecord,
} from "../records/support.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  sendBehaviors,
} from "../support/scenario.ts";

const { clients, clock, configure, createDraft, resources } = setUpLedger();

const noFreeze = {
  context: "freeze:{target}",
  expression: "!facts.freeze.active",
  message: "A freeze is active.",
};

async function proposeDeployment(options: object = {}, preconditions: object[] = [noFreeze]) {
  await configure({ ...options, operation: { preconditions, ...options.operation } });
  const review = createDraft();
  const freezeKey = `freeze:${review.id}`;
  return {
    ...review,
    freezeKey,
    first: await review.propose({ contexts: [] }),
    writeFreeze: (facts, writerId = "admin", version?: number) =>
      clients[writerId].putContext(freezeKey, facts, { version }),
    exportRecord: async () => structuredClone(await clients.admin.record(review.id)),
  };
}

describe("a precondition", () => {
  test.each([
    // expression, facts, writer, what the action waits for
    [noFreeze.expression, { active: false }, "admin", undefined],
    [noFreeze.expression, { active: true }, "admin", "A freeze is active"],
    [
      noFreeze.expression,
      undefined,
      "admin",
      "`!facts.freeze.active` failed: the context has no facts",
    ],
    [noFreeze.expression, {}, "admin", "failed: the field active is missing"],
    [noFreeze.expression, { active: "false" }, "admin", "failed: ! does not apply to (string)"],
    [noFreeze.expression, { active: false }, "bot", "the proposer itself wrote facts.freeze"],
    ["!has(facts.freeze.until)", { reason: "None." }, "admin", undefined],
    ["!has(facts.freeze.until)", { until: "Monday" }, "admin", "A freeze is active"],
    ["payload.start in facts.freeze.exempt", { exempt: ["14:00"] }, "admin", undefined],
    ["payload.start in facts.freeze.exempt", { exempt: ["15:00"] }, "admin", "A freeze is active"],
    ["proposer.id == facts.freeze.owner && target != ''", { owner: "bot" }, "admin", undefined],
  ])("%s on %j by %s waits for: %s", async (expression, facts, writerId, waitingFor) => {
    const review = await proposeDeployment({}, [{ ...noFreeze, expression }]);
    if (facts) await review.writeFreeze(facts, writerId);
    await review.approve();
    const { status, execution, explanation } = await review.runWorkflow();
    expect(status).toBe("approved");
    expect(review.listEffects()).toHaveLength(waitingFor ? 0 : 1);
    if (waitingFor) {
      expect(execution).toMatchObject({
        status: "none",
        waitingFor: expect.stringContaining(waitingFor),
      });
      const { task } = await clients.olga.getWorkItem(review.id);
      expect(task?.kind).toBe(waitingFor.includes("A freeze") ? undefined : "blocked");
      expect(explanation.preconditions).toMatchObject([{ expression, status: "unmet" }]);
    }
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("comes and goes without a new round, and the record keeps only the values read", async () => {
    const review = await proposeDeployment();
    expect(review.first.packet).toMatchObject({
      contexts: [],
      preconditions: [{ key: review.freezeKey, expression: noFreeze.expression }],
    });
    await review.approve("fay");
    await review.writeFreeze({ active: true, note: "Confidential." });
    await review.approve("cal");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
    const dependents = await listDependentReviews(
      resources.ledger.db,
      `context/${review.freezeKey}`,
      0,
      9,
    );
    expect(dependents.map(({ state }) => state.id)).toEqual([review.id]);

    await review.writeFreeze({ active: false, note: "Confidential." });
    expect(await review.runWorkflow()).toMatchObject({ round: 1, digest: review.first.digest });
    expect(review.listEffects()).toEqual([initialPayload]);
    expect((await review.listEvents("send-started"))[0].stored).toEqual({
      contexts: [
        { key: review.freezeKey, revision: 2, writers: ["admin"], facts: { active: false } },
      ],
    });
  });

  test("holds a resend of an unknown outcome", async () => {
    const review = await proposeDeployment({ destination: { deduplicatesFor: "1d" } });
    await review.writeFreeze({ active: false });
    review.onNextSend(async (send) => {
      await review.writeFreeze({ active: true });
      sendBehaviors.drop(send);
    });
    await review.approve();
    await review.runWorkflow();
    expect((await review.runWorkflowAfter("10s")).execution).toMatchObject({
      status: "unknown",
      sends: 1,
    });
    await review.writeFreeze({ active: false });
    expect((await review.runWorkflow()).execution).toMatchObject({ status: "succeeded", sends: 2 });
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("holds a caller's claim, also of an unreviewed action, and while two writes disagree", async () => {
    const review = await proposeDeployment({
      policy: { rule: "none" },
      destination: callerDestination,
    });
    await review.writeFreeze({ active: true }, "admin", 1);
    expect((await review.read()).execution.claimable).toBeUndefined();
    await expectRefusal(review.claim(), "conflict", "A freeze is active");
    await review.writeFreeze({ active: false }, "admin", 2);
    await expectRefusal(review.writeFreeze({ active: true }, "admin", 2), "conflict");
    await expectRefusal(review.claim(), "conflict", "the same version");
    await review.writeFreeze({ active: false }, "admin", 3);
    await review.claim();
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("reads the round's facts too", async () => {
    await clients.admin.putContext("service:api", { tier: 3 });
    const expression = "!facts.freeze.active || facts.service.tier > 2";
    const review = await proposeDeployment({ operation: { requires: ["service:api"] } }, [
      { ...noFreeze, expression },
    ]);
    await review.writeFreeze({ active: true });
    await review.approve();
    await review.runWorkflow();
    expect(review.listEffects()).toHaveLength(1);
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("holds up no later action on its target", async () => {
    const expression = "!(payload.start in facts.freeze.starts)";
    const held = await proposeDeployment(
      { policy: { rule: "none" }, operation: { exclusive: true } },
      [{ ...noFreeze, expression }],
    );
    await held.writeFreeze({ starts: [initialPayload.start] });
    await held.runWorkflow();
    const later = createDraft();
    await later.propose({ target: held.id, payload: { start: "16:00" }, contexts: [] });
    expect((await later.runWorkflow()).execution.status).toBe("succeeded");
    expect((await held.runWorkflow()).execution.status).toBe("none");
  });

  test("opens a new round when its expression changes, and none when its message does", async () => {
    const review = await proposeDeployment();
    await review.approve();
    await configure({ operation: { preconditions: [{ ...noFreeze, message: "Frozen." }] } });
    expect(await review.runWorkflow()).toMatchObject({ status: "approved", round: 1 });
    await configure({ policy: listingPolicy });
    expect(await review.runWorkflow()).toMatchObject({
      status: "pending",
      openedCause: { code: "terms-changed" },
    });
  });

  test("on a pulled context is read before the send, and periodically while it holds", async () => {
    let response: object | undefined = { active: false, updatedAt: 1 };
    const sourceUrl = await startTestHttpServer((_, reply) =>
      reply.writeHead(response ? 200 : 500).end(JSON.stringify(response)),
    );
    const url = `${sourceUrl}/{id}`;
    const review = await proposeDeployment({
      more: { sources: { "freeze:*": { type: "http", url, every: "10s" } } },
    });
    const pullWhenDue = async () => {
      clock.advance("10s");
      expect((await listDuePulls(resources.ledger)).map(({ key }) => key)).toContain(
        review.freezeKey,
      );
      await pullContextIfWatched(resources.ledger, review.freezeKey);
      return review.read();
    };
    expect(review.first.explanation.preconditions).toMatchObject([{ status: "met" }]);
    response = { active: true };
    await review.approve();
    expect((await review.runWorkflow()).execution.waitingFor).toContain("A freeze is active");
    response = undefined;
    expect((await pullWhenDue()).execution.waitingFor).toContain("its source cannot be read");
    response = { active: false };
    expect((await pullWhenDue()).explanation.preconditions).toMatchObject([{ status: "met" }]);
    expect(await review.runWorkflow()).toMatchObject({
      round: 1,
      execution: { status: "succeeded" },
    });
  });

  test.each([
    [true, true, 1],
    [true, false, 1],
    [undefined, false, 0],
  ])(
    "with overridable: %s, on a round approved: %s, lets an override send %i times",
    async (overridable, isApproved, effectCount) => {
      const policy = { ...listingPolicy, override: { roles: ["legal"] } };
      const review = await proposeDeployment({ policy }, [{ ...noFreeze, overridable }]);
      await review.writeFreeze({ active: true });
      if (isApproved) await review.approve();
      await review.runWorkflow();
      expect(review.listEffects()).toEqual([]);
      await clients.lee.override(review.id, { digest: review.first.digest, reason: "An outage." });
      await review.runWorkflow();
      expect(review.listEffects()).toHaveLength(effectCount);
      expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
    },
  );
});

const changeSeenContext = (changes: object) => (record, event) =>
  replaceContent(record, event, ({ contexts: [seen] }) => ({
    contexts: [{ ...seen, ...changes }],
  }));

test.each([
  ["the precondition was false", changeSeenContext({ facts: { active: true } }), "it was false"],
  ["its expression failed", changeSeenContext({ facts: {} }), "the field active is missing"],
  ["the proposer wrote the facts", changeSeenContext({ writers: ["bot"] }), "not trusted"],
  [
    "another context was read",
    changeSeenContext({ key: "freeze:test" }),
    "recorded the context freeze:test",
  ],
  ["no values were recorded", (_, event) => delete event.content, "has no content"],
])("verify fails a send at which %s", async (_, alter, cause) => {
  const review = await proposeDeployment({}, [{ ...noFreeze, overridable: true }]);
  await review.writeFreeze({ active: false });
  await review.approve();
  await review.runWorkflow();
  const record = await review.exportRecord();
  alter(record, findEntry(record, "send-started").event);
  expect((await findVerificationError(resignRecord(record)))?.cause).toContain(cause);
});
