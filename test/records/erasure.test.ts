import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { summarizeVerification } from "../../cli/records/summary.ts";
import { hashJson } from "../../domain/digest.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { purgeErasedPages } from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, rescheduledFacts, sendBehaviors } from "../support/scenario.ts";
import { findVerificationError, resignRecord } from "./support.ts";

const { configureAndPropose, configure, createDraft, clients, resources } = setUpLedger();

/** Returns SQLite's raw files or a PostgreSQL dump. A subprocess reads them, to keep our file locks. */
function dumpDatabase(): string {
  const options = { encoding: "latin1", maxBuffer: Infinity } as const;
  if (resources.ledger.engine === "postgres")
    return execFileSync("pg_dump", [resources.url], options);
  const file = resources.url.replace("sqlite:", "");
  return execFileSync("cat", [file, `${file}-wal`], options);
}

async function getVerificationResult(id: string) {
  return summarizeVerification(await verifyRecord(await clients.admin.record(id))).result;
}

/** Publishes a review with `word` in every user-writable field. */
async function publishReviewContaining(word: string, repeatCount = 1) {
  const review = createDraft();
  await review.writeFacts(rescheduledFacts);
  await review.propose({
    target: `${word}target`,
    title: `${word}title`,
    description: `${word}description `.repeat(repeatCount),
    payload: { [`${word}key`]: `${word}payload` },
    attachments: [{ name: word, url: `https://files.example/${word}`, sha256: "0".repeat(64) }],
    labels: { customer: `${word}label` },
    contexts: [{ key: review.key, reason: `${word}dependency` }],
  });
  await review.decide("fay", "ask", { reason: `${word}question` });
  await clients.bot.comment(review.id, { text: `${word}comment` });
  await review.revise({ payload: `${word}revision` });
  await review.approve();
  resources.site.onNextSend(`${word}target`, sendBehaviors.commitAndDrop);
  await review.runWorkflow();
  await clients.olga.settle(review.id, { status: "succeeded", evidence: `${word}evidence` });
  return review;
}

test("erased content is gone from the database, and that of other reviews stays", async () => {
  await configure();
  const reviews = [];
  // Some fit in a page, and some overflow it.
  for (let index = 0; index < 9; index += 1)
    reviews.push(
      await publishReviewContaining(
        index % 3 ? `erasable${index}` : `lasting${index}`,
        1 + index * 37,
      ),
    );
  expect(dumpDatabase()).toContain("erasable1payload");

  for (const [index, { id }] of reviews.entries()) if (index % 3) await clients.admin.erase(id);
  expect(dumpDatabase().match(/.{0,40}erasable.{0,40}/gs)).toBeNull();
  expect(dumpDatabase()).toContain("lasting3payload");
  expect(await getVerificationResult(reviews[1].id)).toBe("intact, content erased");
  expect(await getVerificationResult(reviews[3].id)).toBe("intact");
  expect((await clients.admin.list({ search: "erasable1title" })).reviews).toEqual([]);
});

test("an erased word leaves no copy in an index page that it was once moved out of", async () => {
  const hashIndex = (index: number) => hashJson(index).slice(7, 13);
  const tags = Array.from({ length: 5000 }, (_, index) => ({
    tag: `${hashIndex(index)}moved`,
    review: -index,
  }));
  await resources.ledger.db.transaction().execute(async (transaction) => {
    await transaction.insertInto("tags").values(tags).execute();
    for (const { tag } of tags.slice(0, 3000))
      await transaction.deleteFrom("tags").where("tag", "=", tag).execute();
  });
  await purgeErasedPages(resources.ledger);
  const remainingTags = new Set(dumpDatabase().match(/[0-9a-f]{6}moved/g));
  expect(tags.slice(0, 3000).filter(({ tag }) => remainingTags.has(tag))).toEqual([]);
});

test("a claimed approval stays claimed after erasure", async () => {
  const sent = await configureAndPropose();
  await sent.approve();
  await sent.runWorkflow();
  await clients.admin.erase(sent.id);
  await expectRefusal(sent.propose(), "conflict");
  await expectRefusal(sent.revise({ payload: "again" }), "conflict", "erased");
  await expectRefusal(clients.olga.retry(sent.id), "conflict", "erased");
  expect(await sent.runWorkflow()).toMatchObject({
    packet: null,
    execution: { status: "succeeded" },
  });
  expect(await sent.listEffects()).toHaveLength(1);

  const claimed = await configureAndPropose({ destination: callerDestination });
  await claimed.approve();
  const { operationId } = await claimed.claim();
  await clients.bot.report(claimed.id, { operationId, status: "succeeded" });
  await clients.admin.erase(claimed.id);
  await expectRefusal(claimed.claim(), "conflict", "erased");
});

test("only an administrator erases, and only a finished review", async () => {
  const review = await configureAndPropose();
  await expectRefusal(clients.admin.erase(review.id), "conflict", "Only a finished review");
  await clients.bot.withdraw(review.id);
  await expectRefusal(clients.olga.erase(review.id), "forbidden");
  await expectRefusal(clients.bot.admin.eraseContextHistory(review.key), "forbidden");
  expect(await getVerificationResult(review.id)).toBe("intact");
});

test("a context's old revisions are erased, and the records that showed them still verify", async () => {
  await configure();
  const review = createDraft();
  await review.writeFacts({ oldfactkey: "oldfactvalue" });
  await review.propose();
  await review.writeFacts(rescheduledFacts);
  await expectRefusal(clients.admin.admin.eraseContextHistory(review.key), "conflict", review.id);
  await review.runWorkflow();

  expect(dumpDatabase()).toContain("oldfactvalue");
  expect(await clients.admin.admin.eraseContextHistory(review.key)).toEqual({ erased: 1 });
  expect(dumpDatabase()).not.toContain("oldfact");
  await review.approve();
  expect((await review.runWorkflow()).execution.status).toBe("succeeded");
  expect(await getVerificationResult(review.id)).toBe("intact, content erased");

  // Missing old facts fail without the erasure event, and missing current facts fail even with it.
  const record = await clients.admin.record(review.id);
  const missingContentError = { cause: expect.stringContaining("no event erased it") };
  expect(await findVerificationError(resignRecord({ ...record, erasures: [] }))).toMatchObject(
    missingContentError,
  );
  const contents = Object.entries(record.contents).filter(([, { value }]) => !value.room);
  expect(
    await findVerificationError(
      resignRecord({ ...record, contents: Object.fromEntries(contents) }),
    ),
  ).toMatchObject(missingContentError);
});

test("deleting a context and then erasing it leaves none of its facts", async () => {
  const review = createDraft();
  await review.writeFacts({ name: "deletedfact" });
  await clients.bot.deleteContext(review.key);
  await clients.admin.admin.eraseContextHistory(review.key);
  expect(dumpDatabase()).not.toContain("deletedfact");
});
