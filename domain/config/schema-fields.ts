import { parsePointer, resolvePointer } from "../pointers.ts";
import { getOwnProperty, isObject } from "../presentation/json.ts";
import type { Json } from "../values.ts";

export type Schema = Record<string, Json>;

const indexPattern = /^(\*|\d+)$/;

/** The schemas within `root` that always apply to the value at `path`, in which `*` is any index. */
export function listFieldSchemas(root: Json, path: string[]): Schema[] {
  return path.reduce(
    (parents, key) =>
      expandSchemas(
        parents.map((parent) => getChildSchema(parent, key)),
        root,
      ),
    expandSchemas([root], root),
  );
}

/** Whether `root` proves that no payload has a value at `pointer`, in which `*` is any key or index. */
export function forbidsField(root: Json, pointer: string): boolean {
  return parsePointer(pointer).some((key, index, path) =>
    listFieldSchemas(root, path.slice(0, index)).some((parent) => !allowsKey(parent, key)),
  );
}

function allowsKey(schema: Schema, key: string): boolean {
  const { type = ["object", "array"], additionalProperties, patternProperties } = schema;
  const types = [type].flat();
  if (types.includes("array") && indexPattern.test(key)) return true;
  const isOpen = additionalProperties !== false || patternProperties !== undefined || key === "*";
  return types.includes("object") && (isOpen || getChildSchema(schema, key) !== undefined);
}

/** `schemas`, and every schema that they apply unconditionally through `allOf` or a local `$ref`. */
function expandSchemas(schemas: (Json | undefined)[], root: Json): Schema[] {
  // A Set's iterator also visits what is added during the loop, once each, so a cycle ends.
  const expanded = new Set(schemas.filter(isObject));
  for (const { allOf, $ref } of expanded) {
    const isLocalRef = typeof $ref === "string" && /^#(\/|$)/.test($ref);
    const referenced = isLocalRef && resolvePointer(root, decodeURIComponent($ref.slice(1)));
    for (const schema of [referenced, allOf].flat().filter(isObject)) expanded.add(schema);
  }
  return [...expanded];
}

function getChildSchema({ properties, items, prefixItems }: Schema, key: string): Json | undefined {
  const property = isObject(properties) ? getOwnProperty(properties, key) : undefined;
  // `items` does not apply to the elements that `prefixItems` covers.
  return property ?? (indexPattern.test(key) && !prefixItems ? items : undefined);
}
