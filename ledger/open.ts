import { EventEmitter } from "node:events";
import { emptyConfiguration } from "../domain/config/configuration.ts";
import { bootstrapAdministratorId, Grants } from "../domain/principal.ts";
import { createLedgerClock } from "./clock.ts";
import { applyConfiguration } from "./configurations.ts";
import { connectDatabase } from "./database/connection.ts";
import { readHead } from "./database/heads.ts";
import { migrateSchema } from "./database/migrations.ts";
import type { ContextSources, Ledger } from "./ledger.ts";
import { putPrincipal } from "./principals/principals.ts";

export interface LedgerOptions {
  now?: () => number;
  monotonicNow?: () => number;
  /** Required to read pulled contexts. Closing the ledger closes it. */
  sources?: ContextSources;
}

/** Open one for each process: two connections to one SQLite file would block each other's thread. */
export async function openLedger(url: string, options: LedgerOptions = {}): Promise<Ledger> {
  const { db, engine, storage } = await connectDatabase(url);
  const { sources } = options;
  const close = async (): Promise<void> =>
    void (await Promise.all([db.destroy(), sources?.close()]));
  try {
    await (engine === "postgres" ? migrateWithoutTimeout(url) : migrateSchema(db, engine));
    const { id } = await db.selectFrom("ledger").select("id").executeTakeFirstOrThrow();
    const { now = Date.now, monotonicNow = options.now ?? (() => performance.now()) } = options;
    const ledger: Ledger = {
      id,
      db,
      engine,
      storage,
      ...createLedgerClock(now, monotonicNow),
      sources,
      configurations: new Map(),
      committed: new EventEmitter(),
      close,
    };
    if (!(await readHead(db, "configuration", "current"))) {
      await putPrincipal(
        ledger,
        undefined,
        bootstrapAdministratorId,
        Grants.parse({ kind: "service", administrator: true }),
      );
      await applyConfiguration(ledger, undefined, emptyConfiguration, { onlyIfFirst: true });
    }
    return ledger;
  } catch (error) {
    await close();
    throw error;
  }
}

/** One statement of a migration, or the wait for another process's migration, can take minutes. */
async function migrateWithoutTimeout(url: string): Promise<void> {
  const { db, engine } = await connectDatabase(url, Infinity);
  await migrateSchema(db, engine).finally(() => db.destroy());
}
