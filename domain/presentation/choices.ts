import type { Choice } from "../api/review.ts";
import type { Configuration } from "../config/configuration.ts";
import { listFieldSchemas, type Schema } from "../config/schema-fields.ts";
import { parsePointer } from "../pointers.ts";
import type { PacketOutline } from "../review/packet.ts";
import { isObject } from "./json.ts";

/** The editable fields of `round` whose schema lists their values, or undefined if there are none. */
export function listChoices(
  { policy, operation }: Pick<PacketOutline, "policy" | "operation">,
  { operations }: Configuration,
): Choice[] | undefined {
  const root = Object.hasOwn(operations, operation) ? operations[operation]?.schema : undefined;
  if (root === undefined) return undefined;
  const choices = (policy.editableFields ?? []).flatMap((field) => {
    const options = listFieldSchemas(root, parsePointer(field))
      .map(listOptions)
      .find((found) => found !== undefined);
    return options ? [{ field, options }] : [];
  });
  return choices.length > 0 ? choices : undefined;
}

export function formatOption({ value, title }: Choice["options"][number]): string {
  return title ?? (typeof value === "string" ? value : JSON.stringify(value));
}

/** From `enum`, or from a `oneOf` of `const`, which is how JSON Schema gives each value a `title`. */
function listOptions({ enum: values, oneOf }: Schema): Choice["options"] | undefined {
  if (Array.isArray(values)) return values.map((value) => ({ value }));
  if (!Array.isArray(oneOf) || !oneOf.every((item) => isObject(item) && "const" in item))
    return undefined;
  return (oneOf as Schema[]).map(({ const: value = null, title }) => ({
    value,
    title: typeof title === "string" ? title : undefined,
  }));
}
