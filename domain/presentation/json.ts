import type { Json } from "../values.ts";

/** Numbers are array indexes; strings are object keys. */
export type Path = (string | number)[];
export type JsonObject = { [key: string]: Json };

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether `value` is an object or array with at least one member. */
export function isGroup(value: Json): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isObject(value) && Object.keys(value).length > 0;
}

export function getOwnProperty(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

export function collectKeys(...objects: JsonObject[]): string[] {
  return [...new Set(objects.flatMap(Object.keys))];
}

/** Equal for equal values, in any key order. Unlike RFC 8785, it accepts an editor's lone surrogates. */
export function serializeSorted(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(serializeSorted)}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "";
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${serializeSorted(value[key])}`)}}`;
}

/** Quotes a key that could be mistaken for another key, a nested key or an array index. */
export function formatKey(key: string | number): string {
  if (typeof key === "number") return `#${key + 1}`;
  return /^(#\d+)?$|^[\s"]|\s$|›/.test(key) ? `"${key}"` : key;
}

export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength).replace(/\p{Cs}$/u, "")}…` : text;
}

/** Cuts out the middle of a long key or row name: paths and addresses differ at their ends. */
export function truncateLabel(label: string): string {
  if (label.length <= 100) return label;
  return truncateText(label, 40) + label.slice(-59).replace(/^\p{Cs}/u, "");
}

export function formatPath(path: Path): string {
  return path.map((key) => truncateLabel(formatKey(key))).join(" › ");
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
