import type { PostgresSource } from "../../domain/config/sources.ts";
import type { Secrets } from "../secrets.ts";
import type { Source } from "../source.ts";
import { Database } from "./client.ts";

export function openPostgresSource(definition: PostgresSource, secrets: Secrets): Source {
  const database = new Database(definition, secrets);
  return {
    async read(context, signal) {
      const values = definition.parameters.map((name) => context[name]);
      const { rows, fields } = await database.runTransaction("read only", signal, async (query) => {
        // With a cursor, only two rows are fetched however many the query matches.
        await query(`declare facts no scroll cursor for ${definition.query}`, values);
        return query("fetch 2 from facts");
      });
      const [row, secondRow] = rows;
      if (!row) throw new Error("the query returned no row");
      if (secondRow) throw new Error("the query returned more than one row");
      if (Object.keys(row).length < fields.length) {
        throw new Error("the query returned two columns of the same name");
      }
      return row;
    },
    close: () => database.close(),
  };
}
