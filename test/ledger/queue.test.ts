import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";

const { createDraft, configure, configureAndPropose, clients, clock } = setUpLedger();

async function readQueue(principalId, limit?) {
  const { reviews, count, awaitingReply } = await clients[principalId].queue({ limit });
  const listTurns = (items) => items.map(({ id, you }) => `${id}: ${you.turn}`);
  return { reviews: listTurns(reviews), count, awaitingReply: listTurns(awaitingReply) };
}

test("a question passes the turn to the proposer, and the proposer's comment passes it back", async () => {
  const review = await configureAndPropose();
  const { id } = review;
  await review.decide("fay", "ask", { reason: "Which room?" });
  await clients.cal.comment(id, { text: "I wondered too." });
  expect(await readQueue("fay")).toEqual({
    reviews: [],
    count: 0,
    awaitingReply: [`${id}: await-reply`],
  });
  expect(await readQueue("bot")).toMatchObject({ reviews: [`${id}: reply`], count: 1 });
  expect(await readQueue("cal")).toMatchObject({ reviews: [`${id}: decide`], count: 1 });

  await clients.bot.comment(id, { text: "The East Room." });
  expect(await readQueue("fay")).toEqual({
    reviews: [`${id}: decide`],
    count: 1,
    awaitingReply: [],
  });
  expect(await readQueue("bot")).toMatchObject({ count: 0 });
  expect((await review.read()).questions).toEqual([{ principal: "fay", isOpen: false }]);
  await clients.bot.withdraw(id);
});

test("the queue is ordered by deadline, and counts exactly what lies past its limit", async () => {
  await configure({ policy: { rule: "quorum", need: 2, roles: ["facts"] } });
  const proposeReview = async (id, fields = {}, proposerId?) => {
    const review = createDraft(id);
    await review.propose({ contexts: [], ...fields }, proposerId);
    return review;
  };
  await proposeReview("oldest");
  await proposeReview("later", { notAfter: clock.getTimeAfter("2d") });
  await Promise.all(Array.from({ length: 205 }, (_, index) => proposeReview(`filler-${index}`)));
  await proposeReview("own", {}, "pat");
  await (await proposeReview("approved")).approve("pat");
  await (await proposeReview("asked")).decide("pat", "ask", { reason: "Why?" });
  await proposeReview("expired", { notAfter: clock.getTimeAfter("1m") });
  await proposeReview("urgent", { notAfter: clock.getTimeAfter("2h") });
  clock.advance("2m");

  expect(await readQueue("pat", 3)).toEqual({
    reviews: ["urgent: decide", "later: decide", "oldest: decide"],
    count: 208,
    awaitingReply: ["asked: await-reply"],
  });
  expect((await readQueue("pat", 5000)).reviews).toHaveLength(208);
  expect(await readQueue("fay", 3)).toMatchObject({ count: 211 });
  expect(await readQueue("lee")).toEqual({ reviews: [], count: 0, awaitingReply: [] });

  // Past the limit, neither an exclusion nor a delegate's approval leaves it the person's turn.
  const policy = { rule: "quorum", need: 2, roles: ["facts"] };
  const operations = {
    excluding: { policy: "excluding", destination: "site" },
    delegable: { policy: "delegable", destination: "site" },
  };
  const policies = {
    excluding: { ...policy, excludedReviewers: "['fay']" },
    delegable: { ...policy, delegateRoles: ["legal"] },
  };
  await configure({ policy, more: { policies, operations } });
  await proposeReview("excluding", { operation: "excluding" });
  const delegated = await proposeReview("delegable", { operation: "delegable" });
  await clients.fay.putDelegation("away", {
    delegator: "fay",
    delegate: "lee",
    until: clock.getTimeAfter("1d"),
  });
  expect(await readQueue("fay", 3)).toMatchObject({ count: 212 });
  await delegated.decide("lee", "approve", { role: "facts" });
  expect(await readQueue("fay", 3)).toMatchObject({ count: 211 });
  expect(await readQueue("pat", 3)).toMatchObject({ count: 210 });
});
