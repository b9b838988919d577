import { Kysely } from "kysely";
import { Problem } from "../../domain/problem.ts";
import type { DriverOptions } from "./driver-options.ts";
import { isStorageFailure } from "./errors.ts";
import { createPostgresDialect } from "./postgres-dialect.ts";
import { createSqliteDialect } from "./sqlite-dialect.ts";
import type { Engine, Queries, Tables } from "./tables.ts";
import { commitInGroups } from "./transactions.ts";

export interface Database {
  db: Queries;
  engine: Engine;
  /** `failure` is why the database last refused to write, until `checkWritable` succeeds. */
  storage: { failure?: unknown };
}

/** `url` is `postgres://…` or `sqlite:FILE`. `timeoutMs` limits the wait for one statement. */
export async function connectDatabase(url: string, timeoutMs = 15_000): Promise<Database> {
  const storage: Database["storage"] = {};
  const options: DriverOptions = {
    timeoutMs,
    onError(error) {
      if (isStorageFailure(error)) storage.failure = error;
    },
  };
  if (/^postgres(ql)?:\/\//.test(url)) {
    const dialect = await createPostgresDialect(url, options);
    return { engine: "postgres", db: new Kysely<Tables>({ dialect }), storage };
  }
  const file = /^sqlite:(?:\/\/)?(.+)$/.exec(url)?.[1];
  if (!file) throw new Problem("invalid", "DATABASE_URL must be postgres://… or sqlite:FILE.");
  const db = new Kysely<Tables>({ dialect: await createSqliteDialect(file, options) });
  commitInGroups(db);
  return { engine: "sqlite", db, storage };
}
