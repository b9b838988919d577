import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type QueryResult,
  SqliteAdapter,
  type SqliteDatabase,
  SqliteDialect,
  SqliteDriver,
  type SqliteStatement,
} from "kysely";
import type { DriverOptions } from "./driver-options.ts";
import { isSqliteBusy } from "./sqlite-errors.ts";
import { retryOnConflict } from "./transactions.ts";

const maxCachedStatements = 1000;
const maxPollIntervalMs = 25;

export async function createSqliteDialect(file: string, options: DriverOptions): Promise<Dialect> {
  const database = new DatabaseSync(file, { timeout: 10_000 });
  await retryOnConflict(async () => database.exec("pragma journal_mode = WAL"));
  database.exec("pragma synchronous = FULL");
  database.exec("pragma secure_delete = ON");
  database.exec("pragma temp_store = MEMORY");
  // A negative size is in KiB. The default is 2,000 KiB.
  database.exec("pragma cache_size = -16000");
  // Every commit rewrites the same few index pages, so a longer WAL checkpoints each less often.
  database.exec("pragma wal_autocheckpoint = 4000");
  // SQLite's own wait for a lock blocks the event loop, so `ConnectionLease` waits instead.
  database.exec("pragma busy_timeout = 0");

  const adaptedDatabase = adaptDatabase(database, options);
  return Object.assign(new SqliteDialect({ database: adaptedDatabase }), {
    createDriver: () => new LeasingDriver(adaptedDatabase, options),
    createAdapter: () => new LeasingAdapter(),
  });
}

/** Turns off Kysely's mutex, which a statement would keep while it waits for another process. */
class LeasingAdapter extends SqliteAdapter {
  override get supportsMultipleConnections(): boolean {
    return true;
  }
}

class LeasingDriver extends SqliteDriver {
  readonly #options: DriverOptions;
  #lastRelease: Promise<void> = Promise.resolve();

  constructor(database: SqliteDatabase, options: DriverOptions) {
    super({ database });
    this.#options = options;
  }

  /** Resolves, in order of arrival, with the function that releases the mutex. */
  readonly #acquireMutex = (): Promise<() => void> => {
    const { promise, resolve } = Promise.withResolvers<void>();
    const acquired = this.#lastRelease.then(() => resolve);
    this.#lastRelease = promise;
    return acquired;
  };

  override async acquireConnection(): Promise<DatabaseConnection> {
    return new ConnectionLease(await super.acquireConnection(), this.#acquireMutex, this.#options);
  }

  override async releaseConnection(lease?: DatabaseConnection): Promise<void> {
    (lease as ConnectionLease).release?.();
  }
}

/** Exclusive use of the process's one connection, for a statement or a transaction. */
class ConnectionLease implements DatabaseConnection {
  /** Defined while this lease holds the mutex. */
  release: (() => void) | undefined;
  readonly streamQuery: DatabaseConnection["streamQuery"] = () => {
    throw new Error("The ledger's SQLite driver does not support streamQuery.");
  };
  readonly #connection: DatabaseConnection;
  readonly #acquireMutex: () => Promise<() => void>;
  readonly #options: DriverOptions;

  constructor(
    connection: DatabaseConnection,
    acquireMutex: () => Promise<() => void>,
    options: DriverOptions,
  ) {
    this.#connection = connection;
    this.#acquireMutex = acquireMutex;
    this.#options = options;
  }

  executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    return this.release ? this.#connection.executeQuery(query) : this.#executeFirstQuery(query);
  }

  /** Polls while another process has the write lock. Reads use the connection between attempts. */
  async #executeFirstQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    const deadline = performance.now() + this.#options.timeoutMs;
    for (let attempt = 0; ; attempt += 1) {
      this.release = await this.#acquireMutex();
      try {
        const result = await this.#connection.executeQuery<Row>(query);
        if (!isBlockedCheckpoint(query, result) || performance.now() >= deadline) return result;
      } catch (error) {
        if (!isSqliteBusy(error) || performance.now() >= deadline) throw error;
      }
      this.release();
      await sleep(Math.min(2 ** attempt, maxPollIntervalMs));
    }
  }
}

/** A checkpoint reports a lock in its result, and not as an error. */
function isBlockedCheckpoint({ sql }: CompiledQuery, { rows }: QueryResult<unknown>): boolean {
  return sql.startsWith("pragma wal_checkpoint") && (rows[0] as { busy: number }).busy === 1;
}

function adaptDatabase(database: DatabaseSync, options: DriverOptions): SqliteDatabase {
  const statementCache = new Map<string, SqliteStatement>();
  return {
    prepare(text) {
      if (statementCache.size > maxCachedStatements) statementCache.clear();
      // `begin immediate` takes the write lock, which serializes transactions across processes.
      return statementCache.getOrInsertComputed(text, () =>
        adaptStatement(database.prepare(text === "begin" ? "begin immediate" : text), options),
      );
    },
    // Unlike `close`, this does not throw if the database is already closed.
    close: () => database[Symbol.dispose](),
    get inTransaction(): boolean {
      return database.isTransaction;
    },
  };
}

/** Kysely passes parameters as one array, and calls `all` instead of `run` if `reader` is true. */
function adaptStatement(statement: StatementSync, { onError }: DriverOptions): SqliteStatement {
  const reportErrors = <T>(execute: () => T): T => {
    try {
      return execute();
    } catch (error) {
      onError(error);
      throw error;
    }
  };
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => reportErrors(() => statement.all(...(parameters as SQLInputValue[]))),
    run: (parameters) => reportErrors(() => statement.run(...(parameters as SQLInputValue[]))),
    iterate: (parameters) => statement.iterate(...(parameters as SQLInputValue[])),
  };
}
