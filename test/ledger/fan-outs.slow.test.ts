import type { ServerResponse } from "node:http";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { signalDependentReviews } from "../../activities/fan-out.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { executeCommand, listPendingFanOuts, processFanOutPage } from "../../ledger/index.ts";
import { sendJson, startHttpServer } from "../destinations/support.ts";
import { type ScenarioOptions, setUpLedger } from "../support/ledger.ts";

const { clients, clock, configure, createDraft, resources, restart, getServices, updateGrants } =
  setUpLedger();

let keyCount = 0;

/** Proposes `reviewCount` reviews on one context, oldest first. */
async function proposeDependents(reviewCount: number, options?: ScenarioOptions) {
  await configure(options);
  const key = `schedule:shared-${++keyCount}`;
  let start = 0;
  const writeFacts = () => clients.bot.putContext(key, { start: ++start });
  if (!options?.more?.sources) await writeFacts();
  const reviews = Array.from({ length: reviewCount }, () => createDraft());
  for (const review of reviews) await review.propose({ contexts: [{ key, reason: "Needed." }] });
  const ids = reviews.map(({ id }) => id);
  const signaledIds: string[] = [];
  const processPage = (subject = `context/${key}`) =>
    processFanOutPage(resources.ledger, subject, async (page) => void signaledIds.push(...page));
  return {
    key,
    reviews,
    ids,
    signaledIds,
    writeFacts,
    processPage,
    async finishFanOut(subject?: string) {
      while (await processPage(subject));
    },
    async listRounds() {
      const rows = await resources.ledger.db
        .selectFrom("reviews")
        .select("snapshot")
        .where("id", "in", ids)
        .orderBy("number")
        .execute();
      return rows.map(({ snapshot }) => JSON.parse(snapshot).state.round.round);
    },
  };
}

test("every round opens before the first signal, despite a restart and a second write", async () => {
  const { reviews, ids, signaledIds, writeFacts, processPage, finishFanOut, listRounds, key } =
    await proposeDependents(60);
  await writeFacts();
  await processPage();
  const firstRounds = await listRounds();
  expect(new Set(firstRounds)).toEqual(new Set([1, 2]));
  await restart();
  await writeFacts();
  while (signaledIds.length === 0) await processPage();
  expect(await listRounds()).not.toContain(1);

  await finishFanOut();
  expect(await listRounds()).toEqual(firstRounds.map((round) => round + 1));
  expect(new Set(signaledIds)).toEqual(new Set(ids));
  expect(await listPendingFanOuts(resources.ledger)).not.toContain(`context/${key}`);
  for (const review of [reviews[0]!, reviews.at(-1)!]) {
    expect((await review.read()).packet.contexts[0].facts).toEqual({ start: 3 });
    await verifyRecord(await clients.admin.record(review.id));
  }
});

test("concurrent workers and decisions open each round once", async () => {
  const { reviews, ids, signaledIds, writeFacts, finishFanOut, listRounds } =
    await proposeDependents(60);
  for (const review of reviews.slice(20, 40)) await review.approve("fay");
  await writeFacts();
  await Promise.all([
    ...[1, 2, 3].map(() => finishFanOut()),
    ...reviews.toReversed().map(({ id }) => clients.cal.comment(id, { text: "Why?" })),
    ...reviews.slice(20, 40).map((review) =>
      review.approve("cal").catch(({ code }) => {
        expect(code).toBe("stale");
      }),
    ),
  ]);
  expect(await listRounds()).toEqual(ids.map(() => 2));
  expect(new Set(signaledIds)).toEqual(new Set(ids));
});

test.each([
  ["whose draft is missing", sql`body = '{}'`],
  ["whose draft is not JSON", sql`body = '{'`],
])("a review %s is left to its workflow, and delays no other", async (_, assignment) => {
  const { ids, signaledIds, writeFacts, finishFanOut, listRounds } = await proposeDependents(4);
  await sql`update contents set ${assignment} where chain = ${`review/${ids[2]}`}`.execute(
    resources.ledger.db,
  );
  await writeFacts();
  await finishFanOut();
  expect(await listRounds()).toEqual([2, 2, 1, 2]);
  expect(signaledIds).toEqual([ids[2], ids[0], ids[1], ids[3]]);
  await sql`delete from tags where review = (select number from reviews where id = ${ids[2]})`.execute(
    resources.ledger.db,
  );
});

test("a review that has a step to run is signaled during the pass", async () => {
  const { ids, reviews, signaledIds, writeFacts, processPage } = await proposeDependents(51);
  await clients.bot.revise(ids[0], {
    digest: (await reviews[0]!.read()).digest,
    notAfter: clock.getTimeAfter("1m"),
  });
  clock.advance("2m");
  await writeFacts();
  await processPage();
  expect(signaledIds).toEqual([ids[0]]);
});

test("a review is signaled although the change ends its dependency", async () => {
  const { ids, reviews, signaledIds, finishFanOut } = await proposeDependents(2);
  for (const review of reviews) await review.approve("fred");
  await updateGrants("fred", { roles: [] });
  await finishFanOut("principal/fred");
  expect(signaledIds).toEqual(ids);
  for (const review of reviews) expect(await review.listEvents("approval-voided")).toHaveLength(1);
});

test("a batch reads a shared source once, and leaves a review's own source to its workflow", async () => {
  let start = 1;
  const source = await startHttpServer((_, response) => sendJson(response, 200, { start }));
  const sources = { "schedule:*": { type: "http", url: `${source.url}/{id}` } };
  const policy = { rule: "first", roles: ["legal"] };
  const operations = {
    pulled: { policy: "listing", destination: "site", contexts: ["schedule:*"] },
  };
  const more = { sources, operations };
  await configure({ more });
  const reviews = await Array.fromAsync(["shared", "shared", "shared", "own"], async (name) => {
    const review = createDraft();
    const contexts = [{ key: `schedule:${name}`, reason: "Needed." }];
    await review.propose({ operation: "pulled", contexts });
    return review;
  });
  clock.advance("2s");
  start = 2;
  source.requests.length = 0;
  await configure({ policy, more });
  while (await processFanOutPage(resources.ledger, "operation/pulled", async () => {}));
  expect(source.requests.map(({ url }) => url)).toEqual(["/shared"]);
  expect(await Array.fromAsync(reviews, async (review) => (await review.read()).round)).toEqual([
    2, 2, 2, 1,
  ]);
});

test("a batch reads its shared sources concurrently, so that slow ones do not add up", async () => {
  const names = ["left", "right"];
  const heldResponses: ServerResponse[] = [];
  let isHolding = false;
  let timedOutCount = 0;
  const source = await startHttpServer((_, response) => {
    heldResponses.push(response);
    response.on("close", () => (timedOutCount += Number(!response.writableEnded)));
    if (isHolding && heldResponses.length < names.length) return;
    for (const held of heldResponses.splice(0)) sendJson(held, 200, { start: 1 });
  });
  const more = {
    sources: { "schedule:*": { type: "http", url: `${source.url}/{id}` } },
    operations: { paired: { policy: "listing", destination: "site", contexts: ["schedule:*"] } },
  };
  await configure({ more });
  const reviews = await Array.fromAsync([...names, ...names], async (name) => {
    const review = createDraft();
    const contexts = [{ key: `schedule:${name}`, reason: "Needed." }];
    await review.propose({ operation: "paired", contexts });
    return review;
  });
  clock.advance("2s");
  isHolding = true;
  await configure({ policy: { rule: "first", roles: ["legal"] }, more });
  while (await processFanOutPage(resources.ledger, "operation/paired", async () => {}));
  expect(timedOutCount).toBe(0);
  for (const review of reviews) expect(await review.read()).toMatchObject({ round: 2 });
  expect(source.requests).toHaveLength(reviews.length + names.length);
});

test("the next page of signals waits for the workflows of the previous one", async () => {
  const { key, ids, writeFacts } = await proposeDependents(7);
  for (const id of ids) await executeCommand(resources.ledger, id, { type: "advance" });
  const backlog = new Set<string>();
  const backlogSizes: number[] = [];
  const signalWithStart = async (_type, { workflowId, signal }) => {
    expect(signal).toBe("contextChanged");
    backlogSizes.push(backlog.add(workflowId).size);
    setTimeout(() => {
      backlog.delete(workflowId);
      executeCommand(resources.ledger, workflowId.slice("review/".length), { type: "advance" });
    }, 100);
  };
  const temporal = { withDeadline: (_deadline, call) => call(), workflow: { signalWithStart } };
  await writeFacts();
  while (await signalDependentReviews({ ...getServices(), temporal }, `context/${key}`));
  await expect.poll(() => backlog.size).toBe(0);
  expect(backlogSizes).toHaveLength(7);
  expect(Math.max(...backlogSizes)).toBe(2);
});
