import { CompiledQuery, type DatabaseConnection, type QueryResult } from "kysely";
import type { Client, PoolClient } from "pg";
import { type DeferrableQuery, deferredResult } from "./deferred-queries.ts";
import type { DriverOptions } from "./driver-options.ts";
import { executeBatch, type PreparedStatement } from "./postgres-batch.ts";
import { WriteConflictError } from "./transactions.ts";

/** The scope is the transaction if `isLocal`, and otherwise the session. */
function buildSettingsQuery(isLocal: boolean): CompiledQuery {
  const settings = {
    // `off` can lose an acknowledged commit. Every other value waits for the disk, and is kept.
    synchronous_commit: "replace(current_setting('synchronous_commit'), 'off', 'on')",
    // Releases the locks of a frozen process.
    idle_in_transaction_session_timeout: "'30s'",
    default_transaction_isolation: "'read committed'",
    // Every query has an index, which a plan cached for a small table would ignore.
    enable_seqscan: "'off'",
    jit: "'off'",
  };
  const calls = Object.entries(settings).map(
    ([name, value]) => `set_config('${name}', ${value}, ${isLocal})`,
  );
  return CompiledQuery.raw(`select ${calls.join(", ")}`);
}

const sessionSettingsQuery = buildSettingsQuery(false);
const transactionSettingsQuery = buildSettingsQuery(true);
const processIdQuery = CompiledQuery.raw("select pg_backend_pid() as pid");
/** The locking relies on `read committed`. */
const beginQuery = CompiledQuery.raw("begin isolation level read committed");
/** After this, `retryOnLockTimeout` returns the connection to the pool. */
const lockTimeoutQuery = CompiledQuery.raw("set local lock_timeout = '250ms'");
const commitQuery = CompiledQuery.raw("commit");
const rollbackQuery = CompiledQuery.raw("rollback");
const maxPreparedStatements = 300;

/** A pooled connection that sends `begin` and deferred queries together with the next query. */
export class PostgresConnection implements DatabaseConnection {
  readonly streamQuery: DatabaseConnection["streamQuery"] = () => {
    throw new Error("The ledger's PostgreSQL driver does not support streamQuery.");
  };
  readonly client: Client & PoolClient;
  readonly #options: DriverOptions;
  readonly #statements = new Map<string, PreparedStatement>();
  /** False behind a pooler such as PgBouncer, which shares each session among its clients. */
  #ownsSession = false;
  /** Defined during a transaction. After `failure`, it can only be rolled back. */
  #transaction: { unsentQueries: DeferrableQuery[]; failure?: unknown } | undefined;

  constructor(client: PoolClient, options: DriverOptions) {
    this.client = client as Client & PoolClient;
    this.#options = options;
  }

  async initializeSession(): Promise<void> {
    const { rows } = await this.executeQuery<{ pid: number }>(processIdQuery);
    // A pooler announces a process ID of its own.
    this.#ownsSession = rows[0]?.pid === Reflect.get(this.client, "processID");
    if (this.#ownsSession) await this.executeQuery(sessionSettingsQuery);
  }

  beginTransaction(): void {
    const unsentQueries = [beginQuery];
    if (Number.isFinite(this.#options.timeoutMs)) unsentQueries.push(lockTimeoutQuery);
    if (!this.#ownsSession) unsentQueries.push(transactionSettingsQuery);
    this.#transaction = { unsentQueries };
  }

  async commitTransaction(): Promise<void> {
    // `onRows` may throw, so it runs before the commit is sent.
    if (this.#transaction?.unsentQueries.some(({ onRows }) => onRows)) await this.#sendQueries([]);
    await this.#sendQueries([commitQuery]);
    this.#transaction = undefined;
  }

  /** A failed rollback discards the connection. Its error would replace the transaction's own. */
  async rollbackTransaction(): Promise<void> {
    const hasBegun = this.#transaction?.unsentQueries[0] !== beginQuery;
    this.#transaction = undefined;
    if (hasBegun) await this.#sendQueries([rollbackQuery]).catch(() => void this.client.end());
  }

  async executeQuery<Row>(query: DeferrableQuery): Promise<QueryResult<Row>> {
    if (!query.isDeferred || !this.#transaction)
      return (await this.#sendQueries([query])) as QueryResult<Row>;
    this.#transaction.unsentQueries.push(query);
    return deferredResult;
  }

  /** Sends the unsent queries and then `queries`, and returns the last result. */
  async #sendQueries(queries: CompiledQuery[]): Promise<QueryResult<unknown> | undefined> {
    const transaction = this.#transaction;
    if (transaction?.failure) throw transaction.failure;
    const deferredQueries = transaction?.unsentQueries.splice(0) ?? [];
    if (this.#statements.size >= maxPreparedStatements) this.#statements.clear();
    const items = [...deferredQueries, ...queries].map(({ sql, parameters }) => ({
      sql,
      parameters,
      statement: this.#getStatement(sql),
    }));
    const isPrepared = items.some(({ statement }) => statement.columns);
    try {
      const results = await executeBatch(this.client, items);
      for (const [index, { onRows }] of deferredQueries.entries())
        onRows?.((results[index] as QueryResult<never>).rows);
      return results.at(-1);
    } catch (error) {
      if (transaction) transaction.failure = error;
      this.#options.onError(error);
      const { code, message } = error as Error & { code?: string };
      // After a failover, a connection is silent or leads to a read-only standby. The pool replaces it.
      if (code === "25006" || message === "Query read timeout") void this.client.end();
      if (code !== "0A000" || !isPrepared) {
        // Otherwise the stack would end at the socket.
        Error.captureStackTrace(error as Error);
        throw error;
      }
      // A migration has changed the columns of a prepared statement.
      this.#statements.clear();
      if (transaction) throw new WriteConflictError(message, { cause: error });
      return this.#sendQueries(queries);
    }
  }

  /** A named statement is parsed and planned once for each session. */
  #getStatement(sql: string): PreparedStatement {
    if (!this.#ownsSession) return { name: "" };
    return this.#statements.getOrInsertComputed(sql, () => ({
      name: `countersign${this.#statements.size}`,
    }));
  }
}
