import type { QueryResult } from "kysely";
import type { Client, Connection, FieldDef, Submittable } from "pg";

type Row = Record<string, unknown>;

/** What a session knows about one SQL text. */
export interface PreparedStatement {
  /** Empty for the unnamed statement, which lasts until the next one is parsed. */
  name: string;
  /** Defined once the statement has run, so that it is neither parsed nor described again. */
  columns?: { name: string; parse(text: string): unknown }[];
}

export interface BatchItem {
  sql: string;
  parameters: readonly unknown[];
  statement: PreparedStatement;
}

/**
 * Runs `items` in order, in one round trip. After an error the server skips the rest, because the
 * batch has only one Sync message. pg's own pipeline mode sends one for each statement.
 */
export function executeBatch(client: Client, items: BatchItem[]): Promise<QueryResult<Row>[]> {
  return new Promise((resolve, reject) => {
    const batch = new Batch(client, items, (error) =>
      error ? reject(error) : resolve(batch.results),
    );
    client.query(batch);
  });
}

/** pg calls the `handle` methods with the server's messages, and wraps `callback` in its timeout. */
class Batch implements Submittable {
  readonly results: QueryResult<Row>[] = [];
  callback: (error?: Error) => void;
  readonly #client: Client;
  readonly #items: BatchItem[];
  #rows: Row[] = [];

  constructor(client: Client, items: BatchItem[], callback: Batch["callback"]) {
    this.#client = client;
    this.#items = items;
    this.callback = callback;
  }

  get #currentStatement(): PreparedStatement {
    return (this.#items[this.results.length] as BatchItem).statement;
  }

  submit(connection: Connection): void {
    connection.stream.cork();
    for (const { sql, parameters, statement } of this.#items) {
      const { name, columns } = statement;
      if (!columns) {
        // The name may be in use by an evicted statement, or by one that failed after its Parse.
        if (name) connection.close({ type: "S", name }, true);
        connection.parse({ name, text: sql, types: [] }, true);
      }
      connection.bind({ statement: name, values: parameters.map(encodeParameter) }, true);
      if (!columns) connection.describe({ type: "P" }, true);
      connection.execute(null, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.#currentStatement.columns = fields.map(({ name, dataTypeID }) => ({
      name,
      parse: this.#client.getTypeParser(dataTypeID),
    }));
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const row: Row = {};
    this.#currentStatement.columns?.forEach(({ name, parse }, index) => {
      const text = fields[index] as string | null;
      row[name] = text === null ? null : parse(text);
    });
    this.#rows.push(row);
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#currentStatement.columns ??= [];
    const rowCount = /^(?:INSERT \d+|UPDATE|DELETE) (\d+)$/.exec(text)?.[1];
    this.results.push({
      rows: this.#rows,
      numAffectedRows: rowCount === undefined ? undefined : BigInt(rowCount),
    });
    this.#rows = [];
  }

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    this.callback();
  }
}

/** The ledger binds only scalars, and flat arrays of them. */
function encodeParameter(value: unknown): string | null {
  if (value === null || value === undefined) return null;
  if (!Array.isArray(value)) return String(value);
  return `{${value.map((item) => `"${String(item).replace(/["\\]/g, "\\$&")}"`)}}`;
}
