import pg from "pg";
import type { PostgresDestination } from "../../domain/config/destinations.ts";
import { toCanonicalJson } from "../../domain/digest.ts";
import { resolvePointer } from "../../domain/pointers.ts";
import type { Destination, Json, Operation, SendResult } from "../destination.ts";
import type { Secrets } from "../secrets.ts";
import { Database, type Query } from "./client.ts";

/** SQLSTATE classes caused by the statement or its data, for which a retry would not help. */
const refusalCodePattern = /^(0A|2[0-3]|27|2D|2F|3[89F]|4[24]|54|P0)/;
/**
 * Serialization failure and deadlock: the transaction is rolled back, even if COMMIT reports them.
 */
const rollbackCodePattern = /^(40001|40P01)$/;

function resolveParameter(
  name: string,
  { operationId, reviewId, action }: Operation,
): Json | undefined {
  if (!name.startsWith("/")) {
    if (name === "payload") return toCanonicalJson(action.payload);
    return { target: action.target, operationId, reviewId }[name];
  }
  const value = resolvePointer(action.payload, name);
  return typeof value === "object" && value !== null ? toCanonicalJson(value) : value;
}

/**
 * The statement commits atomically with a row for its operation ID. A resend finds that row, and a
 * fence inserts the row first; the primary key makes each wait for the other's transaction.
 */
export function openPostgresDestination(
  definition: PostgresDestination,
  secrets: Secrets,
): Destination {
  const database = new Database(definition, secrets);
  const table = definition.table.replace(/\w+/g, '"$&"');
  let hasTable = false;

  async function ensureTable(signal: AbortSignal): Promise<void> {
    if (hasTable) return;
    await database.runTransaction("read write", signal, async (query, commit) => {
      // Check first: CREATE TABLE IF NOT EXISTS requires the CREATE privilege even if the table
      // exists.
      const { rows } = await query("select to_regclass($1) is not null as found", [table]);
      if (rows[0]?.found) return;
      await query("select pg_advisory_xact_lock(hashtext($1))", [table]);
      await query(`create table if not exists ${table} (
        operation_id uuid primary key,
        state text not null check (state in ('applied', 'fenced')),
        receipt text,
        recorded_at timestamptz not null default now())`);
      await commit();
    });
    hasTable = true;
  }

  async function insertOperation(
    query: Query,
    operationId: string,
    state: "applied" | "fenced",
  ): Promise<boolean> {
    const insertSql = `insert into ${table} (operation_id, state) values ($1, $2) on conflict do nothing`;
    return (await query(insertSql, [operationId, state])).rowCount === 1;
  }

  async function readReceipt(query: Query, operationId: string): Promise<Json | undefined> {
    const selectSql = `select receipt from ${table} where operation_id = $1 and state = 'applied'`;
    const [row] = (await query(selectSql, [operationId])).rows;
    return row && JSON.parse(String(row.receipt));
  }

  function buildRefusal(reason: string): SendResult {
    return { result: "refused", evidence: { reason } };
  }

  function buildErrorEvidence(error: unknown): { reason: string; code?: string } {
    const code = error instanceof pg.DatabaseError ? error.code : undefined;
    return { reason: secrets.formatError(error), ...(code && { code }) };
  }

  async function runReconciliation<T>(
    signal: AbortSignal,
    callback: (query: Query, commit: () => Promise<void>) => Promise<T>,
  ): Promise<T | { result: "unknown"; evidence: Json }> {
    try {
      await ensureTable(signal);
      // Read-write even for a lookup, which a lagging standby must not serve.
      return await database.runTransaction("read write", signal, callback);
    } catch (error) {
      return { result: "unknown", evidence: buildErrorEvidence(error) };
    }
  }

  return {
    async send(operation, signal) {
      const { operationId } = operation;
      const values = definition.parameters.map((name) => resolveParameter(name, operation));
      const missingParameter = definition.parameters[values.indexOf(undefined)];
      if (missingParameter) return buildRefusal(`the payload has no value at ${missingParameter}`);
      let isCommitting = false;
      try {
        await ensureTable(signal);
        return await database.runTransaction<SendResult>(
          "read write",
          signal,
          async (query, commit) => {
            if (!(await insertOperation(query, operationId, "applied"))) {
              const evidence = await readReceipt(query, operationId);
              return evidence === undefined
                ? buildRefusal("the operation ID is fenced")
                : { result: "applied", evidence };
            }
            const { rowCount, rows } = await query(definition.statement, values);
            if (rowCount === 0 && !definition.allowNoRows) {
              return buildRefusal("the statement affected no row, and was rolled back");
            }
            const evidence = {
              rowCount,
              ...(rows.length > 0 && { rows: secrets.redactEvidence(rows) }),
            };
            const updateSql = `update ${table} set receipt = $2 where operation_id = $1`;
            await query(updateSql, [operationId, JSON.stringify(evidence)]);
            isCommitting = true;
            await commit();
            return { result: "applied", evidence };
          },
        );
      } catch (error) {
        const evidence = buildErrorEvidence(error);
        if (refusalCodePattern.test(evidence.code ?? "")) return { result: "refused", evidence };
        // A transaction whose COMMIT was never written cannot commit.
        const isRolledBack = !isCommitting || rollbackCodePattern.test(evidence.code ?? "");
        return { result: isRolledBack ? "unsent" : "unknown", evidence };
      }
    },

    lookup: ({ operationId }, signal) =>
      runReconciliation(signal, async (query) => {
        const evidence = await readReceipt(query, operationId);
        return evidence === undefined ? { result: "absent" } : { result: "applied", evidence };
      }),

    fence: ({ operationId }, signal) =>
      runReconciliation(signal, async (query, commit) => {
        await insertOperation(query, operationId, "fenced");
        await commit();
        return { result: "fenced" };
      }),

    close: () => database.close(),
  };
}
