import { isSafeNumber } from "lossless-json";

const stringOrNumberPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Rewrites each number that a double cannot hold, such as a 64-bit ID, as a string of its digits.
 * Returns invalid JSON unchanged, for the parser to report.
 */
export function quoteLongNumbers(json: string): string {
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  return json.replace(stringOrNumberPattern, (token) =>
    token[0] === '"' || isSafeNumber(token) ? token : `"${token}"`,
  );
}
