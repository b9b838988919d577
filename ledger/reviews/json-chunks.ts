import { toCanonicalJson } from "../../domain/digest.ts";

/** The RFC 8785 form of one value, in pieces. Buffers are outside the JavaScript heap. */
export type JsonChunks = Buffer[];

const comma = Buffer.from(",");

export function serializeValue(value: unknown): JsonChunks {
  return [Buffer.from(toCanonicalJson(value))];
}

export function joinArray(items: JsonChunks[]): JsonChunks {
  return joinItems("[", items, "]");
}

export function joinObject(members: Record<string, JsonChunks>): JsonChunks {
  const items = Object.entries(members)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => [Buffer.from(`${JSON.stringify(name)}:`), ...value]);
  return joinItems("{", items, "}");
}

function joinItems(opening: string, items: JsonChunks[], closing: string): JsonChunks {
  const chunks = items.flatMap((item, index) => (index === 0 ? item : [comma, ...item]));
  return [Buffer.from(opening), ...chunks, Buffer.from(closing)];
}
