import { describe, expect, test } from "vitest";
import { startHttpServer } from "../destinations/support.ts";
import { findEntry, findVerificationError, resignRecord } from "../records/support.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, configure, createDraft } = setUpLedger();

const targetPattern = "{service}@{commit}";
const unreviewed = { rule: "none" };

async function propose(target: string) {
  const review = createDraft();
  return { ...review, first: await review.propose({ target, contexts: [] }) };
}

describe("the parts of a target", () => {
  test("key contexts and routes, and fill the URL and headers", async () => {
    const { url, requests } = await startHttpServer((_, response) => response.end());
    await configure({
      destination: {
        type: "http",
        url: `${url}/services/{service}?commit={commit}`,
        headers: { "X-Service": "{service}" },
      },
      operation: {
        targetPattern,
        requires: ["service:{service}"],
        policy: [
          { when: "targetParts.commit in facts.service.tested", use: "unreviewed" },
          { use: "listing" },
        ],
      },
      more: { policies: { unreviewed } },
    });
    await clients.admin.putContext("service:web/api", { tested: ["4f&2a"] });
    expect((await propose("web/api@0000")).first.status).toBe("pending");
    const review = await propose("web/api@4f&2a");
    expect(review.first.packet).toMatchObject({
      targetPattern,
      contexts: [{ key: "service:web/api" }],
    });
    await review.runWorkflow();
    expect(requests).toMatchObject([
      { url: "/services/web%2Fapi?commit=4f%262a", headers: { "x-service": "web/api" } },
    ]);
    expect(await findVerificationError(await clients.admin.record(review.id))).toBeUndefined();

    await expectRefusal(propose("api"), "invalid", `/target: must have the form ${targetPattern}.`);
    await expectRefusal(propose("..@4f2a"), "invalid", '".." cannot be a segment');
  });

  test.each([
    ["{service}", "a@1", "a@2", false],
    ["{service}", "b@1", "c@1", true],
    [true, "d@1", "d@2", true],
    [true, "e@1", "e@1", false],
  ])(
    "with exclusive: %s, while %s runs, %s may run: %s",
    async (exclusive, running, target, mayRun) => {
      await configure({
        policy: unreviewed,
        destination: callerDestination,
        operation: { targetPattern, exclusive },
      });
      const first = await propose(running);
      const { operationId } = await first.claim({ target: running });
      const second = createDraft();
      await second.propose({ target, payload: {}, contexts: [] });
      if (!mayRun) {
        await expectRefusal(second.claim({ target, payload: {} }), "conflict", "the same target");
        await clients.bot.report(first.id, { operationId, status: "succeeded" });
      }
      await second.claim({ target, payload: {} });
      expect(await second.getExecutionStatus()).toBe("running");
    },
  );

  test("that a new pattern splits differently need a new round, and a target that it refuses blocks one", async () => {
    await configure({ operation: { targetPattern } });
    const review = await propose("api@v1@4f2a");
    await review.approve();
    await configure({ operation: { targetPattern: "{service}@{version}@{commit}" } });
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
    await configure({ operation: { targetPattern: "{service}:{commit}" } });
    expect(await review.runWorkflow()).toMatchObject({ status: "stale", round: 2 });
  });
});

test("verify fails a record whose pattern was changed after the approval", async () => {
  await configure({ operation: { targetPattern } });
  const record = structuredClone(await clients.admin.record((await propose("api@4f2a")).id));
  findEntry(record, "round-opened").event.outline.targetPattern = "{commit}@{service}";
  expect((await findVerificationError(resignRecord(record)))?.cause).toContain("does not hash");
});
