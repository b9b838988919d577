import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { readContextChanges } from "../../ledger/contexts/changes.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  rescheduledFacts,
} from "../support/scenario.ts";

const { configure, createDraft, clients, resources } = setUpLedger();

/** Sends `body` as written, since `JSON.stringify` cannot produce a 64-bit number. */
function sendRawRequest(method: "PUT" | "POST", url: string, body: string) {
  const headers = { authorization: `Bearer ${adminToken}`, "content-type": "application/json" };
  return resources.server.inject({ method, url, headers, body });
}

test("a deletion that arrives before the write it follows leaves a tombstone", async () => {
  await configure();
  const review = createDraft();
  await expectRefusal(clients.bot.deleteContext(review.key), "not-found");
  await clients.bot.deleteContext(review.key, { version: 2 });
  await expectRefusal(review.writeFacts(initialFacts, 1), "stale");
  await expectRefusal(review.propose(), "invalid", "has no facts");
  await review.writeFacts(initialFacts, 3);
  expect((await review.propose()).status).toBe("pending");
});

describe("two writes that disagree under one version", () => {
  async function setUpApprovedReview() {
    await configure();
    const review = createDraft();
    await review.writeFacts(initialFacts, 10);
    await review.propose();
    await review.approve();
    return review;
  }

  test("make dependents wait until a higher version confirms the facts", async () => {
    const review = await setUpApprovedReview();
    await expectRefusal(review.writeFacts(rescheduledFacts, 10), "conflict", "higher version");
    await review.writeFacts(initialFacts, 10);
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
    expect(await clients.bot.getContext(review.key)).toMatchObject({ isAmbiguous: true });

    await review.writeFacts(initialFacts, 11);
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("include a deletion, and a higher version with other facts opens a new round", async () => {
    const review = await setUpApprovedReview();
    await expectRefusal(clients.bot.deleteContext(review.key, { version: 10 }), "conflict");
    await review.runWorkflow();
    await review.writeFacts(rescheduledFacts, 11);
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    expect(review.listEffects()).toEqual([]);
  });
});

describe("a retry of a write without a version", () => {
  /** Returns a client whose first response is lost after `onResponseLost` has run. */
  function createRetryingClient(onResponseLost: () => Promise<unknown>) {
    let requestCount = 0;
    const injectRequest = async (url, { method, headers, body }) => {
      const response = await resources.server.inject({ url, method, headers, body });
      if (++requestCount > 1) return new Response(response.body, { status: response.statusCode });
      await onResponseLost();
      throw new Error("socket hang up");
    };
    const fetch = injectRequest as typeof globalThis.fetch;
    return new Countersign({ url: "http://localhost", token: adminToken, fetch });
  }

  test.each([
    ["a change", { room: "West" }, 2],
    ["the stored facts", initialFacts, 1],
    ["a deletion", undefined, 2],
  ])("does not undo a later write: %s", async (_, facts, expectedRevision) => {
    const { key, writeFacts } = createDraft();
    await writeFacts(initialFacts);
    const client = createRetryingClient(() => writeFacts(rescheduledFacts));
    const result = await (facts ? client.putContext(key, facts) : client.deleteContext(key));
    expect(result).toEqual({ revision: expectedRevision });
    expect((await clients.bot.getContext(key)).facts).toEqual(rescheduledFacts);
  });

  test("is told apart from a new write that reuses its ID", async () => {
    const { key } = createDraft();
    await clients.bot.putContext(key, initialFacts, { id: "sync" });
    await clients.bot.putContext(key, rescheduledFacts, { id: "sync" });
    expect((await clients.bot.getContext(key)).facts).toEqual(rescheduledFacts);
  });
});

describe("a version", () => {
  test.each([
    ["a time", '"2030-05-17T14:00:00+02:00"', '"2030-05-17T12:00:00.000000001Z"'],
    [
      "a time from PostgreSQL",
      '"2030-05-17 14:00:00.000001+00"',
      '"2030-05-17 14:00:00.000002+00"',
    ],
    ["a string of digits", '"999"', '"1000"'],
    ["digits after a number", "7", '"010"'],
    ["nanoseconds", "1905249600000000001", "1905249600000000002"],
  ])("is ordered exactly as %s", async (_, earlierVersion, laterVersion) => {
    const { key } = createDraft();
    const write = async (status: string, version: string) => {
      const body = `{"facts":"${status}","version":${version}}`;
      return (await sendRawRequest("PUT", `/v1/contexts/${key}`, body)).json();
    };
    expect(await write("open", earlierVersion)).toEqual({ revision: 1 });
    expect(await write("paid", laterVersion)).toEqual({ revision: 2 });
    expect(await write("open", earlierVersion)).toMatchObject({ code: "stale" });
    const version = earlierVersion.replaceAll('"', "");
    await expectRefusal(clients.bot.deleteContext(key, { version }), "stale");
  });

  test("is refused if it has no order with the stored one", async () => {
    const { key } = createDraft();
    const write = (version: string | number) => clients.bot.putContext(key, {}, { version });
    await write(1_905_249_600);
    await expectRefusal(write("2030-05-17T14:00:00Z"), "invalid", "must be a number, since");
    await expectRefusal(write("2030-05-17T14:00:00"), "invalid", "time with a zone");
    await expectRefusal(write("v2"), "invalid", "time with a zone");
  });
});

test("facts keep each digit of a 64-bit ID, and a payload still refuses one", async () => {
  await configure();
  const { id, key } = createDraft();
  await sendRawRequest("PUT", `/v1/contexts/${key}`, '{"facts":{"id":9007199254740993,"total":5}}');
  expect((await clients.bot.getContext(key)).facts).toEqual({ id: "9007199254740993", total: 5 });
  const proposal = `{"id":"${id}","operation":"publish","target":"a","payload":9007199254740993}`;
  expect((await sendRawRequest("POST", "/v1/reviews", proposal)).json()).toMatchObject({
    code: "invalid",
    detail: expect.stringContaining("digits would change"),
  });
});

describe("a review on one field", () => {
  async function proposeOnField(field: string, facts: object) {
    await configure();
    const review = createDraft();
    await review.writeFacts(facts);
    await review.propose({ contexts: [{ key: review.key, reason: "Needed.", fields: [field] }] });
    return review;
  }

  test("loads no difference of the writes to other fields", async () => {
    const { key, writeFacts, getStatus } = await proposeOnField("/order/status", {
      order: { status: "open" },
    });
    for (let index = 0; index < 30; index += 1)
      await writeFacts({ order: { status: "open", [`note${index}`]: "text" } });
    const dependency = { key, revision: 1, fields: ["/order/status"] };
    expect(await readContextChanges(resources.ledger.db, dependency)).toEqual([]);
    expect(await getStatus()).toBe("pending");
    await writeFacts({ order: { status: "paid" } });
    expect(await getStatus()).toBe("stale");
  });

  test("is judged exactly after a write that is too wide to index", async () => {
    const buildFacts = (first: number, others: number) => ({
      rows: [first, ...Array(5000).fill(others)],
    });
    const { key, writeFacts, getStatus } = await proposeOnField("/rows/0", buildFacts(1, 1));
    await writeFacts(buildFacts(1, 2));
    expect(await getStatus()).toBe("pending");
    await writeFacts(buildFacts(2, 3));
    expect(await getStatus()).toBe("stale");
    const { rows } = await sql`select path from context_paths where key = ${key}`.execute(
      resources.ledger.db,
    );
    expect(rows.length).toBeLessThan(10);
  });

  test("is judged separately from a review on another field in the same list", async () => {
    const { id, key, writeFacts } = await proposeOnField("/room", initialFacts);
    const other = createDraft();
    await other.propose({ contexts: [{ key, reason: "Needed.", fields: ["/start"] }] });
    await writeFacts(rescheduledFacts);
    const { reviews } = await clients.admin.list({ context: key });
    expect(reviews.map((review) => [review.id, review.status])).toEqual([
      [other.id, "stale"],
      [id, "pending"],
    ]);
  });
});
