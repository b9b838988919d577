import type { FuncKeywordDefinition, SchemaValidateFunction } from "ajv";
import { toCanonicalJson } from "../../digest.ts";
import type { Json } from "../../values.ts";

/** Splits `value` into the integer and the power of ten of its shortest decimal form. */
function toDecimal(value: number): { digits: bigint; exponent: number } {
  const [mantissa = "", exponent = ""] = value.toExponential().split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/** Divides in decimal, because in binary floating point 19.99 / 0.01 is not an integer. */
function isMultipleOf(divisor: number, value: number): boolean {
  if (Number.isSafeInteger(value / divisor)) return true;
  const [dividend, { digits, exponent }] = [toDecimal(value), toDecimal(divisor)];
  const shift = dividend.exponent - exponent;
  return shift >= 0 && (dividend.digits * 10n ** BigInt(shift)) % digits === 0n;
}

const hasUniqueItems: SchemaValidateFunction = (isRequired: boolean, items: Json[]) => {
  if (!isRequired) return true;
  const indexByItem = new Map<Json, number>();
  return items.every((item, index) => {
    const isScalar = typeof item === "number" || typeof item === "boolean";
    const firstIndex = indexByItem.getOrInsert(isScalar ? item : toCanonicalJson(item), index);
    if (firstIndex === index) return true;
    const message = `must NOT have duplicate items (items ## ${firstIndex} and ${index} are identical)`;
    hasUniqueItems.errors = [{ keyword: "uniqueItems", message, params: {} }];
    return false;
  });
};

/** These replace Ajv's `multipleOf`, which is inexact, and its `uniqueItems`, which is quadratic. */
export const replacedKeywords: (FuncKeywordDefinition & { keyword: string })[] = [
  {
    keyword: "multipleOf",
    type: "number",
    validate: isMultipleOf,
    errors: false,
    error: { message: ({ schema }) => `must be multiple of ${schema}` },
  },
  { keyword: "uniqueItems", type: "array", validate: hasUniqueItems },
];
