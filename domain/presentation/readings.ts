import type { FieldFormat } from "../config/display.ts";
import type { Json } from "../values.ts";
import { type Cursor, getFormat, resolveRelatedPointer } from "./display-rules.ts";
import { isObject, type JsonObject } from "./json.ts";
import {
  type Amount,
  formatAmount,
  getCurrencyExponent,
  parseAmount,
  parseCurrency,
} from "./money.ts";

/**
 * A value as people say it. A `configured` reading is shown before the stored value, and an
 * `inferred` one after it. An `invalid` one says that the value does not fit its configured format.
 */
export interface Reading {
  source: "configured" | "inferred" | "invalid";
  text: string;
  amount?: Amount;
}

type TimeUnit = Extract<FieldFormat, { type: "time" }>["unit"];

const rfc3339Pattern =
  /^(\d{4}-\d\d-\d\d)[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)$/;
const timeKeyPattern =
  /[a-z](At|Time)$|(^|_)(at|ts|time|timestamp|date|start|end|created|updated|expires|expiry|deadline|until)$/;
const centsKeyPattern = /(^|_)cents$|[a-z]Cents$/;
/** From 2001 to 2096: a duration or a count is rarely this large. */
const plausibleEpochSeconds = { min: 1e9, max: 4e9 };

/** Formats in `timeZone`, which the result names. The default is the reader's own. */
export function createTimeFormatter(timeZone?: string): (timeMs: number) => string {
  const createFormat = (second?: "2-digit"): Intl.DateTimeFormat =>
    new Intl.DateTimeFormat("en-GB", {
      ...{ weekday: "short", day: "numeric", month: "short", year: "numeric" },
      ...{ hour: "2-digit", minute: "2-digit", second, timeZone, timeZoneName: "short" },
    } as Intl.DateTimeFormatOptions);
  let minuteFormat: Intl.DateTimeFormat | undefined;
  let secondFormat: Intl.DateTimeFormat | undefined;
  return (timeMs) => {
    minuteFormat ??= createFormat();
    secondFormat ??= createFormat("2-digit");
    return (timeMs % 60_000 === 0 ? minuteFormat : secondFormat).format(timeMs);
  };
}

const formatLocalTime = createTimeFormatter();

export function getReading(cursor: Cursor, formatTime = formatLocalTime): Reading | undefined {
  const { value } = cursor;
  const format = getFormat(cursor);
  if (format?.type === "money") {
    const currency = format.currency.startsWith("/")
      ? parseCurrency(resolveRelatedPointer(cursor, format.currency))
      : format.currency;
    const amount = parseAmount(value, format.unit, currency);
    if (!amount) return { source: "invalid", text: "not an amount" };
    if (!currency) return { source: "invalid", text: "unknown currency" };
    return { source: "configured", text: formatAmount(amount), amount };
  }
  if (format?.type === "time") {
    const timeMs = parseTimeMs(value, format.unit);
    return timeMs === undefined
      ? { source: "invalid", text: "not a time with a zone" }
      : { source: "configured", text: formatTime(timeMs) };
  }
  if (format) return undefined;
  const timeMs = parseTimeMs(value, inferTimeUnit(cursor));
  const text = timeMs === undefined ? inferAmount(cursor) : formatTime(timeMs);
  return text === undefined ? undefined : { source: "inferred", text };
}

function parseTimeMs(value: Json, unit: TimeUnit): number | undefined {
  if (unit && (typeof value === "number" || (typeof value === "string" && /^\d+$/.test(value)))) {
    const timeMs = Number(value) * (unit === "seconds" ? 1000 : 1);
    return timeMs >= 0 && timeMs <= 8.64e15 ? timeMs : undefined;
  }
  const date = typeof value === "string" ? rfc3339Pattern.exec(value)?.[1] : undefined;
  const timeMs = date ? Date.parse(value as string) : NaN;
  // `Date.parse` reads 30 February as a day in March.
  const isValid = !Number.isNaN(timeMs) && new Date(date as string).toJSON()?.slice(0, 10) === date;
  return isValid ? timeMs : undefined;
}

function inferTimeUnit({ key, value }: Cursor): TimeUnit {
  if (typeof value !== "number" || !timeKeyPattern.test(String(key))) return undefined;
  const { min, max } = plausibleEpochSeconds;
  if (value >= min && value <= max) return "seconds";
  return value >= min * 1000 && value <= max * 1000 ? "milliseconds" : undefined;
}

/** Only for a field that is named in cents, unless a currency around it has no such unit. */
function inferAmount(cursor: Cursor): string | undefined {
  if (!Number.isInteger(cursor.value) || !centsKeyPattern.test(String(cursor.key)))
    return undefined;
  for (let { parent } = cursor; parent; parent = parent.parent)
    if (isObject(parent.value) && !allowsCents(parent.value)) return undefined;
  // The currency is left out: another field, such as `fee_currency`, may be the one that applies.
  const amount = parseAmount(cursor.value, "cents");
  return amount && formatAmount(amount);
}

/** Cached, since every amount below `object` asks. */
const allowsCentsByObject = new WeakMap<JsonObject, boolean>();

function allowsCents(object: JsonObject): boolean {
  const isAllowed =
    allowsCentsByObject.get(object) ??
    Object.entries(object).every(([key, value]) => {
      const currency = parseCurrency(value);
      if (currency) return !/currency/i.test(key) || getCurrencyExponent(currency) === 2;
      return !/^currency(_?code)?$/i.test(key);
    });
  allowsCentsByObject.set(object, isAllowed);
  return isAllowed;
}
