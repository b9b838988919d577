import { describe, expect, test } from "vitest";
import {
  listDuePulls,
  listPendingFanOuts,
  processFanOutPage,
  pullContextIfWatched,
} from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  rescheduledFacts,
} from "../support/scenario.ts";

const { configureAndPropose, createDraft, configure, clients, clock, resources, updateGrants } =
  setUpLedger();

async function proposeWithDependency(dependency: object, facts: object = initialFacts) {
  await configure();
  const review = createDraft();
  await review.writeFacts(facts);
  const { packet } = await review.propose({
    contexts: [{ key: review.key, reason: "Needed.", ...dependency }],
  });
  return { ...review, packet };
}

describe("named fields", () => {
  test("are all that the packet shows, and other changes keep the round", async () => {
    const review = await proposeWithDependency({ fields: ["/start"] });
    expect(review.packet?.contexts[0]?.facts).toEqual({ "/start": "14:00" });
    await review.approve();
    await review.writeFacts({ ...initialFacts, capacity: 30 });
    expect((await review.runWorkflow()).round).toBe(1);
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test.each([
    ["it changes", { room: { name: "West", seats: [1] } }],
    ["it is removed", { room: { seats: [1] } }],
    ["its parent is replaced", { room: "East" }],
    ["something below it changes", { room: { name: "East", seats: [1, 2] } }],
  ])("make the round stale when one of them does: %s", async (_, facts) => {
    const review = await proposeWithDependency(
      { fields: ["/room/name", "/room/seats"] },
      { room: { name: "East", seats: [1] } },
    );
    await review.writeFacts(facts);
    expect(await review.getStatus()).toBe("stale");
  });

  test("must exist in the facts", async () => {
    await expectRefusal(proposeWithDependency({ fields: ["/strat"] }), "invalid", "/strat");
  });
});

test.each([{}, { fields: ["/start"] }])(
  "facts that change and change back restore no approval (%j)",
  async (dependency) => {
    const review = await proposeWithDependency(dependency);
    await review.approve();
    await review.writeFacts(rescheduledFacts);
    await review.writeFacts(initialFacts);
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
  },
);

test("a proposal made from facts that have since changed is stale", async () => {
  await expectRefusal(proposeWithDependency({ revision: 2 }), "stale", "/contexts/0/revision");
  expect((await proposeWithDependency({ revision: 1 })).packet?.contexts).toMatchObject([
    { revision: 1 },
  ]);
});

test("a decision between the context write and the next round is late", async () => {
  const review = await configureAndPropose();
  await review.writeFacts(rescheduledFacts);
  await expectRefusal(review.decide("fay", "approve"), "stale", review.key);
});

test("a late or repeated update cannot roll versioned facts back", async () => {
  const { writeFacts, key } = createDraft();
  await writeFacts(initialFacts, 10);
  expect(await writeFacts(rescheduledFacts, 12)).toEqual({ revision: 2 });
  expect(await writeFacts(rescheduledFacts, 12)).toEqual({ revision: 2 });
  expect(await writeFacts(rescheduledFacts, 14)).toEqual({ revision: 2 });
  await expectRefusal(writeFacts(initialFacts, 13), "stale");
  await expectRefusal(writeFacts(initialFacts, 14), "conflict");
  await expectRefusal(writeFacts(initialFacts), "invalid", "/version");
  await expectRefusal(clients.bot.deleteContext(key, { version: 13 }), "stale");
  expect(await clients.bot.getContext(key)).toMatchObject({ facts: rescheduledFacts, version: 14 });

  await clients.bot.deleteContext(key, { version: 15 });
  await expectRefusal(writeFacts(rescheduledFacts, 14), "stale");
});

test("deleting a context blocks its dependents, and writing it again opens a new round", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await clients.bot.deleteContext(review.key);
  expect((await review.runWorkflow()).explanation.summary).toContain(`${review.key} was deleted`);
  await review.writeFacts(initialFacts);
  expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
  expect(review.listEffects()).toEqual([]);
});

test("one write blocks every dependent's claim immediately, and the fan-out signals them all despite a failed page", async () => {
  await configure({ policy: { rule: "none" }, destination: callerDestination });
  const contexts = [{ key: "schedule:shared", reason: "Needed." }];
  await clients.bot.putContext("schedule:shared", initialFacts);
  const reviews = Array.from({ length: 210 }, () => createDraft());
  await Promise.all(reviews.map((review) => review.propose({ contexts })));
  await clients.bot.putContext("schedule:shared", rescheduledFacts);
  await Promise.all(reviews.map((review) => expectRefusal(review.claim(), "stale")));

  const subject = "context/schedule:shared";
  const pages: string[][] = [];
  const recordPage = async (ids) => void pages.push(ids);
  while (pages.length === 0) await processFanOutPage(resources.ledger, subject, recordPage);
  await expect(
    processFanOutPage(resources.ledger, subject, () => Promise.reject(new Error("Lost"))),
  ).rejects.toThrow();
  while (await processFanOutPage(resources.ledger, subject, recordPage));
  expect(pages.length).toBeGreaterThan(2);
  expect(pages.flat().sort()).toEqual(reviews.map(({ id }) => id).sort());
  expect(await listPendingFanOuts(resources.ledger)).not.toContain(subject);

  // A write in the middle of a fan-out must also reach the reviews that it has already signaled.
  await clients.bot.putContext("schedule:shared", initialFacts);
  pages.length = 0;
  while (pages.length === 0) await processFanOutPage(resources.ledger, subject, recordPage);
  await clients.bot.putContext("schedule:shared", rescheduledFacts);
  pages.length = 0;
  while (await processFanOutPage(resources.ledger, subject, recordPage));
  expect(new Set(pages.flat()).size).toBe(reviews.length);
});

test("a context that its operation no longer lists gives the proposer no new facts", async () => {
  const review = await configureAndPropose();
  await configure({ operation: { contexts: [] } });
  await review.writeFacts(rescheduledFacts);
  expect(await review.runWorkflow()).toMatchObject({
    status: "stale",
    packet: { contexts: [{ facts: initialFacts }] },
  });
  expect((await review.revise({ contexts: [] })).status).toBe("pending");
});

test("a proposer that has lost its permission gets no new facts until it is granted again", async () => {
  const review = await configureAndPropose({ proposer: "pat" });
  await updateGrants("pat", { proposes: [] });
  await review.writeFacts(rescheduledFacts);
  expect(await review.runWorkflow()).toMatchObject({
    status: "stale",
    packet: { contexts: [{ facts: initialFacts }] },
  });
  await updateGrants("pat", {});
  expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
});

describe("a pulled context", () => {
  async function setUpPulledContext(destination = {}) {
    const source = { facts: initialFacts as object, status: 200, readCount: 0 };
    const url = await startTestHttpServer((_, response) => {
      source.readCount += 1;
      response.writeHead(source.status).end(JSON.stringify(source.facts));
    });
    const sources = { "schedule:*": { type: "http", url: `${url}/{id}`, every: "1m" } };
    await configure({ destination, more: { sources } });
    const review = createDraft();
    const runSweepAfter = async (duration) => {
      clock.advance(duration);
      const duePulls = await listDuePulls(resources.ledger);
      if (duePulls.some(({ key }) => key === review.key))
        await pullContextIfWatched(resources.ledger, review.key);
    };
    return { source, review, runSweepAfter };
  }

  test("is read whenever a round opens", async () => {
    const { source, review } = await setUpPulledContext();
    expect((await review.propose()).packet?.contexts).toMatchObject([{ facts: initialFacts }]);
    source.facts = rescheduledFacts;
    expect((await review.revise({ title: "New" })).packet?.contexts).toMatchObject([
      { facts: rescheduledFacts },
    ]);
  });

  test("is read on its interval, for as long as a review depends on it", async () => {
    const { source, review, runSweepAfter } = await setUpPulledContext();
    await review.propose();
    source.facts = rescheduledFacts;
    await runSweepAfter("59s");
    expect(await review.getStatus()).toBe("pending");
    await runSweepAfter("1s");
    expect(await review.getStatus()).toBe("stale");

    await clients.bot.withdraw(review.id);
    const { readCount } = source;
    await runSweepAfter("1h");
    expect(source.readCount).toBe(readCount);
  });

  test("is read just before a send, so a missed change publishes nothing", async () => {
    const { source, review } = await setUpPulledContext();
    await review.propose();
    await review.approve();
    source.facts = rescheduledFacts;
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    expect(review.listEffects()).toEqual([]);
  });

  test("is read just before a caller's claim", async () => {
    const { source, review } = await setUpPulledContext(callerDestination);
    await review.propose();
    await review.approve();
    source.facts = rescheduledFacts;
    await expectRefusal(review.claim(), "stale");
  });

  test("that cannot be read makes the claim wait, and the review says why", async () => {
    const { source, review, runSweepAfter } = await setUpPulledContext();
    await review.propose();
    await review.approve();
    source.status = 503;
    expect((await review.runWorkflow()).execution).toMatchObject({
      status: "none",
      waitingFor: expect.stringMatching(/cannot be read.*503/),
    });
    source.status = 200;
    await runSweepAfter("1m");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("is read again for a retry, even if it was unreadable when the execution failed", async () => {
    const { source, review, runSweepAfter } = await setUpPulledContext(callerDestination);
    await review.propose();
    await review.approve();
    const { operationId } = await review.claim();
    source.status = 503;
    await runSweepAfter("61s");
    await clients.bot.report(review.id, { operationId, status: "failed" });
    await runSweepAfter("61s");
    source.status = 200;
    expect((await clients.olga.retry(review.id)).execution.claimable).toBe(true);
  });

  test("that has never been readable refuses the proposal, and names the source", async () => {
    const { source, review } = await setUpPulledContext();
    source.status = 503;
    await expectRefusal(review.propose(), "unavailable", review.key);
    await expectRefusal(review.read(), "not-found");
  });
});
