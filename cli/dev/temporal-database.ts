import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Problem } from "../../domain/problem.ts";
import { isSqliteBusy } from "../../ledger/index.ts";

export interface TemporalDatabase {
  directory: string;
  /** Call once a server has served a request from this database. */
  markComplete(): void;
  release(): void;
}

/**
 * Reserves the database of one server version. The dev server never migrates its file, so each
 * version has its own, and after a change the sweep starts the open reviews' workflows again.
 */
export function reserveDatabase(
  dataDirectory: string,
  serverVersion: string,
  log?: (line: string) => void,
): TemporalDatabase {
  mkdirSync(dataDirectory, { recursive: true, mode: 0o700 });
  const lock = lockDirectory(dataDirectory);
  const directory = resolve(dataDirectory, `temporal-${serverVersion}`);
  const markerPath = join(directory, "complete");
  if (!existsSync(markerPath)) {
    // The server creates its tables only in a new file, so it never recovers from an interrupted first start.
    rmSync(directory, { recursive: true, force: true });
    const otherVersions = readdirSync(dataDirectory).filter((name) => /^temporal-\d/.test(name));
    if (otherVersions.length > 0) {
      log?.(
        `Temporal's version has changed, so it starts empty in ${basename(directory)}. Reviews resume from the ledger; earlier workflow histories stay in ${otherVersions.join(", ")}.`,
      );
    }
    mkdirSync(directory);
  }
  return {
    directory,
    markComplete: () => writeFileSync(markerPath, "", { flush: true }),
    release: () => lock[Symbol.dispose](),
  };
}

/** Two servers on one file would contend for its shard. The SQLite lock is released when this process exits. */
function lockDirectory(directory: string): DatabaseSync {
  const lock = new DatabaseSync(join(directory, "temporal.lock"), { timeout: 0 });
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return lock;
  } catch (error) {
    lock.close();
    if (!isSqliteBusy(error)) throw error;
    throw new Problem(
      "conflict",
      `Another Countersign is running on ${directory}. Stop it, or choose another directory with --data.`,
    );
  }
}
