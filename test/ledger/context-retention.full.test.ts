import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { pullContextIfWatched } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";

const { configure, createDraft, clock, resources } = setUpLedger();

test("a round does not open on facts that were discarded while its transaction waited", async () => {
  const { ledger } = resources;
  let readCount = 0;
  const url = await startTestHttpServer((_, response) =>
    response.end(JSON.stringify({ readCount: ++readCount })),
  );
  await configure({ more: { sources: { "schedule:*": { type: "http", url: `${url}/{id}` } } } });
  const [watcher, review] = [createDraft(), createDraft()];
  await watcher.propose();

  // Blocks the proposal after it has loaded the facts of the second read.
  await sql`create function block_insert() returns trigger language plpgsql set lock_timeout = 0
    as 'begin perform pg_advisory_xact_lock_shared(1); return new; end'`.execute(ledger.db);
  await sql`create trigger block_insert before insert on events for each row
    when (new.type = 'proposed') execute function block_insert()`.execute(ledger.db);
  const lockTransaction = await ledger.db.startTransaction().execute();
  onTestFinished(async () => {
    if (!lockTransaction.isCommitted) await lockTransaction.rollback().execute();
  });
  await sql`select pg_advisory_xact_lock(1)`.execute(lockTransaction);
  const proposal = review.propose({ contexts: [{ key: watcher.key, reason: "Needed." }] });
  const listBlockedLocks = async () =>
    (await sql`select 1 from pg_locks where not granted`.execute(ledger.db)).rows;
  await expect.poll(listBlockedLocks, { interval: 5, timeout: 5000 }).toHaveLength(1);

  for (let count = 0; count < 2; count += 1) {
    clock.advance("1m");
    await pullContextIfWatched(ledger, watcher.key);
  }
  await lockTransaction.commit().execute();
  await proposal;
  expect((await review.read()).packet?.contexts).toMatchObject([{ facts: { readCount: 4 } }]);
});
