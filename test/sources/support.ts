import { onTestFinished } from "vitest";
import { SourceReader } from "../../connectors/source-reader.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { SourceDefinition } from "../../domain/config/sources.ts";

export function readSource(definition: object, key: string, environment = {}) {
  const reader = new SourceReader(environment);
  onTestFinished(() => reader.close());
  return reader.read(validateInput(SourceDefinition, definition), key);
}
