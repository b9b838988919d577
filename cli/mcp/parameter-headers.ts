import { stringifyExactly } from "./exact-numbers.ts";

/** Printable ASCII with no space at either end, which does not look like an encoded value. */
const plainValuePattern = /^(?!=\?base64\?.*\?=$)[!-~](?:[\t -~]*[!-~])?$/;
const headerNamePattern = /^[\w!#$%&'*+.^`|~-]+$/;

/**
 * The `Mcp-Param-*` headers that revision 2026-07-28 requires over HTTP for the arguments that
 * `schema` marks with `x-mcp-header`. The SDK adds them only in its `Client`.
 */
export function buildParameterHeaders(schema: unknown, value: unknown): Record<string, string> {
  if (!(schema instanceof Object) || value === undefined || value === null) return {};
  if (value instanceof Object) {
    const properties = Object.entries(Reflect.get(schema, "properties") ?? {});
    return Object.assign(
      {},
      ...properties.map(([key, property]) =>
        buildParameterHeaders(property, Reflect.get(value, key)),
      ),
    );
  }
  const name: unknown = Reflect.get(schema, "x-mcp-header");
  if (typeof name !== "string" || !headerNamePattern.test(name)) return {};
  const json = stringifyExactly(value);
  const text = json.startsWith('"') ? String(value) : json;
  return {
    [`Mcp-Param-${name}`]: plainValuePattern.test(text)
      ? text
      : `=?base64?${Buffer.from(text).toString("base64")}?=`,
  };
}
