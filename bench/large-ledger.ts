import { sql } from "kysely";
import { decodeReviewState } from "../domain/review/snapshot.ts";
import {
  buildSearchDocument,
  buildTimeTags,
  connectDatabase,
  getTextIndex,
  type Ledger,
  openLedger,
  updateSearchIndex,
} from "../ledger/index.ts";
import type { CountersignInstance } from "./countersign.ts";
import { generatePayload } from "./implementation.ts";
import { formatNumber, measureDurationMs, runConcurrently } from "./statistics.ts";

export const seedReviewCount = 1000;
const rooms = ["East", "West", "North", "South", "Garden", "Attic", "Cellar"];
const dayMs = 86_400_000;

/** Leaves one review in ten pending, and rejects the others. */
export async function seedLedger(instance: CountersignInstance): Promise<void> {
  const { admin, proposer, facts } = instance;
  console.error(`Proposing ${seedReviewCount} reviews`);
  // The facts are searched too, so they must not name a room.
  await admin.putContext("schedule:main", { start: "14:00" });
  await runConcurrently(8, seedReviewCount, async (index) => {
    const id = `e${index}`;
    const { digest } = await proposer.propose({
      id,
      operation: "publish",
      target: id,
      title: `Talk in the ${rooms[index % rooms.length]} room`,
      description: `Order ORD-${String(index).padStart(6, "0")} of 2026-11-${10 + (index % 9)}`,
      contexts: [{ key: "schedule:main", reason: "It gives the time." }],
      payload: generatePayload(1024),
    });
    const verdict = index % 10 === 0 ? "approve" : "reject";
    await facts.decide(id, { digest, role: "facts", verdict });
  });
  const ledger = await openLedger(instance.database);
  const durationMs = await measureDurationMs(async () => {
    while (await updateSearchIndex(ledger));
  });
  console.error(`Indexed them in ${formatNumber(durationMs / seedReviewCount)} ms each`);
  await ledger.close();
}

/** Inserts `copyCount` copies of each review's rows, a day apart, which is faster than proposing them. */
export async function copyReviews(database: string, copyCount: number): Promise<void> {
  console.error(`Copying them ${copyCount} times`);
  const connection = await connectDatabase(database, Infinity);
  const { db, engine } = connection;
  const setPendingListLimit = async (kilobytes: number): Promise<unknown> =>
    engine === "postgres" &&
    sql`alter index search_documents_by_term set (gin_pending_list_limit = ${sql.lit(kilobytes)})`.execute(
      db,
    );
  // Speeds up the bulk load. The schema's own limit is restored before anything is measured.
  await setPendingListLimit(65_536);
  const copyDocuments = await prepareDocumentCopier(connection);
  const seedQueries = {
    reviews: "* from reviews",
    tags: "* from tags where tag not like 'time:%'",
    events: "* from events where chain like 'review/%'",
    contents: "* from contents where chain like 'review/%'",
  };
  for (const [table, rows] of Object.entries(seedQueries))
    await sql.raw(`create table seed_${table} as select ${rows}`).execute(db);
  const formatTime = (dayCount: number): string => new Date(now + dayCount * dayMs).toISOString();
  const now = Date.now();
  for (let copy = 1; copy <= copyCount; copy += 1) {
    const [suffix, offset] = [`'x${copy}'`, copy * seedReviewCount];
    const [today, date] = [formatTime(0).slice(0, 10), formatTime(copy).slice(0, 10)];
    const statements = [
      `reviews (number, id, seq, hash, snapshot) select number + ${offset}, id || ${suffix}, seq, hash,
        replace(replace(snapshot, '"' || id || '"', '"' || id || ${suffix} || '"'), '${today}', '${date}')
        from seed_reviews`,
      `tags select tag, review + ${offset} from seed_tags`,
      ...buildTimeTags(formatTime(copy)).map(
        (tag) => `tags select '${tag}', number + ${offset} from seed_reviews`,
      ),
      `events (chain, seq, at, type, event, previous, hash)
        select chain || ${suffix}, seq, at, type, event, previous, hash from seed_events`,
      `contents (digest, chain, body) select digest || ${suffix}, chain || ${suffix}, body from seed_contents`,
    ];
    for (const statement of statements) await sql.raw(`insert into ${statement}`).execute(db);
    await copyDocuments(offset);
  }
  await setPendingListLimit(256);
  if (engine === "postgres") {
    // An explicit `number` does not advance the sequence, so the next proposal would collide.
    await sql`select setval(pg_get_serial_sequence('reviews', 'number'), max(number)) from reviews`.execute(
      db,
    );
    // Updates the planner statistics, as autovacuum does on a ledger that grows gradually.
    await sql`vacuum analyze`.execute(db);
  }
  await db.destroy();
}

/** Returns a function that writes each review's search document again, without its ID, at `offset`. */
async function prepareDocumentCopier(
  ledger: Pick<Ledger, "db" | "engine">,
): Promise<(offset: number) => Promise<void>> {
  const { db } = ledger;
  const rows = await db.selectFrom("reviews").selectAll().orderBy("number", "desc").execute();
  const seeds = await Array.fromAsync(rows, async ({ number, id, seq, snapshot }) => {
    const document = await buildSearchDocument(db, { seq, ...decodeReviewState(snapshot) });
    return {
      number,
      document: { ...document, terms: document.terms.filter((term) => term !== id) },
    };
  });
  return (offset) =>
    getTextIndex(ledger).writeDocuments(
      db,
      new Map(seeds.map(({ number, document }) => [number + offset, document])),
    );
}
