import { type Compilable, type CompiledQuery, sql } from "kysely";
import type { Queries } from "./tables.ts";

/** Stands for the value at `index` while a template is compiled. */
class Placeholder {
  readonly index: number;

  constructor(index: number) {
    this.index = index;
  }
}

/** A query with more values is rare, and its text is large. */
const maxCachedValueCount = 100;
const dialectKeys = new WeakMap<Queries, string>();

/** The SQL of one parameter, which differs between the two databases. */
function getDialectKey(db: Queries): string {
  return dialectKeys.getOrInsertComputed(db, () => sql`${0}`.compile(db).sql);
}

/**
 * Caches the SQL of a frequent query, which costs more to build than to run. `build` runs once for
 * each shape of its arguments: their keys, array lengths and booleans. It gets a placeholder for
 * every other value, so it may only pass those to the query builder.
 */
export function defineQuery<Arguments extends unknown[], Row>(
  build: (db: Queries, ...args: Arguments) => { compile(db: Queries): CompiledQuery<Row> },
): (db: Queries, ...args: Arguments) => Compilable<Row> {
  const templates = new Map<string, CompiledQuery<Row>>();
  return (db, ...args) => {
    const values: unknown[] = [];
    const shape = collectValues(args, values);
    if (values.length > maxCachedValueCount)
      return { compile: () => build(db, ...args).compile(db) };
    const template = templates.getOrInsertComputed(getDialectKey(db) + shape, () =>
      build(db, ...(insertPlaceholders(args, { index: 0 }) as Arguments)).compile(db),
    );
    const parameters = template.parameters.map((parameter) =>
      parameter instanceof Placeholder ? values[parameter.index] : parameter,
    );
    const { query, queryId, sql } = template;
    return { compile: () => ({ query, queryId, sql, parameters }) };
  };
}

/** Appends the values in `value` to `values`, depth first, and returns its shape. */
function collectValues(value: unknown, values: unknown[]): string {
  if (typeof value === "boolean" || value === undefined) return `${value},`;
  if (typeof value !== "object" || value === null) {
    values.push(value);
    return "?";
  }
  let shape = "";
  if (Array.isArray(value)) for (const item of value) shape += collectValues(item, values);
  else for (const key in value) shape += key + collectValues(value[key as never], values);
  return `(${shape})`;
}

function insertPlaceholders(value: unknown, counter: { index: number }): unknown {
  if (typeof value === "boolean" || value === undefined) return value;
  if (typeof value !== "object" || value === null) return new Placeholder(counter.index++);
  if (Array.isArray(value)) return value.map((item) => insertPlaceholders(item, counter));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, insertPlaceholders(item, counter)]),
  );
}
