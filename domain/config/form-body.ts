import { Problem } from "../problem.ts";
import type { Json } from "../values.ts";

export const formContentType = "application/x-www-form-urlencoded";

/** Each field repeats the keys of its ancestors, so a form can be far larger than its payload. */
const maxFormLength = 4 * 1024 * 1024;

/**
 * Encodes `payload` as a form with sorted keys and brackets for nesting, as in `items[0][id]=7`.
 * Throws if the form would not be equivalent to the payload.
 */
export function encodeFormBody(payload: Json): string {
  const createError = (cause: string): Problem =>
    new Problem("invalid", `The payload cannot be sent with bodyFormat: form: ${cause}.`);
  if (typeof payload !== "object" || payload === null || Array.isArray(payload))
    throw createError("it must be an object");

  const form = new URLSearchParams();
  let formLength = 0;
  function appendField(name: string, value: Json): void {
    const isScalar = typeof value !== "object";
    if (!isScalar && value !== null && Object.keys(value).length > 0) {
      appendChildren(value, (key) => `${name}[${key}]`);
      return;
    }
    const text = isScalar ? String(value) : "";
    formLength += name.length + text.length;
    if (formLength > maxFormLength)
      throw createError(`its field names and values exceed ${maxFormLength} characters`);
    form.append(name, text);
  }
  function appendChildren(parent: Json & object, getName: (key: string) => string): void {
    const entries = Object.entries(parent);
    if (!Array.isArray(parent)) entries.sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [key, value] of entries) {
      // The receiver would read such a key as a path to another field.
      if (/^$|[[\]]/.test(key))
        throw createError(`the key ${JSON.stringify(key.slice(0, 100))} is empty or has a bracket`);
      appendField(getName(key), value);
    }
  }
  appendChildren(payload, String);
  return form.toString();
}
