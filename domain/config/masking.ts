import { storedDurationPattern } from "../durations.ts";
import type { Json } from "../values.ts";
import type { Configuration } from "./configuration.ts";

const hiddenValue = "[hidden]";

/** The keys of a connection whose text is shown. Any other key, including a future one, is hidden. */
const publicKeys = new Set([
  ...["type", "method", "bodyFormat", "authMethod", "host", "tls", "from", "path", "operations"],
  ...["table", "statement", "query", "parameters", "pointer", "success", "failure"],
]);

/** Users choose the keys inside these, so no key there says that a value is public. */
const freeFormKeys = new Set(["headers", "options", "secrets"]);

/**
 * Hides each value of a destination, source or channel that could hold a secret. Known secrets are
 * stored as references, but a header, a module's option or a URL's path can be one too.
 */
export function maskConfiguration(configuration: Configuration): Configuration {
  const { destinations, sources, notifications } = configuration;
  return {
    ...configuration,
    destinations: mapValues(destinations, maskConnection),
    ...(sources && { sources: mapValues(sources, maskConnection) }),
    ...(notifications && {
      notifications: {
        ...notifications,
        channels: mapValues(notifications.channels, maskConnection),
      },
    }),
  };
}

function maskConnection<Definition>(definition: Definition): Definition {
  return maskValue(definition as Json, "", false) as Definition;
}

function maskValue(value: Json, key: string, isFreeForm: boolean): Json {
  if (!isFreeForm && publicKeys.has(key)) return value;
  const hidesAll = isFreeForm || freeFormKeys.has(key);
  if (Array.isArray(value)) return value.map((item) => maskValue(item, key, hidesAll));
  if (typeof value === "object" && value !== null)
    return mapValues(value, (child, childKey) => maskValue(child, childKey, hidesAll));
  if (hidesAll) return hiddenValue;
  if (typeof value !== "string" || storedDurationPattern.test(value)) return value;
  const url = /url$/i.test(key) ? URL.parse(value) : null;
  return url?.host ? `${url.protocol}//${url.host}/${hiddenValue}` : hiddenValue;
}

function mapValues<Value>(
  record: Record<string, Value>,
  mapValue: (value: Value, key: string) => Value,
): Record<string, Value> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key, mapValue(value, key)]),
  );
}
