import { isNumber, isSafeNumber, parse } from "lossless-json";
import type { Json } from "../../client/index.ts";

export type ParseResult = { value: Json; error?: undefined } | { value?: undefined; error: string };

/** Parses `inputText` as a number. Returns an error if it is invalid or would lose precision. */
export function parseNumberInput(inputText: string): ParseResult {
  const literal = inputText.trim();
  if (!isNumber(literal))
    return { error: "Write a number such as 1200 or 12.5, with no commas or leading zeros." };
  if (!isSafeNumber(literal))
    return { error: `The digits of ${literal.slice(0, 40)} would change if stored as a number.` };
  return { value: Number(literal) };
}

/** `JSON.parse` alone would silently round long numbers and drop duplicate keys. */
export function parseJsonInput(inputText: string): ParseResult {
  try {
    parse(inputText, null, (literal) => {
      const { value, error } = parseNumberInput(literal);
      if (error) throw new Error(error);
      return value;
    });
    // The result of lossless-json's `parse` omits a key named `__proto__`.
    return { value: JSON.parse(inputText) };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

/** The value that a textarea reports for `text`. */
export function normalizeLineEndings(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Applies to `original` only the range that `inputText` changes, so other lines keep their endings. */
export function restoreLineEndings(original: string, inputText: string): string {
  if (!original.includes("\r")) return inputText;
  // One unit for each UTF-16 code unit of the textarea's value.
  const units = original.match(/\r\n|./gs) ?? [];
  const [before, after] = [normalizeLineEndings(original), normalizeLineEndings(inputText)];
  const maxCommonLength = Math.min(before.length, after.length);
  let start = 0;
  while (start < maxCommonLength && before[start] === after[start]) start += 1;
  let suffixLength = 0;
  while (
    start + suffixLength < maxCommonLength &&
    before.at(-1 - suffixLength) === after.at(-1 - suffixLength)
  )
    suffixLength += 1;
  const lineEnding = /(?<!\r)\n/.test(original) || !original.includes("\r\n") ? "\n" : "\r\n";
  const inserted = after.slice(start, after.length - suffixLength).replaceAll("\n", lineEnding);
  return units.toSpliced(start, before.length - suffixLength - start, inserted).join("");
}
