import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { Problem } from "../../domain/problem.ts";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction, runWithPrecondition } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { iterateSearchDocuments, type SearchDocument } from "./documents.ts";
import { buildBacklogWrite } from "./index-backlog.ts";
import { getTextIndex } from "./text-index.ts";

const maxBatchReviews = 100;
/** Bounds what is read in vain when a batch ends early, at `maxBatchTerms`. */
const reviewsPerRead = 25;
const maxBatchTerms = 20_000;
const catchUpTimeoutMs = 10_000;

/** Another process has indexed a review of the batch, or an erasure has outdated its document. */
class StaleBatchError extends Error {}

const runningBatches = new WeakMap<Queries, Promise<unknown>>();

/**
 * Indexes the newest reviews of the backlog, and returns whether it held more. A process runs one
 * batch at a time, so concurrent searches do not repeat each other's work.
 */
export function updateSearchIndex(ledger: Ledger): Promise<boolean> {
  const runBatch = (): Promise<boolean> =>
    runWithPrecondition(undefined, () => indexBatch(ledger)).catch((error) =>
      error instanceof StaleBatchError ? true : Promise.reject(error),
    );
  const batch = (runningBatches.get(ledger.db) ?? Promise.resolve()).then(runBatch, runBatch);
  runningBatches.set(ledger.db, batch);
  return batch;
}

/** Indexes whatever the workers have not, so that a search finds every change committed before it. */
export async function catchUpSearchIndex(ledger: Ledger): Promise<void> {
  const deadline = performance.now() + catchUpTimeoutMs;
  while (await updateSearchIndex(ledger)) {
    if (performance.now() > deadline)
      throw new Problem("unavailable", "The search index is still being built. Try again shortly.");
  }
}

/** Reads and tokenizes with no lock held. The write succeeds only if all its tickets are unchanged. */
async function indexBatch(ledger: Ledger): Promise<boolean> {
  const { db } = ledger;
  const newestReviews = db
    .selectFrom("search_backlog")
    .select("review")
    .distinct()
    .orderBy("review", "desc")
    .limit(maxBatchReviews + 1);
  const backlog = await db
    .selectFrom("search_backlog")
    .selectAll()
    .where("review", "in", newestReviews)
    .orderBy("review", "desc")
    .execute();
  if (backlog.length === 0) return false;

  const ticketsByReview = Map.groupBy(backlog, ({ review }) => review);
  const documents = new Map<number, SearchDocument>();
  let termCount = 0;
  for await (const [review, document] of buildDocuments(
    db,
    [...ticketsByReview.keys()].slice(0, maxBatchReviews),
  )) {
    documents.set(review, document);
    termCount += document.terms.length;
    if (termCount > maxBatchTerms) break;
    await yieldToEventLoop();
  }

  const tickets = new Set(
    backlog.filter(({ review }) => documents.has(review)).map(({ ticket }) => ticket),
  );
  await runTransaction(db, async (transaction) => {
    await removeTickets(transaction, [...documents.keys()], tickets);
    await getTextIndex(ledger).writeDocuments(transaction, documents);
  });
  return ticketsByReview.size > documents.size;
}

async function* buildDocuments(
  db: Queries,
  numbers: number[],
): AsyncGenerator<[number, SearchDocument]> {
  while (numbers.length > 0) {
    const rows = await db
      .selectFrom("reviews")
      .select(["number", "seq", "snapshot"])
      .where("number", "in", numbers.splice(0, reviewsPerRead))
      .orderBy("number", "desc")
      .execute();
    const reviews = rows.map(({ seq, snapshot }) => ({ seq, ...decodeReviewState(snapshot) }));
    let index = 0;
    for await (const document of iterateSearchDocuments(db, reviews))
      yield [rows[index++]?.number as number, document];
  }
}

async function removeTickets(
  transaction: Queries,
  reviews: number[],
  tickets: Set<number>,
): Promise<void> {
  const rows = await transaction
    .deleteFrom("search_backlog")
    .where("review", "in", reviews)
    .returningAll()
    .execute();
  const newerRows = rows.filter(({ ticket }) => !tickets.has(ticket));
  if (rows.length - newerRows.length < tickets.size) throw new StaleBatchError();
  const changedReviews = [...new Set(newerRows.map(({ review }) => review))];
  if (changedReviews.length > 0)
    await transaction.executeQuery(buildBacklogWrite(transaction, changedReviews));
}
