import { type Expression, type RawBuilder, sql } from "kysely";
import type { Engine, Queries } from "../database/tables.ts";

// A group of tags is one parameter: databases limit a statement's parameters and `union` terms.

/** The SQL after a column name that matches any of `tags`. */
export function buildTagCondition(engine: Engine, tags: string[]): RawBuilder<unknown> {
  if (tags.length === 1) return sql`= ${tags[0]}`;
  return engine === "postgres"
    ? sql`= any(${tags}::text[])`
    : sql`in (select value from json_each(${JSON.stringify(tags)}))`;
}

/** The SQL after a column name that matches any of the review `numbers`. */
export function buildNumberCondition(engine: Engine, numbers: number[]): RawBuilder<unknown> {
  return engine === "postgres"
    ? sql`= any(${numbers}::bigint[])`
    : sql`in (select value from json_each(${JSON.stringify(numbers)}))`;
}

/** The SQL after a column name that matches each `review` that `scan` selects, with any of `tags` as `scanned.value`. */
export function buildScanCondition(
  engine: Engine,
  tags: string[],
  scan: RawBuilder<unknown>,
): RawBuilder<unknown> {
  return engine === "postgres"
    ? sql`= any(array(select review from unnest(${tags}::text[]) as scanned (value), lateral (${scan}) as page))`
    : sql`in (select page.value from json_each(${JSON.stringify(tags)}) as scanned,
        json_each((select json_group_array(review) from (${scan}))) as page)`;
}

/** A subquery, so that a new review's index entries need not wait for its insert to return. */
export function selectReviewNumber(db: Queries, id: string): Expression<number> {
  return db.selectFrom("reviews").select("number").where("id", "=", id).$asScalar();
}
