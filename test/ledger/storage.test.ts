import { createHash } from "node:crypto";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { initialFacts, listingPolicy, rewordedPayload } from "../support/scenario.ts";

const { configureAndPropose, proposeReview, clients, clock, resources } = setUpLedger();

/** RFC 8785, implemented here so that the test is independent of the product's library. */
function toCanonicalJson(value): string {
  if (Array.isArray(value)) return `[${value.map(toCanonicalJson)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${toCanonicalJson(value[key])}`)}}`;
}
const hashJson = (value) =>
  `sha256:${createHash("sha256").update(toCanonicalJson(value)).digest("hex")}`;

test("the packet holds all that is reviewed, and anyone can recompute its digest", async () => {
  const actionFields = {
    payload: { "10": 1e21, "9": 0.1, "\u{1F600}": "e\u0301", "\uFB33": [null, "\u2028\n"] },
    title: "Open day",
    description: "For the spring list.",
    attachments: [{ name: "Poster", url: "https://example.com/p.pdf", sha256: "a".repeat(64) }],
    notAfter: clock.getTimeAfter("1d"),
  };
  const review = await configureAndPropose({
    proposal: { ...actionFields, labels: { team: "events" } },
  });
  expect(review.first.packet).toEqual({
    format: 1,
    ledger: (await clients.bot.me()).ledger,
    review: review.id,
    round: 1,
    revision: 1,
    proposer: "bot",
    author: "bot",
    action: { ...review.action, ...actionFields },
    contexts: [{ key: review.key, revision: 1, reason: "It has the time.", facts: initialFacts }],
    policy: { name: "listing", ...listingPolicy },
    destination: { name: "site", type: "http", fingerprint: expect.stringMatching(/^sha256:/) },
    salt: expect.stringMatching(/.{16}/),
  });
  await review.revise({ payload: rewordedPayload, title: null });
  for (const round of [1, 2]) {
    const { packet, digest } = await clients.fay.round(review.id, round);
    expect(digest).toBe(hashJson(packet));
  }
  expect((await proposeReview()).first.packet?.salt).not.toBe(review.first.packet?.salt);
});

test("each review's events form a hash chain that holds no user's text", async () => {
  const review = await configureAndPropose({
    proposal: { title: "PRIVATE", target: "PRIVATE", payload: "PRIVATE", labels: { a: "PRIVATE" } },
  });
  await review.writeFacts("PRIVATE");
  await review.runWorkflow();
  await review.decide("fay", "ask", { reason: "PRIVATE" });
  await clients.bot.comment(review.id, { text: "PRIVATE" });
  await review.approve();
  expect((await review.runWorkflow()).execution.receipt).toMatchObject({
    body: { listed: "PRIVATE" },
  });

  let previousHash: string | null = null;
  for (const [index, { hash, content: _, ...entry }] of (
    await clients.bot.timeline(review.id)
  ).events.entries()) {
    expect(entry).toMatchObject({
      chain: `review/${review.id}`,
      seq: index + 1,
      previous: previousHash,
    });
    expect(hash).toBe(hashJson(entry));
    expect(JSON.stringify(entry)).not.toContain("PRIVATE");
    previousHash = hash;
  }
  expect(previousHash).not.toBeNull();
});

test.each(["update events set event = '{}'", "update events set hash = ''", "delete from events"])(
  "the database refuses to %s",
  async (statement) => {
    await expect(sql.raw(statement).execute(resources.ledger.db)).rejects.toThrow("append-only");
  },
);

test("commits are durable by the database's own settings", async () => {
  const { db, engine } = resources.ledger;
  const settings = {
    sqlite: [
      "select * from pragma_journal_mode, pragma_synchronous",
      { journal_mode: "wal", synchronous: 2 },
    ],
    postgres: ["show synchronous_commit", { synchronous_commit: "on" }],
  } as const;
  const [query, expected] = settings[engine];
  expect((await sql.raw(query).execute(db)).rows).toEqual([expected]);
});

test("a ledger keeps its ID when opened again, and a newer schema version is refused", async () => {
  const url = await resources.databases.create();
  const firstLedger = await openLedger(url);
  await firstLedger.close();
  const reopenedLedger = await openLedger(url);
  onTestFinished(reopenedLedger.close);
  expect(reopenedLedger.id).toBe(firstLedger.id);
  expect(reopenedLedger.id).not.toBe(resources.ledger.id);
  await sql`insert into migrations select max(version) + 1 from migrations`.execute(
    reopenedLedger.db,
  );
  await expect(openLedger(url)).rejects.toThrow("newer than this program");
});
