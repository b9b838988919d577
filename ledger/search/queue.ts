import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { type RawBuilder, sql } from "kysely";
import type { Queue } from "../../domain/api/queries.ts";
import type { Review } from "../../domain/api/review.ts";
import { mayReadReview } from "../../domain/policy/access.ts";
import type { Principal } from "../../domain/principal.ts";
import type { Ledger } from "../ledger.ts";
import { loadReviewInputs, preloadStateInputs } from "../reviews/input-loader.ts";
import { buildTagProbe, readReviewRows, type TagGroup } from "./candidates.ts";
import { isWaitingForViewer, listAwaitingTags } from "./filters.ts";
import { getQueueDeadline, listInvolvementTags } from "./queue-tags.ts";
import { loadListedView } from "./review-list.ts";
import { buildNumberCondition, buildTagCondition } from "./tag-queries.ts";

const batchSize = 200;

interface QueueEntry {
  number: number;
  deadline: number;
  review: Review;
}

/**
 * The reviews that wait for `viewer`, earliest deadline first and then oldest first. The rules run on
 * all of a queue of up to `batchSize`. Of a longer one, they run on the first `limit` and on those that
 * involve the viewer, and the tags count the rest.
 */
export async function readQueue(ledger: Ledger, viewer: Principal, limit: number): Promise<Queue> {
  const base = await loadReviewInputs(ledger, []);
  const sections = { reviews: [] as QueueEntry[], awaitingReply: [] as QueueEntry[] };
  const evaluatedNumbers = new Set<number>();
  const evaluateReviews = async (candidates: number[]): Promise<void> => {
    const numbers = candidates.filter((number) => !evaluatedNumbers.has(number));
    for (const number of numbers) evaluatedNumbers.add(number);
    while (numbers.length > 0) {
      const condition = sql<boolean>`number ${buildNumberCondition(ledger.engine, numbers.splice(0, batchSize))}`;
      const rows = (await readReviewRows(ledger, condition, batchSize)).filter(({ state }) =>
        mayReadReview(state, viewer),
      );
      await preloadStateInputs(ledger, rows, base);
      for (const row of rows) {
        const review = await loadListedView(ledger, viewer, row, { brief: true }, base);
        const section = findSection(review);
        if (section)
          sections[section].push({
            number: row.number,
            deadline: getQueueDeadline(row.state),
            review,
          });
      }
      await yieldToEventLoop();
    }
  };

  const awaitingTags = [...listAwaitingTags(viewer), `questions:${viewer.id}`];
  const taggedCount = await countTagged(ledger, awaitingTags);
  if (taggedCount <= batchSize) {
    await evaluateReviews(await listNumbers(ledger, selectTagged(ledger, awaitingTags)));
  } else {
    for await (const numbers of iterateByDeadline(ledger, awaitingTags, limit)) {
      await evaluateReviews(numbers);
      if (sections.reviews.length >= limit) break;
    }
    const involved = sql`${selectTagged(ledger, listInvolvementTags(viewer))}
      and ${buildTagProbe(ledger.engine, awaitingTags, "tags.review")} = 1`;
    await evaluateReviews(await listNumbers(ledger, involved));
  }
  const isFull = sections.reviews.length >= limit;
  const unevaluatedCount = isFull ? Math.max(0, taggedCount - evaluatedNumbers.size) : 0;
  return {
    reviews: listFirstReviews(sections.reviews, limit),
    count: sections.reviews.length + unevaluatedCount,
    awaitingReply: listFirstReviews(sections.awaitingReply, limit),
  };
}

function findSection(review: Review): "reviews" | "awaitingReply" | undefined {
  if (review.you.turn === "await-reply") return "awaitingReply";
  return review.you.turn || isWaitingForViewer(review) ? "reviews" : undefined;
}

function listFirstReviews(entries: QueueEntry[], limit: number): Review[] {
  return entries
    .toSorted((first, second) => first.deadline - second.deadline || first.number - second.number)
    .slice(0, limit)
    .map(({ review }) => review);
}

function selectTagged({ engine }: Ledger, tags: TagGroup): RawBuilder<unknown> {
  return sql`select distinct review from tags where tag ${buildTagCondition(engine, tags)}`;
}

async function listNumbers({ db }: Ledger, query: RawBuilder<unknown>): Promise<number[]> {
  const { rows } = await sql<{ review: number }>`${query}`.execute(db);
  return rows.map(({ review }) => review);
}

/** Counts the index range of each tag. Only if several have reviews must it remove duplicates. */
async function countTagged(ledger: Ledger, tags: TagGroup): Promise<number> {
  const { db, engine } = ledger;
  const { rows } = await sql<{ count: number }>`select count(*) as count from tags
    where tag ${buildTagCondition(engine, tags)} group by tag`.execute(db);
  if (rows.length < 2) return rows[0]?.count ?? 0;
  const distinctCount = sql<{ count: number }>`select count(*) as count
    from (${selectTagged(ledger, tags)}) as tagged`;
  return (await distinctCount.execute(db)).rows[0]?.count ?? 0;
}

/** Scans the `due:` tags, which only reviews that wait for somebody have. `;` follows `:`. */
async function* iterateByDeadline(
  { db, engine }: Ledger,
  tags: TagGroup,
  firstPageSize: number,
): AsyncGenerator<number[]> {
  let after: { tag: string; review: number } | undefined = { tag: "due:", review: 0 };
  for (let pageSize = firstPageSize; after; pageSize = Math.min(2 * pageSize, batchSize)) {
    const { rows }: { rows: { tag: string; review: number }[] } = await sql<never>`
      select tag, review from tags where (tag, review) > (${after.tag}, ${after.review}) and tag < 'due;'
      and ${buildTagProbe(engine, tags, "tags.review")} = 1
      order by tag, review limit ${pageSize}`.execute(db);
    yield rows.map(({ review }) => review);
    after = rows[pageSize - 1];
  }
}
