import { sql } from "kysely";
import type { Feed, FeedEntry } from "../../domain/api/queries.ts";
import { mayReadReview } from "../../domain/policy/access.ts";
import { mayAudit, type Principal } from "../../domain/principal.ts";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { decodeEntry, getReviewChain } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";

const batchSize = 5000;

/**
 * Assigns feed positions to one batch of committed events, and returns whether more may remain.
 * Row numbers cannot be cursors: on PostgreSQL, a lower number can commit later.
 */
async function assignFeedPositions({ db, engine }: Ledger): Promise<boolean> {
  const unassigned = await db
    .selectFrom("events")
    .select("number")
    .where("position", "is", null)
    .orderBy("number")
    .limit(1)
    .executeTakeFirst();
  if (!unassigned) return false;
  return runTransaction(db, async (transaction) => {
    if (engine === "postgres")
      await transaction.selectFrom("ledger").select("id").forUpdate().execute();
    const { numAffectedRows } = await sql`
      update events set position = ${await readLastPosition(transaction)} + batch.ordinal
      from (select number, row_number() over (order by number) as ordinal
            from (select number from events where position is null order by number limit ${batchSize}) as page) as batch
      where events.number = batch.number`.execute(transaction);
    return Number(numAffectedRows) === batchSize;
  });
}

async function readLastPosition(db: Queries): Promise<number> {
  const row = await db
    .selectFrom("events")
    .select("position")
    .where("position", "is not", null)
    .orderBy("position", "desc")
    .limit(1)
    .executeTakeFirst();
  return row?.position ?? 0;
}

export async function getFeedEndPosition(ledger: Ledger): Promise<number> {
  while (await assignFeedPositions(ledger));
  return readLastPosition(ledger.db);
}

/** A page of the feed before access control, so that any number of readers can share it. */
export interface FeedPage extends Omit<Feed, "events"> {
  /** `state` is absent for an administration event. */
  entries: { entry: FeedEntry; state?: ReviewState }[];
}

export async function readFeedPage(
  ledger: Ledger,
  after: number,
  limit: number,
): Promise<FeedPage> {
  const hasUnassigned = await assignFeedPositions(ledger);
  const rows = await ledger.db
    .selectFrom("events")
    .selectAll()
    .where("position", ">", after)
    .orderBy("position")
    .limit(limit)
    .execute();
  const states = await readStatesByChain(
    ledger.db,
    rows.map(({ chain }) => chain),
  );
  const entries = rows.map((row) => {
    const state = states.get(row.chain);
    const review = state && {
      id: state.id,
      operation: state.round.operation,
      labels: state.heading?.labels ?? {},
    };
    return { entry: { ...decodeEntry(row), position: row.position as number, review }, state };
  });
  return {
    entries,
    next: String(rows.at(-1)?.position ?? after),
    more: hasUnassigned || rows.length === limit,
  };
}

/** The events of a page that `viewer` may read. Administration events are for administrators and auditors. */
export function filterFeedPage({ entries, next, more }: FeedPage, viewer: Principal): Feed {
  const events = entries
    .filter(({ state }) => (state ? mayReadReview(state, viewer) : mayAudit(viewer)))
    .map(({ entry }) => entry);
  return { events, next, more };
}

export async function readFeed(
  ledger: Ledger,
  viewer: Principal,
  after: number,
  limit: number,
): Promise<Feed> {
  return filterFeedPage(await readFeedPage(ledger, after, limit), viewer);
}

async function readStatesByChain(db: Queries, chains: string[]): Promise<Map<string, ReviewState>> {
  const prefix = getReviewChain("");
  const ids = [...new Set(chains)]
    .filter((chain) => chain.startsWith(prefix))
    .map((chain) => chain.slice(prefix.length));
  if (ids.length === 0) return new Map();
  const rows = await db
    .selectFrom("reviews")
    .select(["id", "snapshot"])
    .where("id", "in", ids)
    .execute();
  return new Map(
    rows.map(({ id, snapshot }) => [getReviewChain(id), decodeReviewState(snapshot).state]),
  );
}
