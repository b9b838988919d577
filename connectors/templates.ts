import { placeholderPattern } from "../domain/config/connections.ts";

export type TemplateValues = Record<string, string>;

/** Thrown for a missing value, or one that would make a URL identify a different resource. */
export class InvalidTemplateValueError extends Error {}

export function fillTemplate(
  template: string,
  values: TemplateValues,
  encode: (value: string) => string = String,
): string {
  return template.replace(placeholderPattern, (_, name: string) => encode(values[name] ?? ""));
}

/**
 * Encodes each value into its own path segment or query value. Throws `InvalidTemplateValueError` if a
 * value would change the URL's structure.
 */
export function fillUrl(template: string, values: TemplateValues): URL {
  for (const segment of template.replace(/\?.*/, "").split("/")) {
    const filled = fillTemplate(segment, values, encodeURIComponent);
    // No encoding makes these safe: servers resolve %2e as a dot, and an empty segment refers to
    // the parent.
    if (filled !== segment && /^(\.|%2e){0,2}$/i.test(filled)) {
      throw new InvalidTemplateValueError(
        `${segment} is "${filled}", which cannot be a URL segment`,
      );
    }
  }
  return new URL(fillTemplate(template, values, encodeUrlValue));
}

/** An empty filter, as in `?id=`, selects everything on many servers. */
function encodeUrlValue(value: string): string {
  if (value === "")
    throw new InvalidTemplateValueError("a URL placeholder's value must not be empty");
  return encodeURIComponent(value);
}
