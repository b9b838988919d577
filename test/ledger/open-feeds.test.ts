import { expect, onTestFinished, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, clock, configureAndPropose, createClient, resources, updateGrants } =
  setUpLedger();

/** Counts the queries outside transactions, by the table that they select from. */
function countSelects(): Record<string, number> {
  const counts: Record<string, number> = { tokens: 0, events: 0, reviews: 0 };
  const executor = resources.ledger.db.getExecutor();
  const executeQuery = executor.executeQuery.bind(executor);
  executor.executeQuery = (query) => {
    counts[/^select .*?from "(\w+)"/.exec(query.sql)?.[1]] += 1;
    return executeQuery(query);
  };
  onTestFinished(() => void Reflect.deleteProperty(executor, "executeQuery"));
  return counts;
}

const feedCount = 300;

test("open feeds share their reads, and cost no query for events that they do not show", async () => {
  const review = await configureAndPropose({
    policy: { rule: "quorum", roles: ["legal"], need: 2 },
  });
  const { next: after } = await clients.lee.events({ after: "now" });
  const counts = countSelects();
  const feeds = Array.from({ length: feedCount }, () => clients.lee.events({ after, wait: "60s" }));
  await expect.poll(() => counts.tokens).toBeGreaterThanOrEqual(feedCount);

  let { next } = await clients.admin.events({ after: "now" });
  for (let index = 0; index < 5; index += 1) {
    await clients.bot.putContext("hidden", index);
    ({ next } = await clients.admin.events({ after: next, wait: "60s" }));
  }
  await review.approve("lee");
  for (const { events } of await Promise.all(feeds))
    expect(events).toMatchObject([{ event: { type: "decided" }, review: { id: review.id } }]);
  // Each feed is authenticated when it opens and before it returns events.
  expect(counts.tokens).toBeLessThan(2.2 * feedCount);
  expect(counts.events + counts.reviews).toBeLessThan(feedCount);
});

/** Opens a feed, and returns once it is waiting. */
async function openFeed(client = clients.sam) {
  const { next: after } = await client.events({ after: "now" });
  const feed = client.events({ after, wait: "60s" });
  await client.events({ after, wait: "20ms" });
  return { feed };
}

test("an open feed shows the events of a right that is granted meanwhile", async () => {
  const review = await configureAndPropose();
  const { feed } = await openFeed();
  await updateGrants("sam", { reads: ["*"] });
  await review.approve("fay");
  expect((await feed).events).toMatchObject([{ event: { type: "decided" } }]);
});

test("an open feed returns no event after its token expires", async () => {
  const review = await configureAndPropose();
  const { token } = await clients.admin.admin.issueToken("rita", { lasts: "1h" });
  const { feed } = await openFeed(createClient(token));
  clock.advance("1h");
  await Promise.all([expectRefusal(feed, "unauthenticated"), review.approve("fay")]);
});

test("a waiting reader pages through a backlog without a gap", async () => {
  const { next: start } = await clients.admin.events({ after: "now" });
  for (let index = 0; index < 7; index += 1) await clients.bot.putContext("backlog", index);
  const seqs: number[] = [];
  for (let after = start; seqs.length < 7;) {
    const { events, next } = await clients.admin.events({ after, limit: 2, wait: "1ms" });
    expect(events.length).toBe(Math.min(2, 7 - seqs.length));
    seqs.push(...events.map(({ seq }) => seq));
    after = next;
  }
  expect(seqs).toEqual([1, 2, 3, 4, 5, 6, 7]);
});
