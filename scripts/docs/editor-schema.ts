import { z } from "zod";
import { UncompiledConfiguration } from "../../domain/config/configuration.ts";
import { referencePattern } from "../../domain/config/environment.ts";
import type { JsonSchema } from "./schema-rows.ts";

export function toInputSchema(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, { io: "input", target: "draft-7", unrepresentable: "any" });
}

/** The JSON Schema of the file as it is written. It accepts all that `countersign check` does. */
export function buildEditorSchema(): JsonSchema {
  const schema = JSON.parse(JSON.stringify(toInputSchema(UncompiledConfiguration)), adaptKeyword);
  return {
    $schema: schema.$schema,
    title: "countersign.yaml",
    ...schema,
    patternProperties: { "^x-": {} },
  };
}

function adaptKeyword(this: JsonSchema, key: string, value: unknown): unknown {
  // Other patterns have flags, which JSON Schema lacks, or apply after variables and paths are resolved.
  if (key === "pattern" && !this.title) return undefined;
  if (key !== "port") return value;
  const { type, minimum, maximum, ...annotations } = value as JsonSchema;
  const reference = { type: "string", pattern: referencePattern.source };
  return type === "integer"
    ? { anyOf: [{ type, minimum, maximum }, reference], ...annotations }
    : value;
}
