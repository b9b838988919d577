import pg from "pg";
import { quoteLongNumbers } from "../../domain/api/long-numbers.ts";
import { maxBodyBytes, parseJson } from "../../domain/api/validation.ts";
import { type Json, parseDurationMs } from "../../domain/values.ts";
import type { Secrets } from "../secrets.ts";

type Row = Record<string, Json>;

/** Runs exactly one statement. */
export type Query = (text: string, values?: unknown[]) => Promise<pg.QueryResult<Row>>;

const { BOOL, INT2, INT4, FLOAT4, FLOAT8, JSON: JSON_TEXT, JSONB } = pg.types.builtins;
/** Arrays of boolean, smallint, integer, text, varchar, bigint (as strings) and uuid. */
const losslessArrayOids = [1000, 1005, 1007, 1009, 1015, 1016, 2951];

/**
 * Types that JSON cannot represent exactly keep PostgreSQL's text form: bigint, numeric, dates and
 * times.
 */
function getTypeParser(oid: number): (text: string) => Json {
  if ([BOOL, INT2, INT4, ...losslessArrayOids].includes(oid)) return pg.types.getTypeParser(oid);
  if (oid === JSON_TEXT || oid === JSONB) return (text) => parseJson(quoteLongNumbers(text));
  if (oid === FLOAT4 || oid === FLOAT8) return (text) => (Number.isFinite(+text) ? +text : text);
  return String;
}

/** A pool of connections to a user's database. */
export class Database {
  readonly #pool: pg.Pool;
  readonly #settingsSql: string;

  constructor(definition: { url: string; password?: string; timeout: string }, secrets: Secrets) {
    const url = new URL(secrets.resolveText(definition.url, encodeURIComponent));
    if (definition.password)
      url.password = encodeURIComponent(secrets.resolveText(definition.password));
    const timeoutMs = parseDurationMs(definition.timeout);
    this.#pool = new pg.Pool({
      connectionString: url.href,
      connectionTimeoutMillis: timeoutMs,
      fallback_application_name: "countersign",
      types: { getTypeParser: getTypeParser } as pg.CustomTypesConfig,
    });
    // A lost connection rejects its query. Without a listener, the error event would also crash the
    // process.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    // The timeouts release the locks of a worker that has crashed or disconnected.
    this.#settingsSql = `
      set local statement_timeout = ${timeoutMs};
      set local idle_in_transaction_session_timeout = ${timeoutMs};
      set local datestyle = iso;
      set local extra_float_digits = 3;
      select set_config('synchronous_commit', 'on', true)
        where current_setting('synchronous_commit') = 'off'`;
  }

  /**
   * Runs `callback` in a transaction, which is rolled back unless `callback` calls `commit`. A
   * read-only transaction is aborted as soon as it has received more than 1 MiB.
   */
  async runTransaction<T>(
    accessMode: "read only" | "read write",
    signal: AbortSignal,
    callback: (query: Query, commit: () => Promise<void>) => Promise<T>,
  ): Promise<T> {
    const client = await this.#pool.connect();
    const closeConnection = (): void => void client.end();
    const query: Query = (text, values) => {
      signal.throwIfAborted();
      // Unlike the simple protocol, the extended protocol rejects a second statement.
      return client.query({ text, values, queryMode: "extended" } as pg.QueryConfig);
    };
    const { stream } = client.connection;
    let receivedBytes = 0;
    const countBytes = (chunk: Buffer): void => {
      receivedBytes += chunk.length;
      if (receivedBytes > maxBodyBytes) stream.destroy();
    };
    if (accessMode === "read only") stream.on("data", countBytes);
    let isCommitted = false;
    let isReusable = false;
    signal.addEventListener("abort", closeConnection);
    try {
      signal.throwIfAborted();
      await client.query(`begin ${accessMode}; ${this.#settingsSql}`);
      const result = await callback(query, async () => {
        await query("commit");
        isCommitted = true;
      });
      if (!isCommitted) await query("rollback");
      isReusable = !signal.aborted;
      return result;
    } catch (error) {
      if (receivedBytes > maxBodyBytes) throw new Error("the result is larger than 1 MiB");
      throw signal.aborted ? new Error("timed out waiting for a response") : error;
    } finally {
      signal.removeEventListener("abort", closeConnection);
      stream.off("data", countBytes);
      client.release(!isReusable);
    }
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
