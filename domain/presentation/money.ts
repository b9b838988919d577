import type { Json } from "../values.ts";

export type MoneyUnit = "major" | "minor" | "cents" | "micros";

/** Exactly `digits` / 10^`scale` major units. */
export interface Amount {
  digits: bigint;
  scale: number;
  currency?: string;
}

/** ISO 4217 exponents other than 2. `Intl` has CLDR's display digits instead, such as 0 for IQD. */
const exponentByCurrency = new Map(
  Object.entries({
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
  }).flatMap(([exponent, codes]) => codes.split(" ").map((code) => [code, Number(exponent)])),
);
const currencyCodes = new Set([
  ...Intl.supportedValuesOf("currency"),
  ...exponentByCurrency.keys(),
]);

export function isCurrencyCode(text: string): boolean {
  return currencyCodes.has(text);
}

/** Accepts a code in lower case too, as payment APIs write it. */
export function parseCurrency(value: Json | undefined): string | undefined {
  if (typeof value !== "string" || !/^[a-z]{3}$/i.test(value)) return undefined;
  return isCurrencyCode(value.toUpperCase()) ? value.toUpperCase() : undefined;
}

export function getCurrencyExponent(currency: string | undefined): number {
  return exponentByCurrency.get(currency ?? "") ?? 2;
}

/** Returns undefined unless `value` is a decimal number, or text that is exactly one. */
export function parseAmount(value: Json, unit: MoneyUnit, currency?: string): Amount | undefined {
  if (typeof value !== "number" && typeof value !== "string") return undefined;
  const [, whole, fraction = ""] = /^(-?\d{1,30})(?:\.(\d{1,30}))?$/.exec(String(value)) ?? [];
  if (whole === undefined) return undefined;
  const shift = { major: 0, minor: getCurrencyExponent(currency), cents: 2, micros: 6 }[unit];
  return { digits: BigInt(whole + fraction), scale: fraction.length + shift, currency };
}

/** Never rounds: digits beyond the currency's minor unit are shown unless they are zero. */
export function formatAmount({ digits, scale, currency }: Amount): string {
  const text = String(digits < 0n ? -digits : digits).padStart(scale + 1, "0");
  const whole = text.slice(0, text.length - scale).replace(/\B(?=(\d{3})+$)/g, ",");
  const fraction = text
    .slice(text.length - scale)
    .replace(/0+$/, "")
    .padEnd(getCurrencyExponent(currency), "0");
  const number = `${digits < 0n ? "-" : ""}${whole}${fraction && `.${fraction}`}`;
  return currency ? `${currency} ${number}` : number;
}

/** Returns one exact total for each currency. */
export function sumAmounts(amounts: Amount[]): Amount[] {
  return Array.from(
    Map.groupBy(amounts, ({ currency }) => currency),
    ([currency, group]) => {
      const scale = group.reduce((maximum, amount) => Math.max(maximum, amount.scale), 0);
      const digits = group.reduce(
        (total, amount) => total + amount.digits * 10n ** BigInt(scale - amount.scale),
        0n,
      );
      return { digits, scale, currency };
    },
  );
}
