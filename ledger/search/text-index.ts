import { type RawBuilder, sql } from "kysely";
import type { Database } from "../database/connection.ts";
import type { Engine, Queries } from "../database/tables.ts";
import type { SearchDocument } from "./documents.ts";

export interface TextQuery {
  /** A document must have all of them. */
  terms: string[];
  /** If set, a document's result terms count only if it has one of these scopes. */
  resultScopes?: string[];
}

/** The table `search_documents`, which has one document for each review number. */
interface TextIndex {
  writeDocuments(db: Queries, documents: Map<number, SearchDocument>): Promise<void>;
  deleteDocuments(db: Queries, reviews: number[]): Promise<void>;
  /** At most `limit` review numbers below `before`, highest first. */
  findReviews(db: Queries, query: TextQuery, before: number, limit: number): Promise<number[]>;
}

/** FTS5 reads fastest by ascending `rowid`, so a review's is this constant minus its number. */
const rowIdBase = 2 ** 50;

const fts5Index: TextIndex = {
  async writeDocuments(db, documents) {
    const rows = Array.from(documents, ([review, { terms, resultTerms, resultScopes }]) => [
      rowIdBase - review,
      [...terms, ...resultTerms.map(markResultTerm), ...resultScopes].join(" "),
    ]);
    await sql`insert or replace into search_documents (rowid, terms)
      select value ->> 0, value ->> 1 from json_each(${JSON.stringify(rows)})`.execute(db);
  },

  async deleteDocuments(db, reviews) {
    await sql`delete from search_documents where rowid in
      (select ${sql.lit(rowIdBase)} - value from json_each(${JSON.stringify(reviews)}))`.execute(
      db,
    );
  },

  async findReviews(db, { terms, resultScopes }, before, limit) {
    // No term contains a quotation mark.
    const joinTerms = (items: string[], operator: string): string =>
      `(${items.map((term) => `"${term}"`).join(` ${operator} `)})`;
    const exemption = resultScopes?.length ? ` NOT ${joinTerms(resultScopes, "OR")}` : "";
    const exclusion = resultScopes
      ? ` NOT (${joinTerms(terms.map(markResultTerm), "OR")}${exemption})`
      : "";
    const { rows } = await sql<{ rowid: number }>`select rowid from search_documents
      where search_documents match ${joinTerms(terms, "AND") + exclusion}
      and rowid > ${BigInt(rowIdBase - before)} order by rowid limit ${limit}`.execute(db);
    return rows.map(({ rowid }) => rowIdBase - rowid);
  },
};

function markResultTerm(term: string): string {
  return `!${term}`;
}

/**
 * GIN returns every match, in no order. So each document also has a term for the block of review
 * numbers that it is in, at each of these sizes, and a query reads the newest blocks first.
 */
const [smallBlockSize, largeBlockSize] = [512, 4096];
/** Fewer matches than this are read in one scan, which costs less than one for each block. */
const maxSortedMatches = 500;

const ginIndex: TextIndex = {
  async writeDocuments(db, documents) {
    const rows = Array.from(documents, ([review, { terms, resultTerms, resultScopes }]) => ({
      review,
      terms: [
        ...terms,
        ...[smallBlockSize, largeBlockSize].map(
          (size) => getBlockPrefix(size) + Math.floor(review / size),
        ),
      ],
      result_terms: resultTerms,
      result_scopes: resultScopes,
    }));
    await sql`insert into search_documents
      select * from json_populate_recordset(null::search_documents, ${JSON.stringify(rows)})
      on conflict (review) do update set terms = excluded.terms,
        result_terms = excluded.result_terms, result_scopes = excluded.result_scopes`.execute(db);
  },

  async deleteDocuments(db, reviews) {
    await sql`delete from search_documents where review = any(${reviews})`.execute(db);
  },

  async findReviews(db, query, before, limit) {
    const newest = await scanBlocks(db, query, { before, limit, size: smallBlockSize, count: 2 });
    if (newest.length === limit) return newest;
    const condition = buildGinCondition(query, before, sql`'{}'::text[]`);
    const { rows } = await sql<{ review: number }>`
      select review from search_documents where ${condition} limit ${maxSortedMatches}`.execute(db);
    if (rows.length === maxSortedMatches)
      return scanBlocks(db, query, { before, limit, size: largeBlockSize, count: null });
    return rows
      .map(({ review }) => review)
      .sort((a, b) => b - a)
      .slice(0, limit);
  },
};

/** `review + 0` keeps the planner off the primary key. */
function buildGinCondition(
  { terms, resultScopes }: TextQuery,
  before: number,
  blockTerms: RawBuilder<unknown>,
): RawBuilder<unknown> {
  const access = resultScopes
    ? sql`and (not result_terms && ${terms}::text[] or result_scopes && ${resultScopes}::text[])`
    : sql``;
  return sql`terms @> (${terms}::text[] || ${blockTerms}) and review + 0 < ${before} ${access}`;
}

/** Reads `count` blocks of `size`, or all, from the highest down, and stops at `limit` matches. */
async function scanBlocks(
  db: Queries,
  query: TextQuery,
  {
    before,
    limit,
    size,
    count,
  }: { before: number; limit: number; size: number; count: number | null },
): Promise<number[]> {
  const lastBlock = sql`least(${before}::bigint - 1, (select coalesce(max(review), 0) from search_documents)) / ${size}`;
  const condition = buildGinCondition(
    query,
    before,
    sql`array[${getBlockPrefix(size)}::text || block]`,
  );
  const { rows } = await sql<{ review: number }>`select review
    from (select generate_series(${lastBlock}, 0, -1) as block limit ${count}) as blocks,
    lateral (select review + 0 as review from search_documents where ${condition}
      order by 1 desc limit ${limit}) as page
    limit ${limit}`.execute(db);
  return rows.map(({ review }) => review);
}

function getBlockPrefix(size: number): string {
  return `#${size}_`;
}

const textIndexes: Record<Engine, TextIndex> = { sqlite: fts5Index, postgres: ginIndex };

export function getTextIndex({ engine }: Pick<Database, "engine">): TextIndex {
  return textIndexes[engine];
}
