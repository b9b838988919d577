import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { sql } from "kysely";
import { beforeAll, describe, expect, test } from "vitest";
import { updateSearchIndex } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialFacts } from "../support/scenario.ts";

const { createDraft, clients, clock, resources, updateGrants } = setUpLedger();

const listIds = async (filter, principalId = "rita") =>
  (await Array.fromAsync<any>(clients[principalId].listAll(filter))).map(({ id }) => id);
const searchIds = (search, principalId?) => listIds({ search }, principalId);

async function openReview(id, proposal = {}, facts: object = initialFacts, proposerId?) {
  const review = createDraft(id);
  await review.writeFacts(facts);
  await review.propose({ payload: {}, ...proposal }, proposerId);
  return review;
}

beforeAll(() => {
  const facts = { rule: "first", roles: ["facts"] };
  const buildOperation = (policy, fields = {}) => ({
    policy,
    destination: "caller",
    contexts: ["*"],
    ...fields,
  });
  return clients.admin.admin.applyConfiguration({
    policies: { facts, legal: { rule: "first", roles: ["legal"] } },
    destinations: { caller: { type: "caller" } },
    operations: {
      publish: buildOperation([{ target: "legal-*", use: "legal" }, { use: "facts" }]),
      shared: buildOperation("facts", { shareResults: true }),
    },
  });
});

describe("a search", () => {
  let operationId;
  beforeAll(async () => {
    await updateGrants("fay", { name: "Fay Ångström" });
    const review = await openReview(
      "first",
      {
        title: "Provisional heading",
        description: "A goodwill gesture",
        labels: { region: "nordics" },
        payload: {
          customer: "Søren Lindqvist",
          order: "ORD-004512",
          invoice: "INV007731",
          commit: "3f9c2ab81d0e4455aa90c3d2e1f07b6c5d4e3f21",
          due: "2026-11-05T14:00:00Z",
          amount: 12.05,
          iban_country: "SE",
          notes: [
            "田中様へ",
            "서울특별시에서 환불을",
            "ขอคืนเงินค่าสินค้า",
            "Straße",
            "a\0b",
            "\u0130zmir",
          ],
        },
      },
      { tier: "platinum" },
    );
    await review.revise({ title: "Final heading" });
    await clients.bot.comment("first", { text: "Confirmed by telephone." });
    await review.decide("fay", "approve", { reason: "Matches the receipt." });
    const { action } = (await review.read()).packet!;
    const { operation, target, payload } = action;
    operationId = (await review.claim({ operation, target, payload })).operationId;
    await openReview(
      "second",
      {
        payload: {
          due: "2026-05-11",
          other: "2025-11-05",
          amount: 12.5,
          name: "中田",
          ref: "ORD-45120",
        },
        contexts: [{ key: "schedule:second", reason: "The room.", fields: ["/room"] }],
      },
      { room: "Orangery", unshown: "basement" },
    );
    await searchIds("first");
  });

  test.each([
    ...["lindq", "LINDQVIST", "soren", "Søren", "strasse", "izmir", "country", "4512", "004512"],
    ...["ORD-004512", "ord-4512", "7731", "inv007731", "3f9c2ab", "2026-11-05", "2026-11", "12.05"],
    ...["田中", "서울", "환불", "특별시", "คืนเงิน", "goodwill", "nordics", "region=nordics"],
    ...["platinum", "provisional", "final", "telephone", "receipt", "angstrom", "fay"],
    "fay lindqvist platinum",
    '"lindqvist" (',
  ])("for %s finds only the first review", async (search) => {
    expect(await searchIds(search)).toEqual(["first"]);
  });

  test.each(["2026-05-11", "中田", "12.5", "45120", "orangery"])(
    "for %s finds only the second review",
    async (search) => expect(await searchIds(search)).toEqual(["second"]),
  );

  test.each([
    "qvist",
    "lindqvist orangery",
    "basement",
    "salt",
    "%",
    "*",
    "lindqvist OR orangery",
    "#512_0",
  ])("for %s finds nothing", async (search) => expect(await searchIds(search)).toEqual([]));

  test("finds an operation ID", async () => {
    expect(await searchIds(operationId)).toEqual(["first"]);
  });

  test("finds nothing for a principal who may not read the review", async () => {
    expect(await searchIds("lindqvist", "lee")).toEqual([]);
  });
});

test("a result is found only by those who may read it", async () => {
  for (const [id, operation] of [
    ["withheld", "publish"],
    ["open", "shared"],
  ]) {
    const review = await openReview(id, { operation, title: "Rotation" });
    await review.approve("fay");
    const { operationId } = await review.claim({ operation, payload: {} });
    const evidence = { password: "hunter", step: "rotation" };
    await clients.bot.report(id!, { operationId, status: "succeeded", evidence });
  }
  for (const principalId of ["bot", "olga", "admin"])
    expect(await searchIds("rotation hunter", principalId)).toEqual(["open", "withheld"]);
  for (const principalId of ["fay", "pat", "rita"]) {
    expect(await clients[principalId].list({ search: "hunter", limit: 1 })).toMatchObject({
      reviews: [{ id: "open" }],
      next: null,
    });
    expect(await searchIds("rotation", principalId)).toEqual(["open", "withheld"]);
  }
});

test("a former reviewer's search and filters see only the rounds that she decided", async () => {
  const review = await openReview("rerouted", { title: "Alpaca", labels: { phase: "one" } });
  await review.decide("fred", "reject");
  await review.revise({ title: "Zebra", labels: { phase: "two" }, target: "legal-1" });
  await review.approve("lee");
  await openReview("later", { title: "Zebra" });

  expect(await searchIds("alpaca", "fred")).toEqual(["rerouted"]);
  expect(await clients.fred.list({ search: "zebra", limit: 1 })).toMatchObject({
    reviews: [{ id: "later" }],
    next: null,
  });
  for (const filter of [{ status: "rejected" }, { label: "phase=one" }, { decidedBy: "fred" }])
    expect(await listIds(filter, "fred")).toEqual(["rerouted"]);
  for (const filter of [{ status: "approved" }, { label: "phase=two" }, { decidedBy: "lee" }])
    expect(await listIds(filter, "fred")).not.toContain("rerouted");
});

test("erased content is not found, and leaves the index", async () => {
  const review = await openReview("private", { title: "q7w9z3k1" }, { name: "j4v8y2m6" });
  await clients.bot.withdraw("private");
  const other = await openReview("factual", {}, { name: "p5u1x6n2" });
  await clients.bot.withdraw("factual");
  expect([await searchIds("q7w9z3k1 j4v8y2m6"), await searchIds("p5u1x6n2")]).toEqual([
    ["private"],
    ["factual"],
  ]);
  await clients.admin.erase("private");
  for (const { key, writeFacts } of [review, other]) {
    await writeFacts({ name: "Replaced" });
    await clients.admin.admin.eraseContextHistory(key);
  }

  const { db, engine } = resources.ledger;
  const storedText =
    engine === "sqlite"
      ? ["", "-wal"].map((suffix) => readFileSync(resources.url.slice(7) + suffix, "latin1")).join()
      : JSON.stringify((await sql`select * from search_documents`.execute(db)).rows);
  // FTS5 stores only the part of a term that differs from the previous term.
  expect(storedText.match(/7w9z3|4v8y2|5u1x6/g)).toBeNull();
  for (const search of ["q7w9z3k1", "j4v8y2m6", "p5u1x6n2"])
    expect(await searchIds(search)).toEqual([]);
  expect([await searchIds("private"), await searchIds("factual")]).toEqual([
    ["private"],
    ["factual"],
  ]);
});

test("an erasure that commits while a document is being built leaves none of it", async () => {
  await openReview("racing", { title: "Pangolins" });
  await clients.bot.withdraw("racing");
  const { ledger } = resources;
  let erasure;
  // Pauses the indexer after it has read the content.
  const db = ledger.db.withPlugin({
    transformQuery: ({ node }) => node,
    async transformResult({ result }) {
      if (JSON.stringify(result.rows).includes("Pangolins") && result.rows[0]?.body)
        erasure ??= await clients.admin.erase("racing");
      return result;
    },
  });
  expect(await updateSearchIndex({ ...ledger, db })).toBe(true);
  expect(erasure).toMatchObject({ erased: true });
  expect(await searchIds("pangolins")).toEqual([]);
});

test("decidedBy, since and until select by who decided and when", async () => {
  const times: string[] = [];
  const advanceClock = (duration) => {
    clock.advance(duration);
    times.push(clock.getTimeAfter("1ms"));
    clock.advance("1ms");
  };
  advanceClock("400d");
  const [early, late, asked] = [
    await openReview("early"),
    await openReview("late"),
    await openReview("asked"),
  ];
  advanceClock("10m");
  await early.decide("fay", "approve");
  await asked.decide("fay", "ask", { reason: "Why?" });
  advanceClock("40d");
  await late.decide("bo", "reject");
  const [proposedAt, approvedAt, rejectedAt] = times as [string, string, string];

  const cases = [
    [{ since: proposedAt }, ["asked", "late", "early"]],
    [{ since: proposedAt, until: approvedAt }, ["asked"]],
    [{ since: approvedAt, until: rejectedAt }, ["early"]],
    [
      { since: approvedAt.slice(0, 10), until: rejectedAt.slice(0, 10) },
      ["asked", "late", "early"],
    ],
    [{ since: rejectedAt, search: "late" }, ["late"]],
    [{ since: approvedAt, until: approvedAt }, []],
    [{ since: "9999-01-01" }, []],
    [{ decidedBy: "bo" }, ["late"]],
    [{ decidedBy: "fay", since: proposedAt }, ["early"]],
    [{ decidedBy: "fay", since: rejectedAt }, []],
  ];
  for (const [filter, expectedIds] of cases)
    expect.soft(await listIds(filter), JSON.stringify(filter)).toEqual(expectedIds);
  await expectRefusal(
    clients.rita.list({ since: "yesterday" }),
    "invalid",
    /since.*must be a date/,
  );
  for (const since of [rejectedAt, "2031-05-18"])
    await expectRefusal(
      clients.rita.list({ since, until: "2031-05-17" }),
      "invalid",
      "/until: must not be before since",
    );
});

test("a period includes an action that was approved before it and ran in it", async () => {
  const review = await openReview("postponed");
  await review.approve("fay");
  clock.advance("2d");
  const day = clock.getTimeAfter("1ms").slice(0, 10);
  const period = { since: day, until: day };
  expect(await listIds(period)).toEqual([]);
  await review.claim({ payload: {} });
  expect(await listIds(period)).toEqual(["postponed"]);
  expect(await listIds({ ...period, decidedBy: "fay" })).toEqual([]);
});

test("any run of whole words of any text finds it, and no query is a syntax error", async () => {
  const word = fc.oneof(
    fc.string({ unit: "binary", maxLength: 6 }),
    fc.string({ unit: fc.constantFrom(..."aZø01-.:\"'*()田中서ค\u0301"), maxLength: 9 }),
  );
  const texts = await fc.sample(fc.array(word, { minLength: 3, maxLength: 6 }), {
    seed: 1,
    numRuns: 60,
  });
  await openReview("arbitrary", { payload: texts.map((words) => words.join(" ")) });
  for (const words of texts) {
    const search = words.slice(1).join(" ");
    const ids = await searchIds(search);
    if (/[\p{L}\p{N}]/u.test(search)) expect(ids, search).toContain("arbitrary");
  }
});
