import { sql } from "kysely";
import { Problem } from "../../domain/problem.ts";
import { enqueueApprovedReviews } from "../queues/upgrade.ts";
import { rebuildTags } from "../search/tags.ts";
import { createSchema } from "./migrations/001-create-schema.ts";
import { upgradeHolds } from "./migrations/002-upgrade-holds.ts";
import { upgradeOpenRounds } from "./migrations/003-upgrade-open-rounds.ts";
import { indexAddresses } from "./migrations/004-index-addresses.ts";
import { addContentBase } from "./migrations/005-add-content-base.ts";
import { upgradeContexts } from "./migrations/006-upgrade-contexts.ts";
import { recordContextWriters } from "./migrations/007-record-context-writers.ts";
import { createSearchIndex } from "./migrations/008-create-search-index.ts";
import { createQueues } from "./migrations/009-create-queues.ts";
import { addPauseHead } from "./migrations/010-add-pause-head.ts";
import { createSlackMessages } from "./migrations/011-create-slack-messages.ts";
import { createCallTables } from "./migrations/012-create-call-tables.ts";
import { createFanOutSignals } from "./migrations/013-create-fan-out-signals.ts";
import { logDecisions } from "./migrations/014-log-decisions.ts";
import { indexIncompleteOutcomes } from "./migrations/015-index-incomplete-outcomes.ts";
import { createCallSecret } from "./migrations/016-create-call-secret.ts";
import { flagAttempts } from "./migrations/017-flag-attempts.ts";
import type { Engine, Queries } from "./tables.ts";
import { runTransaction } from "./transactions.ts";

export interface Migration {
  /** Sees the schema as the earlier migrations left it, so it must not call current ledger code. */
  run?(db: Queries, engine: Engine): Promise<void>;
  /** Rebuilds the `tags` index with the current code, once all migrations have run. */
  rebuildsTags?: boolean;
  /** Adds the approved reviews to their queues with the current code, after that. */
  enqueuesReviews?: boolean;
}

/** A ledger's schema version is the number of these that it has run. A released one is never edited. */
export const migrations: Migration[] = [
  { run: createSchema },
  { run: upgradeHolds },
  { run: upgradeOpenRounds, rebuildsTags: true },
  { run: indexAddresses },
  { run: addContentBase },
  { run: upgradeContexts },
  { run: recordContextWriters },
  { run: createSearchIndex, rebuildsTags: true },
  { run: createQueues },
  { run: addPauseHead, rebuildsTags: true },
  { run: createSlackMessages },
  { run: createCallTables },
  { run: createFanOutSignals },
  { run: logDecisions, rebuildsTags: true },
  { run: indexIncompleteOutcomes, rebuildsTags: true, enqueuesReviews: true },
  { run: createCallSecret },
  { run: flagAttempts, rebuildsTags: true },
];

const advisoryLockKey = 7_306_086_878;

/** Runs the pending migrations in one transaction, so any number of processes may start at once. */
export function migrateSchema(db: Queries, engine: Engine, known = migrations): Promise<void> {
  return runTransaction(db, async (transaction) => {
    if (engine === "postgres")
      await sql`select pg_advisory_xact_lock(${advisoryLockKey})`.execute(transaction);
    await sql`create table if not exists migrations (version integer primary key)`.execute(
      transaction,
    );
    const version = (await sql`select version from migrations`.execute(transaction)).rows.length;
    if (version > known.length) {
      throw new Problem(
        "conflict",
        `The ledger is newer than this program: its schema version is ${version}; expected at most ${known.length}. Upgrade Countersign.`,
      );
    }
    const pending = known.slice(version);
    for (const [index, migration] of pending.entries()) {
      await migration.run?.(transaction, engine);
      await sql`insert into migrations values (${version + index + 1})`.execute(transaction);
    }
    if (pending.some(({ rebuildsTags }) => rebuildsTags)) await rebuildTags(transaction);
    if (pending.some(({ enqueuesReviews }) => enqueuesReviews))
      await enqueueApprovedReviews(transaction);
  });
}
