import { describe, expect, test } from "vitest";
import { getActionKey } from "../../domain/execution/hold.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, sendBehaviors } from "../support/scenario.ts";

const { clients, configure, configureAndPropose, proposeReview, resources, updateGrants } =
  setUpLedger();

/** Everything that the API returns about a review to `viewer`. */
async function readEverything(viewer, id: string): Promise<string> {
  const review = await viewer.get(id);
  const parts = [
    review,
    await viewer.timeline(id),
    await viewer.record(id),
    await viewer.round(id, review.round),
  ];
  return JSON.stringify([
    ...parts,
    (await viewer.list({ limit: 200 })).reviews.filter((other) => other.id === id),
  ]);
}

test("a proposer's access ends with the right to propose, apart from reporting on a claim", async () => {
  const review = await configureAndPropose({ destination: callerDestination });
  await review.approve();
  const { operationId } = await review.claim();
  await updateGrants("bot", { proposes: [] });
  await clients.fay.comment(review.id, { text: "CONFIDENTIAL" });
  await expectRefusal(clients.bot.get(review.id), "not-found");
  await expectRefusal(clients.bot.timeline(review.id), "not-found");
  await expectRefusal(clients.bot.comment(review.id, { text: "Hello" }), "forbidden");
  expect((await clients.bot.list()).reviews).toEqual([]);
  const reported = await clients.bot.report(review.id, { operationId, status: "succeeded" });
  expect(reported).toMatchObject({
    execution: { status: "succeeded" },
    packet: null,
    you: { may: [] },
  });
});

describe("a result", () => {
  async function runAction(options: object, status: "succeeded" | "failed" = "succeeded") {
    const review = await configureAndPropose({ destination: callerDestination, ...options });
    await review.approve();
    const { operationId } = await review.claim();
    await clients.bot.report(review.id, { operationId, status, evidence: { result: "SECRET" } });
    return review;
  }

  test("goes only to the proposer and operators", async () => {
    const { id } = await runAction({});
    for (const viewer of [clients.bot, clients.olga])
      expect(await readEverything(viewer, id)).toContain("SECRET");
    for (const viewer of [clients.fay, clients.rita])
      expect(await readEverything(viewer, id)).not.toContain("SECRET");
    const record = JSON.parse(JSON.stringify(await clients.rita.record(id)));
    expect((await verifyRecord(record)).state.attempt?.status).toBe("succeeded");
  });

  test("of a failed attempt stays out of the next round's packet", async () => {
    const review = await runAction({}, "failed");
    expect((await review.revise({})).packet?.earlier).toMatchObject([{ status: "failed" }]);
    expect(await readEverything(clients.fay, review.id)).not.toContain("SECRET");
  });

  test("goes to every reader under shareResults", async () => {
    const { id } = await runAction({ operation: { shareResults: true } });
    expect((await clients.fay.get(id)).execution.receipt).toEqual({ result: "SECRET" });
  });
});

describe("a review that the viewer may not read", () => {
  async function createUnknownReview(proposal: object, operation = {}) {
    const hidden = await configureAndPropose({
      policy: { rule: "first", roles: ["legal"] },
      proposal,
      operation,
    });
    resources.site.onNextSend((proposal as { target: string }).target, sendBehaviors.drop);
    await hidden.approve("lee");
    expect((await hidden.runWorkflow()).execution.status).toBe("unknown");
    await configure({ operation });
    return hidden;
  }

  test("shows only that an identical action ran, and when", async () => {
    const proposal = { target: "identical" };
    const hidden = await createUnknownReview(proposal);
    const { operationId } = (await hidden.read()).execution;
    const review = await proposeReview(proposal);
    await review.approve();
    const whileWaiting = await readEverything(clients.fay, review.id);
    expect(whileWaiting).toContain("identical action");
    await clients.olga.settle(hidden.id, { status: "succeeded", evidence: "SECRET" });
    const { packet } = await review.runWorkflow();
    expect(packet?.earlier).toEqual([{ status: "succeeded", at: expect.any(String) }]);
    const text = whileWaiting + (await readEverything(clients.fay, review.id));
    expect(text).not.toMatch(new RegExp(`[ "]${hidden.id}\\b|SECRET|${operationId}|olga`));
  });

  test("is not named as the holder of an exclusive target, except to an administrator", async () => {
    const hidden = await createUnknownReview({ target: "shared" }, { exclusive: true });
    const review = await proposeReview({ target: "shared", payload: "Other" });
    await review.approve();
    expect((await clients.fay.get(review.id)).execution.waitingFor).toBe(
      "the outcome of another review, for the same target",
    );
    expect((await review.read()).execution.waitingFor).toContain(hidden.id);
  });

  test("leaves no hash of its action once it is erased", async () => {
    const hidden = await createUnknownReview({ target: "erased" });
    await clients.olga.settle(hidden.id, { status: "succeeded", evidence: "Seen." });
    const hash = getActionKey({ ...hidden.action, target: "erased" }).slice(-32);
    const dumpTables = async () => {
      const tables = ["heads", "tags", "reviews", "events", "requests", "fan_outs"] as const;
      return JSON.stringify(
        await Promise.all(
          tables.map((table) => resources.ledger.db.selectFrom(table).selectAll().execute()),
        ),
      );
    };
    expect(await dumpTables()).toContain(hash);
    await clients.admin.erase(hidden.id);
    expect(await dumpTables()).not.toContain(hash);
  });

  test("still stops an identical approved action after its erasure", async () => {
    const proposal = { target: "erased-duplicate" };
    const hidden = await createUnknownReview(proposal);
    const review = await proposeReview(proposal);
    await review.approve();
    await clients.olga.settle(hidden.id, { status: "succeeded", evidence: "Seen." });
    await clients.admin.erase(hidden.id);
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
  });
});

test("a reviewer keeps the rounds that she decided, and sees nothing of later ones", async () => {
  const routes = [{ when: { "/amount": { over: 100 } }, use: "legal" }, { use: "listing" }];
  const review = await configureAndPropose({
    operation: { policy: routes },
    more: { policies: { legal: { rule: "first", roles: ["legal"] } } },
    proposal: { payload: { amount: 1 }, title: "First" },
  });
  await review.decide("fay", "reject", { reason: "No." });
  await review.revise({ payload: { amount: 9000 }, title: "LATER" });
  await clients.lee.comment(review.id, { text: "LATER" });

  const view = await clients.fay.get(review.id);
  expect(view).toMatchObject({
    round: 1,
    status: "rejected",
    title: "First",
    you: { seats: [], may: [] },
  });
  expect((await clients.fay.round(review.id, 1)).packet?.action.payload).toEqual({ amount: 1 });
  const listed = (await clients.fay.list({ limit: 200 })).reviews.filter(
    ({ id }) => id === review.id,
  );
  expect(listed).toMatchObject([{ round: 1 }]);
  const timeline = await clients.fay.timeline(review.id);
  expect(timeline.next).toBeNull();
  expect(JSON.stringify([view, listed, timeline])).not.toMatch(/LATER|"lee"/);
  expect((await clients.fay.list({ search: "LATER" })).reviews).toEqual([]);
  await expectRefusal(clients.fay.round(review.id, 2), "not-found");
  const lateDecision = { digest: review.first.digest, role: "facts", verdict: "approve" } as const;
  await expectRefusal(
    clients.fay.decide(review.id, lateDecision),
    "stale",
    /^It came after a later round had opened\.$/,
  );
  await expectRefusal(clients.fay.record(review.id), "not-found");
  await expectRefusal(clients.fred.get(review.id), "not-found");
  await updateGrants("fay", { roles: [] });
  await expectRefusal(clients.fay.get(review.id), "not-found");
});
