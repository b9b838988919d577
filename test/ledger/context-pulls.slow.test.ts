import type { ServerResponse } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { executeCommand, pullContextIfWatched, rescheduleSkewedPulls } from "../../ledger/index.ts";
import { createMetrics } from "../../server/metrics.ts";
import { ContextPoller } from "../../worker/context-poller.ts";
import { setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  rescheduledFacts,
} from "../support/scenario.ts";

const { configure, createDraft, clients, clock, resources, getServices } = setUpLedger();

/** Serves `source.facts`. While `isHolding`, each response waits in `heldResponses`. */
async function startSource(options: object = {}) {
  const source = {
    facts: initialFacts as object | string,
    status: 200,
    isHolding: false,
    heldResponses: [] as (() => ServerResponse)[],
    readPaths: [] as string[],
    releaseResponses() {
      source.isHolding = false;
      for (const sendResponse of source.heldResponses.splice(0)) sendResponse();
    },
  };
  const url = await startTestHttpServer((request, response) => {
    const { status, facts } = source;
    const body = typeof facts === "string" ? facts : JSON.stringify(facts);
    const sendResponse = () => response.writeHead(status).end(body);
    source.readPaths.push(request.url as string);
    if (source.isHolding) source.heldResponses.push(sendResponse);
    else sendResponse();
  });
  const definition = { type: "http", url: `${url}/{id}`, timeout: "20s", ...options };
  return Object.assign(source, { definition });
}

async function configureSource(options?: object, policy?: object) {
  const source = await startSource(options);
  await configure({ policy, more: { sources: { "schedule:*": source.definition } } });
  return source;
}

function waitUntil(assertion: () => void) {
  return vi.waitFor(assertion, { timeout: 15_000, interval: 10 });
}

function pullAfter(duration: string, key: string) {
  clock.advance(duration);
  return pullContextIfWatched(resources.ledger, key);
}

function dependOn(key: string, fields?: string[]) {
  return { contexts: [{ key, reason: "Needed.", fields }] };
}

async function listStoredFacts(key: string) {
  const rows = await resources.ledger.db
    .selectFrom("contents")
    .select("body")
    .where("chain", "=", `context/${key}`)
    .execute();
  return rows.map(({ body }) => JSON.parse(body).value);
}

describe("reads are ordered by the ledger", () => {
  test("so a server whose clock is ahead cannot make a worker discard its fresh read", async () => {
    const source = await configureSource();
    const review = createDraft();
    await review.propose();
    await review.approve();
    const { id, action } = createDraft();
    await executeCommand({ ...resources.ledger, now: () => clock.now() + 5000 }, id, {
      type: "propose",
      sender: "bot",
      body: { id, ...action, ...dependOn(review.key) },
    });
    source.facts = rescheduledFacts;
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    expect(review.listEffects()).toEqual([]);
  });

  test("so a slow read does not overwrite one that started after it", async () => {
    const source = await configureSource();
    const review = createDraft();
    await review.propose();
    source.isHolding = true;
    const slowPull = pullAfter("1m", review.key);
    await waitUntil(() => expect(source.heldResponses).toHaveLength(1));
    Object.assign(source, { isHolding: false, facts: rescheduledFacts });
    await review.revise({ title: "New" });
    source.releaseResponses();
    await slowPull;
    expect((await clients.bot.getContext(review.key)).facts).toEqual(rescheduledFacts);
  });
});

describe("concurrent commands", () => {
  test("share reads, so 30 approved reviews run on a source that serves 5 at once", async () => {
    let activeCount = 0;
    let delayMs = 0;
    const url = await startTestHttpServer((_, response) => {
      if (activeCount === 5) return void response.writeHead(503).end();
      activeCount += 1;
      setTimeout(() => {
        activeCount -= 1;
        response.end(JSON.stringify(initialFacts));
      }, delayMs);
    });
    const sources = { "schedule:*": { type: "http", url: `${url}/{id}` } };
    await configure({
      policy: { rule: "none" },
      destination: { concurrency: 30 },
      more: { sources },
    });
    const reviews = Array.from({ length: 30 }, () => createDraft());
    for (const review of reviews) await review.propose(dependOn("schedule:shared"));
    delayMs = 300;
    await Promise.all(reviews.map((review) => review.runWorkflow()));
    expect(reviews.map((review) => review.listEffects())).toEqual(Array(30).fill([initialPayload]));
  });

  test("never share a read that started before they did", async () => {
    const source = await configureSource();
    const [review, other] = [createDraft(), createDraft()];
    await review.propose();
    await review.approve();
    source.isHolding = true;
    const proposal = other.propose(dependOn(review.key));
    await waitUntil(() => expect(source.heldResponses).toHaveLength(1));
    Object.assign(source, { isHolding: false, facts: rescheduledFacts });
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    source.releaseResponses();
    await proposal;
    expect(review.listEffects()).toEqual([]);
  });
});

test("a failed read is retried within seconds, with backoff, and a gauge counts it", async () => {
  const source = await configureSource({ every: "6h" });
  const readGauge = async () =>
    (await createMetrics(resources.ledger).registry.metrics()).match(
      /^countersign_unreadable_contexts (\d+)$/m,
    )?.[1];
  const review = createDraft();
  await review.propose();
  await review.approve();
  source.status = 502;
  await review.runWorkflow();
  expect(await readGauge()).toBe("1");

  source.readPaths.length = 0;
  for (let second = 0; second < 14; second += 1) await pullAfter("1s", review.key);
  expect(source.readPaths).toHaveLength(3);
  source.status = 200;
  await pullAfter("16s", review.key);
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([initialPayload]);
  expect(await readGauge()).toBe("0");
});

describe("periodic pulls", () => {
  test("of a source that hangs do not delay those of another", async () => {
    const hungSource = await startSource({ every: "2s" });
    const healthySource = await startSource({ every: "2s" });
    const sources = {
      "schedule:hung-*": hungSource.definition,
      "schedule:healthy": healthySource.definition,
    };
    await configure({ more: { sources } });
    for (let index = 0; index < 40; index += 1) await createDraft(`hung-${index}`).propose();
    clock.advance("1s");
    await createDraft("healthy").propose();
    hungSource.isHolding = true;

    const poller = new ContextPoller(getServices());
    onTestFinished(() => {
      hungSource.releaseResponses();
      return poller.stop();
    });
    for (let revision = 2; revision < 5; revision += 1) {
      healthySource.facts = { revision };
      clock.advance("2s");
      await vi.waitUntil(
        async () => {
          await poller.startDueReads();
          return (await clients.bot.getContext("schedule:healthy")).revision === revision;
        },
        { timeout: 15_000 },
      );
    }
    await waitUntil(() => expect(hungSource.heldResponses).toHaveLength(32));
  });

  test("resume after a clock that was an hour ahead is corrected", async () => {
    const source = await configureSource();
    const { key, propose } = createDraft();
    await propose();
    await pullContextIfWatched({ ...resources.ledger, now: () => clock.now() + 3_600_000 }, key);
    for (let count = 0; count < 2; count += 1) {
      await rescheduleSkewedPulls(resources.ledger);
      await pullAfter("1s", key);
    }
    expect(source.readPaths).toHaveLength(3);
  });

  test("are read by one of several workers", async () => {
    const source = await configureSource();
    const { key, propose } = createDraft();
    await propose();
    await Promise.all([pullAfter("1m", key), pullContextIfWatched(resources.ledger, key)]);
    expect(source.readPaths).toHaveLength(2);
  });
});

describe("of a source's responses, the ledger keeps", () => {
  test("only the fields that reviews depend on", async () => {
    const source = await configureSource();
    const review = createDraft();
    const buildFacts = (time: number) => ({ time, email: "ann@example.com", items: [1, 2, 3] });
    source.facts = { ...buildFacts(0), status: "open" };
    await review.propose(dependOn(review.key, ["/status"]));
    for (let time = 1; time < 4; time += 1) {
      source.facts = { ...buildFacts(time), status: "open" };
      await pullAfter("1m", review.key);
    }
    expect(source.readPaths).toHaveLength(4);
    expect(await listStoredFacts(review.key)).toEqual([{ status: "open" }]);

    const { packet } = await createDraft().propose(dependOn(review.key, ["/items/1"]));
    expect(packet?.contexts[0]?.facts).toEqual({ "/items/1": 2 });
    expect(await clients.bot.getContext(review.key)).toMatchObject({
      facts: { status: "open", items: [null, 2] },
      fields: ["/status", "/items/1"],
    });
    const wholeReview = await createDraft().propose(dependOn(review.key));
    expect(wholeReview.packet?.contexts[0]?.facts).toEqual(source.facts);
    await review.approve();
    expect((await review.runWorkflow()).round).toBe(1);
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("a field that the configuration has begun to require", async () => {
    const source = await configureSource();
    const review = createDraft();
    await review.propose(dependOn(review.key, ["/start"]));
    const requires = [{ key: "schedule:{target}", fields: ["/room"] }];
    await configure({
      operation: { requires },
      more: { sources: { "schedule:*": source.definition } },
    });
    expect((await review.runWorkflow()).packet?.contexts).toMatchObject([
      { facts: { "/room": "East Room" } },
      { facts: { "/start": "14:00" } },
    ]);
    expect(await listStoredFacts(review.key)).not.toContainEqual(initialFacts);
  });

  test("no substitute for a field that it has not stored, while the source is down", async () => {
    const source = await configureSource();
    const { key, propose } = createDraft();
    await propose(dependOn(key, ["/start"]));
    source.status = 503;
    await expectRefusal(createDraft().propose(dependOn(key)), "unavailable", "503");
  });

  test("the revisions that rounds have shown, and the latest two", async () => {
    const source = await configureSource();
    const review = createDraft();
    source.facts = { time: 0 };
    await review.propose();
    for (let time = 1; time < 8; time += 1) {
      source.facts = { time };
      await pullAfter("1m", review.key);
      if (time === 3) await review.runWorkflow();
    }
    const listStoredTimes = async () =>
      (await listStoredFacts(review.key)).map(({ time }) => time).sort();
    expect(await listStoredTimes()).toEqual([0, 3, 6, 7]);
    await clients.bot.withdraw(review.id);
    await pullAfter("2m", review.key);
    expect(await listStoredTimes()).toEqual([0, 3, 7]);
  });

  test("only a live review's fields, after a proposal for all of them is refused", async () => {
    const source = await configureSource({ every: "1m" });
    const review = createDraft();
    const { key } = review;
    await review.propose({ contexts: [{ key, reason: "Needed.", fields: ["/start"] }] });
    const contexts = [{ key, reason: "Needed.", revision: 9 }];
    await expectRefusal(createDraft().propose({ contexts }), "stale");
    for (const room of ["North", "South", "West"]) {
      source.facts = { ...initialFacts, room };
      await pullAfter("1m", key);
    }
    expect((await clients.bot.getContext(key)).facts).toEqual({ start: initialFacts.start });
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 1 });
  });

  test("nothing of a refused proposal, once its pull has ended", async () => {
    await configureSource();
    const { key, propose } = createDraft();
    await expectRefusal(propose({ contexts: [{ key, reason: "Needed.", revision: 9 }] }), "stale");
    await pullAfter("2m", key);
    expect(await listStoredFacts(key)).toEqual([]);
    expect((await propose()).packet?.contexts[0]?.facts).toEqual(initialFacts);
  });
});

test("pulled facts keep each digit of a 64-bit ID, and one outside `pointer` is ignored", async () => {
  const source = await configureSource({ pointer: "/data" });
  source.facts = '{"trace":18446744073709551615,"data":{"id":9007199254740993}}';
  const { packet } = await createDraft().propose();
  expect(packet?.contexts[0]?.facts).toEqual({ id: "9007199254740993" });
});

test("only operators see the address of a source that is down", async () => {
  await configureSource();
  const review = createDraft();
  await review.propose();
  await review.approve();
  const address = `127.0.0.1:${await findFreePort()}`;
  const sources = { "schedule:*": { type: "http", url: `http://${address}/{id}` } };
  await configure({ more: { sources } });
  await review.runWorkflow();

  const neverRead = createDraft();
  const readMessage = ({ message }: Error) => message;
  const proposerResponses = [
    await clients.bot.get(review.id),
    await clients.bot.getContext(review.key),
    await neverRead.propose().catch(readMessage),
  ].map((response) => JSON.stringify(response));
  for (const response of proposerResponses) {
    expect(response).not.toContain("127.0.0.1");
    expect(response).toContain("the read failed");
  }
  expect(await clients.bot.getContext(neverRead.key).catch(readMessage)).not.toContain(address);
  expect((await clients.admin.getContext(review.key)).unreadable).toContain(address);
  await expectRefusal(clients.olga.getContext(neverRead.key), "not-found", address);
});
