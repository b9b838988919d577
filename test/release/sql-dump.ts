import { execFile } from "node:child_process";
import { DatabaseSync } from "node:sqlite";
import { promisify } from "node:util";
import pg from "pg";

/** Returns SQL text that recreates the database, and that a driver can execute unmodified. */
export async function dumpDatabase(databaseUrl: string): Promise<string> {
  const file = getSqliteFile(databaseUrl);
  return file ? dumpSqlite(file) : dumpPostgres(databaseUrl);
}

/** Executes one or more statements on a connection of its own. No ledger may have the file open. */
export async function executeSql(databaseUrl: string, sql: string): Promise<void> {
  const file = getSqliteFile(databaseUrl);
  if (file) {
    using database = new DatabaseSync(file);
    database.exec(sql);
    return;
  }
  const client = new pg.Client(databaseUrl);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

function getSqliteFile(databaseUrl: string): string | undefined {
  return /^sqlite:(.+)$/.exec(databaseUrl)?.[1];
}

function dumpSqlite(file: string): string {
  using database = new DatabaseSync(file);
  const statements = ["BEGIN"];
  const schemaObjects = database
    .prepare(`select type, name, sql from sqlite_schema where sql is not null
      and name not in (select name from pragma_table_list where type = 'shadow') order by rowid`)
    .all();
  for (const { type, name, sql } of schemaObjects) {
    statements.push(String(sql));
    if (type !== "table" || name === "search_documents") continue;
    const literals = database
      .prepare("select name from pragma_table_info(?)")
      .all(name)
      .map((column) => `quote("${column.name}")`);
    const rows = database
      .prepare(`select '(' || concat_ws(',', ${literals.join()}) || ')' as tuple from "${name}"`)
      .all()
      .map(({ tuple }) => tuple);
    if (rows.length > 0) statements.push(`INSERT INTO "${name}" VALUES\n${rows.join(",\n")}`);
  }
  // A contentless FTS5 table cannot be read back, so the restored ledger indexes its reviews again.
  statements.push("INSERT OR IGNORE INTO search_backlog SELECT number, number FROM reviews");
  return `${[...statements, "COMMIT"].join(";\n")};\n`;
}

async function dumpPostgres(databaseUrl: string): Promise<string> {
  const { stdout } = await promisify(execFile)(
    "pg_dump",
    ["--no-owner", "--no-privileges", "--rows-per-insert=10000", databaseUrl],
    { maxBuffer: 64 * 1024 * 1024 },
  );
  // Drops comments, blank lines, psql meta-commands, and settings that vary with the server version.
  return stdout.replace(/^(--.*|\\.*|SET .*|)\n/gm, "");
}
