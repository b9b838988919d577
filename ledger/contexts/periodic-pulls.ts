import { sql } from "kysely";
import { findSource } from "../../domain/config/configuration.ts";
import type { SourceDefinition } from "../../domain/config/sources.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { buildWatchTag } from "../search/tags.ts";
import { discardUnshownFacts } from "./retention.ts";
import { updateContextHead } from "./revisions.ts";
import { type ReadFailure, readSource } from "./source-reads.ts";

/** A pull outlives its due time by this long unwatched, since its proposal may be about to commit. */
const unwatchedGracePeriodMs = 60_000;

const toleratedClockSkewMs = 5000;

/** Whether a live review depends on the context of a `pulls` row. */
const isWatched = sql<boolean>`exists (select 1 from tags where tag = ${buildWatchTag("context/")} || pulls.key)`;

export interface DuePull {
  key: string;
  /** Undefined if the configuration no longer has one. */
  source: SourceDefinition | undefined;
  failureCount: number;
}

/** Lists the contexts on which `pullContextIfWatched` has work to do, most overdue first. */
export async function listDuePulls(ledger: Ledger): Promise<DuePull[]> {
  const now = ledger.now();
  const rows = await ledger.db
    .selectFrom("pulls")
    .select(["key", "failures as failureCount"])
    .where("due_at", "<=", now)
    .where((where) => where.or([where("due_at", "<=", now - unwatchedGracePeriodMs), isWatched]))
    .orderBy("due_at")
    .execute();
  if (rows.length === 0) return [];
  const configuration = await readCurrentConfiguration(ledger);
  return rows.map((row) => ({ ...row, source: findSource(configuration, row.key) }));
}

/** Reads `key` if it is due. Stops pulling it instead if it has no source or no dependent review. */
export async function pullContextIfWatched(
  ledger: Ledger,
  key: string,
): Promise<ReadFailure | undefined> {
  const source = findSource(await readCurrentConfiguration(ledger), key);
  if (source && (await hasTag(ledger.db, buildWatchTag(`context/${key}`))))
    return readSource(ledger, { key, source, fields: [], onlyIfDue: true });
  await stopPulling(ledger, key, ledger.now() - (source ? unwatchedGracePeriodMs : 0));
  return undefined;
}

/** Deletes the pull of `key` if it was due by `maxDueAt`, with the facts that no review needs. */
async function stopPulling(ledger: Ledger, key: string, maxDueAt: number): Promise<void> {
  await updateContextHead(ledger, key, async (transaction, head) => {
    const { numDeletedRows } = await transaction
      .deleteFrom("pulls")
      .where("key", "=", key)
      .where("due_at", "<=", maxDueAt)
      .executeTakeFirst();
    if (numDeletedRows === 0n) return {};
    // To a review that can still be retried, a context without facts would appear deleted.
    const keepsCurrentFacts = await hasTag(transaction, `context:${key}`);
    const beforeRevision = keepsCurrentFacts ? head.revision : head.revision + 1;
    const discardedDigests = await discardUnshownFacts(transaction, key, beforeRevision);
    return head.facts && discardedDigests.includes(head.facts)
      ? { head: { ...head, facts: undefined, fields: undefined } }
      : {};
  });
}

/** Makes the pulls due that were scheduled in the future, by a clock that was ahead. */
export async function rescheduleSkewedPulls({ db, now }: Ledger): Promise<void> {
  await db
    .updateTable("pulls")
    .set({ due_at: now(), scheduled_at: now() })
    .where("scheduled_at", ">", now() + toleratedClockSkewMs)
    .execute();
}

/** Counts the contexts that a live review depends on and whose latest read failed. */
export async function countUnreadableContexts({ db }: Ledger): Promise<number> {
  const { count } = await db
    .selectFrom("pulls")
    .select(db.fn.countAll().as("count"))
    .where("failures", ">", 0)
    .where(isWatched)
    .executeTakeFirstOrThrow();
  return Number(count);
}

async function hasTag(db: Queries, tag: string): Promise<boolean> {
  const query = db.selectFrom("tags").select("review").where("tag", "=", tag).limit(1);
  return (await query.executeTakeFirst()) !== undefined;
}
