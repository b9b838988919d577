/** In descending order. Months and years are absent, because their lengths vary. */
const units = [
  { symbol: "w", ms: 604_800_000, pattern: /^(w|wks?|weeks?)$/i },
  { symbol: "d", ms: 86_400_000, pattern: /^(d|days?)$/i },
  { symbol: "h", ms: 3_600_000, pattern: /^(h|hrs?|hours?)$/i },
  { symbol: "m", ms: 60_000, pattern: /^(m|mins?|minutes?)$/i },
  { symbol: "s", ms: 1000, pattern: /^(s|secs?|seconds?)$/i },
  { symbol: "ms", ms: 1, pattern: /^(ms|msecs?|milliseconds?)$/i },
];
const storedUnits = units.filter(({ symbol }) => symbol !== "w");

/** The form in which a duration is stored and fingerprinted. */
export const storedDurationPattern = /^([1-9]\d{0,11})(ms|s|m|h|d)$/;

/** A fraction has at most two digits, because `1.500h` means 1,500 hours in many locales. */
const termPattern = /(\d{1,12}(?:\.\d\d?)?|0\.\d{3}) ?([a-z]+),? ?/giy;
const isoPattern = /^P(?:([\d.]+W)?([\d.]+D)?)(?:T([\d.]+H)?([\d.]+M)?([\d.]+S)?)?$/;

/**
 * Converts a duration such as `1h30m`, `2 weeks` or `PT90M` to the stored form, in its smallest
 * written unit if that divides it. Returns `text` unchanged if it is not an unambiguous duration.
 */
export function normalizeDuration(text: string): string {
  if (storedDurationPattern.test(text)) return text;
  const termText = isoPattern.exec(text)?.slice(1).join("").toLowerCase() ?? text.trim();
  let totalMs = 0;
  let previousUnitMs = Infinity;
  let parsedLength = 0;
  for (const [term, amount, name = ""] of termText.matchAll(termPattern)) {
    const unit = units.find(({ pattern }) => pattern.test(name));
    // An upper-case M often means a month.
    if (!unit || name === "M" || unit.ms >= previousUnitMs) return text;
    totalMs += (Math.round(Number(amount) * 1000) * unit.ms) / 1000;
    previousUnitMs = unit.ms;
    parsedLength += term.length;
  }
  const unit = storedUnits.find(({ ms }) => ms <= previousUnitMs && totalMs % ms === 0);
  if (!unit || totalMs === 0 || parsedLength < termText.length) return text;
  return `${totalMs / unit.ms}${unit.symbol}`;
}

/** Returns NaN if `duration` is invalid. */
export function parseDurationMs(duration: string): number {
  const [, amount, symbol] = storedDurationPattern.exec(normalizeDuration(duration)) ?? [];
  return Number(amount) * (units.find((unit) => unit.symbol === symbol)?.ms ?? Number.NaN);
}
