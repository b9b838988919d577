import type { Compilable, CompiledQuery, QueryResult } from "kysely";
import type { Queries } from "./tables.ts";

export interface DeferrableQuery extends CompiledQuery {
  isDeferred?: boolean;
  onRows?(rows: never[]): void;
}

/** What a connection returns for a query that it has not sent yet. */
export const deferredResult: QueryResult<never> = { rows: [] };

/**
 * Saves a round trip in a PostgreSQL transaction: `query` is sent in front of the transaction's next
 * query or its commit, and that one fails if `query` fails or `onRows` throws. Elsewhere it runs at once.
 */
export async function deferQuery<Row>(
  db: Queries,
  query: Compilable<Row>,
  onRows?: (rows: Row[]) => void,
): Promise<void> {
  const { query: node, queryId, sql, parameters } = query.compile();
  const deferredQuery = { query: node, queryId, sql, parameters, isDeferred: true, onRows };
  const result = await db.executeQuery<Row>(deferredQuery);
  if (result !== deferredResult) onRows?.(result.rows);
}

/** Returns the rows of both queries. In a PostgreSQL transaction, they share one round trip. */
export async function executeQueryPair<First, Second>(
  db: Queries,
  first: Compilable<First>,
  second: Compilable<Second>,
): Promise<[First[], Second[]]> {
  let firstRows: First[] = [];
  await deferQuery(db, first, (rows) => {
    firstRows = rows;
  });
  const { rows } = await db.executeQuery(second);
  return [firstRows, rows];
}
