import { isDeepStrictEqual } from "node:util";
import { sql } from "kysely";
import type { ReviewChange } from "../../domain/review/change.ts";
import { selectFacts } from "../../domain/review/packet.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import type { Json } from "../../domain/values.ts";
import { getReviewChain } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";

/** What an entry adds to its event: the hashes, the signature and a review ID of the usual length. */
const entryOverheadBytes = 400;

/** The approximate size of the review's exported record after `change`. */
export async function measureRecordBytes(
  db: Queries,
  before: ReviewSnapshot | undefined,
  change: ReviewChange,
): Promise<number> {
  const { state, events, contents } = change;
  const previousContexts = before?.state.round.contexts ?? [];
  const addedFacts = state.round.contexts
    .filter((context) => !previousContexts.some((other) => isDeepStrictEqual(other, context)))
    .map(({ facts, fields }) => selectFacts(change.readContent(facts) as Json, fields));
  const addedTexts = [JSON.stringify([events, addedFacts]), ...contents.map(({ text }) => text)];
  const previousBytes = before
    ? (before.schedule.recordBytes ?? (await sumStoredBytes(db, state.id)))
    : 0;
  return addedTexts.reduce(
    (total, text) => total + Buffer.byteLength(text),
    previousBytes + events.length * entryOverheadBytes,
  );
}

/** For a review of release 0.1.0, which kept no count and stored every content in full. */
async function sumStoredBytes(db: Queries, id: string): Promise<number> {
  const chain = getReviewChain(id);
  const { rows } = await sql<{ bytes: number }>`select
    (select sum(octet_length(event) + ${sql.lit(entryOverheadBytes)}) from events where chain = ${chain}) +
    (select coalesce(sum(octet_length(body)), 0) from contents where chain = ${chain}) as bytes`.execute(
    db,
  );
  return rows[0]?.bytes ?? 0;
}
