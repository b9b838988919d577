import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { getFeedEndPosition, openLedger, pullContextIfWatched } from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
} from "../support/scenario.ts";

const {
  configureAndPropose,
  proposeReview,
  createDraft,
  configure,
  clients,
  clock,
  resources,
  updateGrants,
} = setUpLedger();

/** Blocks the commit of every transaction that has inserted an event of `type`, until `release`. */
async function blockCommits(type: string) {
  const { db } = resources.ledger;
  const statements = [
    `create or replace function block_commit() returns trigger language plpgsql
      as 'begin perform pg_advisory_xact_lock_shared(1); return null; end'`,
    "drop trigger if exists block_commit on events",
    `create constraint trigger block_commit after insert on events deferrable initially deferred
      for each row when (new.type = '${type}') execute function block_commit()`,
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
  const lockTransaction = await db.startTransaction().execute();
  await sql`select pg_advisory_xact_lock(1)`.execute(lockTransaction);
  const countBlockedLocks = async () =>
    (await sql`select 1 from pg_locks where not granted`.execute(db)).rows.length;
  onTestFinished(
    async () => void (lockTransaction.isCommitted || (await lockTransaction.rollback().execute())),
  );
  return {
    waitUntilBlocked: (count: number) =>
      expect.poll(countBlockedLocks, { interval: 5, timeout: 5000 }).toBe(count),
    release: () => lockTransaction.commit().execute(),
  };
}

const concurrentChanges = [
  ["a context write", "context-written", "stale", (review) => review.writeFacts(rescheduledFacts)],
  ["a revocation", "grants-changed", "not-approved", () => updateGrants("fay", { roles: [] })],
  ["a retraction", "decided", "not-approved", (review) => review.decide("fay", "retract")],
  [
    "a new policy",
    "configuration-applied",
    "stale",
    () =>
      configure({
        destination: callerDestination,
        policy: { ...listingPolicy, decideWithin: "1d" },
      }),
  ],
] as const;

test.each(concurrentChanges)(
  "a claim waits for %s that is committing, and is refused",
  async (_, event, code, applyChange) => {
    const review = await configureAndPropose({ destination: callerDestination });
    await review.approve();
    const commits = await blockCommits(event);
    const change = applyChange(review);
    await commits.waitUntilBlocked(1);
    const claim = expectRefusal(review.claim(), code);
    await commits.waitUntilBlocked(2);
    await commits.release();
    await Promise.all([change, claim]);
    expect(await review.getExecutionStatus()).toBe("none");
  },
);

test.each(concurrentChanges)(
  "%s is not acknowledged ahead of a claim that is committing",
  async (name, _event, _code, applyChange) => {
    const review = await configureAndPropose({ destination: callerDestination });
    await review.approve();
    const commits = await blockCommits("claimed");
    const claim = review.claim();
    await commits.waitUntilBlocked(1);
    const change = applyChange(review).then(
      () => "done",
      ({ code }) => code,
    );
    await commits.waitUntilBlocked(2);
    await commits.release();
    expect(await claim).toHaveProperty("operationId");
    expect(await change).toBe(name === "a retraction" ? "already-used" : "done");
  },
);

test("of identical actions that are claimed concurrently, one runs", async () => {
  const proposal = { target: "one" };
  await configure({ destination: callerDestination, policy: { rule: "none" } });
  const reviews = await Promise.all(Array.from({ length: 8 }, () => proposeReview(proposal)));
  const claims = reviews.map((review) =>
    review.claim(proposal).then(
      () => "succeeded",
      ({ code }) => code,
    ),
  );
  expect((await Promise.all(claims)).sort()).toEqual([...Array(7).fill("conflict"), "succeeded"]);
});

test("the feed does not skip an event that commits after a later one has been read", async () => {
  const [slowReview, fastReview] = [await configureAndPropose(), await proposeReview()];
  const after = String(await getFeedEndPosition(resources.ledger));
  const commits = await blockCommits("commented");
  const comment = clients.bot.comment(slowReview.id, { text: "First to write." });
  await commits.waitUntilBlocked(1);
  await fastReview.approve("fay");
  const firstPage = await clients.rita.events({ after });
  await commits.release();
  await comment;
  const secondPage = await clients.rita.events({ after: firstPage.next });
  expect(
    [firstPage, secondPage].map(({ events }) => events.map(({ event }) => event.type)),
  ).toEqual([["decided"], ["commented"]]);
});

test("readers that follow the feed under concurrent writers all see every event once, in one order", async () => {
  await configure();
  const startPosition = String(await getFeedEndPosition(resources.ledger));
  let isWriting = true;
  const followFeed = async () => {
    const receivedHashes: string[] = [];
    for (let after = startPosition, isLastPage = false; !isLastPage;) {
      const wasWriting = isWriting;
      const { events, next, more } = await clients.rita.events({ after, limit: 7 });
      receivedHashes.push(...events.map(({ hash }) => hash));
      [after, isLastPage] = [next, !wasWriting && !more];
    }
    return receivedHashes;
  };
  const readers = [followFeed(), followFeed()];
  const writtenChains = await Promise.all(
    Array.from({ length: 24 }, async () => {
      const review = await proposeReview();
      await review.approve();
      return (await clients.rita.timeline(review.id)).events.map(({ hash }) => hash);
    }),
  );
  isWriting = false;
  const [firstReaderHashes = [], secondReaderHashes] = await Promise.all(readers);
  expect(firstReaderHashes).toEqual(secondReaderHashes);
  expect(firstReaderHashes).toHaveLength(writtenChains.flat().length);
  for (const chain of writtenChains)
    expect(firstReaderHashes.filter((hash) => chain.includes(hash))).toEqual(chain);
});

test("processes that start concurrently on an empty database migrate it once", async () => {
  const url = await resources.databases.create();
  const ledgers = await Promise.all([1, 2, 3, 4].map(() => openLedger(url)));
  await Promise.all(ledgers.map((ledger) => ledger.close()));
  expect(new Set(ledgers.map(({ id }) => id)).size).toBe(1);
});

test("a context pulled from PostgreSQL is read at opening and before the send, which waits while it cannot be", async () => {
  const { db } = resources.ledger;
  const review = createDraft();
  await sql`create table schedule as select ${review.id}::text as id, ${initialFacts.start}::text as start`.execute(
    db,
  );
  const source = {
    type: "postgres",
    url: resources.url,
    query: "select start from schedule where id = $1",
  };
  await configure({ more: { sources: { "schedule:*": source } } });
  expect((await review.propose()).packet?.contexts).toMatchObject([{ facts: { start: "14:00" } }]);
  await review.approve();
  await sql`update schedule set start = '15:00'`.execute(db);
  expect((await review.runWorkflow()).packet).toMatchObject({
    round: 2,
    contexts: [{ facts: { start: "15:00" } }],
  });
  expect(review.listEffects()).toEqual([]);
  await review.approve();
  await sql`alter table schedule rename to moved`.execute(db);
  expect((await review.runWorkflow()).execution.waitingFor).toContain("cannot be read");
  await sql`alter table moved rename to schedule`.execute(db);
  clock.advance("2s");
  await pullContextIfWatched(resources.ledger, review.key);
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([initialPayload]);
});
