import { type Dialect, type Driver, PostgresDialect } from "kysely";
import type { PoolClient } from "pg";
import type { DriverOptions } from "./driver-options.ts";
import { PostgresConnection } from "./postgres-connection.ts";

export async function createPostgresDialect(
  connectionString: string,
  options: DriverOptions,
): Promise<Dialect> {
  const { default: pg } = await import("pg");
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString,
    types,
    connectionTimeoutMillis: 10_000,
    query_timeout: Number.isFinite(options.timeoutMs) ? options.timeoutMs : undefined,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  });
  // A lost connection fails the query that uses it. An unhandled `error` event would crash the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  const connections = new WeakMap<PoolClient, PostgresConnection>();
  const openConnection = async (client: PoolClient): Promise<PostgresConnection> => {
    const connection = new PostgresConnection(client, options);
    await connection.initializeSession().catch((error) => {
      client.release(true);
      throw error;
    });
    connections.set(client, connection);
    return connection;
  };
  const driver: Driver = {
    async init() {},
    async acquireConnection() {
      const client = await pool.connect();
      return connections.get(client) ?? openConnection(client);
    },
    beginTransaction: async (connection: PostgresConnection) => connection.beginTransaction(),
    commitTransaction: (connection: PostgresConnection) => connection.commitTransaction(),
    rollbackTransaction: (connection: PostgresConnection) => connection.rollbackTransaction(),
    releaseConnection: async ({ client }: PostgresConnection) => client.release(),
    destroy: () => pool.end(),
  };
  return Object.assign(new PostgresDialect({ pool }), { createDriver: () => driver });
}
