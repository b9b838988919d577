import { randomInt } from "node:crypto";
import { sql } from "kysely";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";
import type { Write } from "../database/writes.ts";
import type { Ledger } from "../ledger.ts";
import { buildContextMarker } from "./documents.ts";
import { selectReviewNumber } from "./tag-queries.ts";
import { getTextIndex } from "./text-index.ts";

// A command only adds its review to `search_backlog`. `updateSearchIndex` builds the document later.

const pageSize = 5000;

const ticketLimit = 2 ** 47;

const insertTicket = defineQuery((db, id: string, ticket: number) =>
  db.insertInto("search_backlog").values({ review: selectReviewNumber(db, id), ticket }),
);

export function buildBacklogWriteById(transaction: Queries, id: string): Write {
  return insertTicket(transaction, id, randomInt(ticketLimit));
}

export function buildBacklogWrite(transaction: Queries, reviews: number[]): Write {
  const rows = reviews.map((review) => ({ review, ticket: randomInt(ticketLimit) }));
  return transaction.insertInto("search_backlog").values(rows);
}

/** Deletes the review's document, and has it built again from what remains. */
export async function eraseReviewDocument(ledger: Ledger, review: number): Promise<void> {
  await invalidateTickets(ledger.db, review);
  await getTextIndex(ledger).deleteDocuments(ledger.db, [review]);
  await ledger.db.executeQuery(buildBacklogWrite(ledger.db, [review]));
}

/** Deletes the document of every review that has shown the context `key`, and has them built again. */
export async function eraseContextDocuments(ledger: Ledger, key: string): Promise<void> {
  const { db } = ledger;
  const index = getTextIndex(ledger);
  // Otherwise a review could enter the backlog, and be indexed, before the erasure commits.
  if (ledger.engine === "postgres")
    await sql`lock table search_backlog in exclusive mode`.execute(db);
  await invalidateTickets(db);
  const query = { terms: [buildContextMarker(key)] };
  for (;;) {
    const reviews = await index.findReviews(db, query, Number.MAX_SAFE_INTEGER, pageSize);
    if (reviews.length === 0) return;
    await index.deleteDocuments(db, reviews);
    await db.executeQuery(buildBacklogWrite(db, reviews));
  }
}

/** An indexer that read the content before its erasure then finds its tickets gone, and writes nothing. */
async function invalidateTickets(transaction: Queries, review?: number): Promise<void> {
  await transaction
    .updateTable("search_backlog")
    .set({ ticket: sql`ticket + 1` })
    .$if(review !== undefined, (query) => query.where("review", "=", review as number))
    .execute();
}
