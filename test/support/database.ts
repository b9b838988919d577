import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "./postgres.ts";

export interface TestDatabases {
  /** Creates an empty database and returns its URL. */
  create(): Promise<string>;
  stop(): Promise<void>;
}

/** SQLite under `npm test`; a dedicated PostgreSQL server in the `full` project. */
export async function startDatabases(
  engine = process.env.TEST_DATABASE ?? "sqlite",
): Promise<TestDatabases> {
  if (engine === "postgres") {
    const postgres = await startPostgres();
    return { create: () => postgres.createDatabase(), stop: () => postgres.stop() };
  }
  const directory = await mkdtemp(join(tmpdir(), "countersign-ledger-"));
  let databaseCount = 0;
  return {
    create: async () => `sqlite:${join(directory, `${++databaseCount}.db`)}`,
    stop: () => rm(directory, { recursive: true, force: true }),
  };
}
