import type { TestDatabases } from "../support/database.ts";
import { startDestination } from "./destination.ts";
import type { Fixture } from "./fixture.ts";
import { startService } from "./service.ts";
import { executeSql } from "./sql-dump.ts";

type FrozenLedger = Pick<Fixture, "ledgerSql" | "credentials" | "effects"> & {
  state: { time: string };
};

/** Loads a frozen ledger into a new database, and opens it at the time of the freeze. */
export async function restoreLedger(
  databases: Pick<TestDatabases, "create">,
  { ledgerSql, credentials: { tokens, recordSeed }, effects, state: { time } }: FrozenLedger,
) {
  const databaseUrl = await databases.create();
  await executeSql(databaseUrl, ledgerSql);
  const destination = await startDestination(effects);
  const service = await startService({ databaseUrl, destination, time, tokens, recordSeed });
  return {
    service,
    destination,
    async stop() {
      await service.stop();
      await destination.stop();
    },
  };
}
