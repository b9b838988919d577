import { sql } from "kysely";
import { Problem } from "../../domain/problem.ts";
import { getReviewChain } from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { eraseReviewDocument } from "../search/index-backlog.ts";

/** `ledger.db` is the transaction. */
export async function eraseReviewContent(
  ledger: Ledger,
  { id, number }: { id: string; number: number },
): Promise<void> {
  const transaction = ledger.db;
  await eraseReviewDocument(ledger, number);
  await transaction.deleteFrom("contents").where("chain", "=", getReviewChain(id)).execute();
  // A fingerprint is an unsalted hash of what was sent, so it could confirm a guess.
  await transaction
    .deleteFrom("requests")
    .where("review", "=", id)
    .where("key", "not like", "erase/%")
    .execute();
}

/**
 * SQLite zeroes a deleted row, but not the copies left at the row's location before a page was
 * split. Only rewriting the file removes those, and then the write-ahead log must be emptied too.
 */
export async function purgeErasedPages({ db, engine }: Ledger): Promise<void> {
  if (engine !== "sqlite") return;
  // FTS5 keeps the terms of a deleted document until it merges their segment.
  await sql`insert into search_documents (search_documents) values ('optimize')`.execute(db);
  // The rewrite goes through a temporary copy of the whole ledger, which must not be held in memory.
  await sql`pragma temp_store = file`.execute(db);
  await sql`vacuum`.execute(db).finally(() => sql`pragma temp_store = memory`.execute(db));
  const { rows } = await sql<{ busy: number }>`pragma wal_checkpoint(truncate)`.execute(db);
  if (rows[0]?.busy) {
    throw new Problem(
      "unavailable",
      "The content is erased, but another program is reading the ledger's file, which keeps a copy in its log. Repeat the request.",
    );
  }
}
