import { sql } from "kysely";
import type { Engine, Queries } from "../tables.ts";

const textIndexStatements: Record<Engine, string[]> = {
  sqlite: [
    `create virtual table search_documents using fts5 (terms, content = '', contentless_delete = 1,
      detail = none, tokenize = "ascii tokenchars '_!#'")`,
    // Smaller pages give shorter posting lists a skip index.
    "insert into search_documents (search_documents, rank) values ('pgsz', 1000)",
  ],
  // An array and not a `tsvector`, which holds at most 1 MB.
  postgres: [
    `create table search_documents (review bigint primary key, terms text[] collate "C" not null,
      result_terms text[] collate "C" not null, result_scopes text[] collate "C" not null)`,
    // Every search reads the whole pending list. The limit is in kB.
    `create index search_documents_by_term on search_documents using gin (terms)
      with (gin_pending_list_limit = 256)`,
  ],
};

/** Puts every stored review in the backlog, so the upgrade does not wait for the index to be built. */
export async function createSearchIndex(db: Queries, engine: Engine): Promise<void> {
  const statements = [
    ...textIndexStatements[engine],
    `create table search_backlog (review bigint not null, ticket bigint not null,
      primary key (review, ticket)) ${engine === "sqlite" ? "without rowid" : ""}`,
    "insert into search_backlog select number, number from reviews",
    `create table selected_facts (
      digest text ${engine === "postgres" ? 'collate "C"' : ""} not null references contents on delete cascade,
      fields text not null, body text not null, primary key (digest, fields))`,
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
}
