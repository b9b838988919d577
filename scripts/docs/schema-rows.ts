import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { formatAlternatives, formatCode, formatNumber } from "./markdown.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export interface KeyRow {
  /** `*` is any name, `[]` any index, and `(http)` the variant with that `type`. */
  path: string;
  schema: JsonSchema;
  isRequired: boolean;
  /** The variants that have this key, if several of them do and others do not. */
  types?: string[];
}

function listProperties(schema: JsonSchema): [string, JsonSchema][] {
  return Object.entries(schema.properties ?? {}) as [string, JsonSchema][];
}

function listTypes(variant: JsonSchema): string[] {
  const type = variant.properties?.type as JsonSchema;
  return (type.enum ?? [type.const]) as string[];
}

/** Lists every key under `schema`, depth first. */
export function listKeyRows(schema: JsonSchema | undefined, path = ""): KeyRow[] {
  if (typeof schema !== "object") return [];
  return [
    ...listProperties(schema).flatMap(([key]) => listPropertyRows(schema, key, path)),
    ...listKeyRows(schema.additionalProperties as JsonSchema, `${path}.*`),
    ...listKeyRows(schema.items as JsonSchema, `${path}[]`),
    ...(schema.anyOf ?? []).flatMap((option) => listKeyRows(option, path)),
    ...listVariantRows(schema.oneOf ?? [], path),
  ];
}

function listPropertyRows(parent: JsonSchema, key: string, parentPath: string): KeyRow[] {
  const path = parentPath ? `${parentPath}.${key}` : key;
  const schema = parent.properties?.[key] as JsonSchema;
  const isRequired = parent.required?.includes(key) ?? false;
  return [{ path, schema, isRequired }, ...listKeyRows(schema, path)];
}

/** A key that several variants of a discriminated union define alike is listed once, at `path`. */
function listVariantRows(variants: JsonSchema[], path: string): KeyRow[] {
  return variants.flatMap((variant) =>
    listProperties(variant).flatMap(([key, schema]) => {
      const owners = variants.filter(({ properties }) =>
        isDeepStrictEqual(properties?.[key], schema),
      );
      if (owners.length === 1)
        return listPropertyRows(variant, key, `${path}(${listTypes(variant).join(",")})`);
      if (owners[0] !== variant) return [];
      const types = owners.length < variants.length ? owners.flatMap(listTypes) : undefined;
      return listPropertyRows(variant, key, path).map((row, index) =>
        index === 0 ? { ...row, types } : row,
      );
    }),
  );
}

function formatRange({ minimum, maximum, exclusiveMinimum }: JsonSchema): string {
  const [lower, upper] = [minimum, maximum].map((bound) =>
    bound !== undefined && Math.abs(bound) < Number.MAX_SAFE_INTEGER ? formatNumber(bound) : "",
  );
  if (exclusiveMinimum !== undefined) return ` above ${exclusiveMinimum}`;
  if (!lower) return "";
  return upper ? ` from ${lower} to ${upper}` : ` from ${lower}`;
}

function listTypeNames(schema: JsonSchema): string[] {
  if (schema.title) return [schema.title];
  if (schema.oneOf || schema.properties) return ["mapping"];
  if (schema.anyOf) return [...new Set(schema.anyOf.flatMap(listTypeNames))];
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (values) return values.map((value) => formatCode(String(value)));
  switch (schema.type) {
    case "array": {
      const items = schema.items as JsonSchema;
      const limit = schema.maxItems && !items.enum ? `up to ${schema.maxItems} ` : "";
      return [`list of ${limit}${formatPluralType(items)}`];
    }
    case "object": {
      const values = formatPluralType(schema.additionalProperties as JsonSchema);
      return [`${values}, by ${formatType(schema.propertyNames as JsonSchema)}`];
    }
    case "string":
      if (schema.format === "date-time") return ["time"];
      if (schema.format === "date") return ["date"];
      return [schema.maxLength ? `string up to ${formatNumber(schema.maxLength)}` : "string"];
    case "integer":
    case "number":
      return [schema.type + formatRange(schema)];
    default:
      return [schema.type ?? "value of any type"].flat();
  }
}

export function formatType(schema: JsonSchema): string {
  return formatAlternatives(listTypeNames(schema));
}

function formatPluralType(schema: JsonSchema): string {
  return formatAlternatives(
    listTypeNames(schema).map((name) => name.replace(/^(\w+?)s?\b/, "$1s")),
  );
}

/** In YAML's flow style. An empty collection is no different from an absent key. */
export function formatDefault({ schema, isRequired }: KeyRow): string {
  if (isRequired) return "required";
  const value = schema.default ?? [];
  if (typeof value !== "object") return formatCode(String(value));
  return Array.isArray(value) && value.length > 0 ? formatCode(`[${value.join(", ")}]`) : "";
}
