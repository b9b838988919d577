/** The Unicode blocks whose characters have a right-to-left bidirectional class. */
const rightToLeft = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
const rightToLeftLetter = String.raw`[${rightToLeft}&&\p{L}]`;
const characterPattern = new RegExp(rightToLeft, "v");
const letterPattern = new RegExp(rightToLeftLetter, "gv");
const wordPattern = new RegExp(
  String.raw`${rightToLeftLetter}[\p{M}\u05f3\u05f4]{0,9}${rightToLeftLetter}`,
  "v",
);
const strayPattern = new RegExp(String.raw`[${rightToLeft}--\p{N}]`, "gv");
const runPattern = new RegExp(
  String.raw`(${rightToLeft}(?:[^\p{L}\p{N}\n]{0,9}${rightToLeft}){0,1000})`,
  "v",
);

export function hasRightToLeft(text: string): boolean {
  return characterPattern.test(text);
}

/** Whether right-to-left letters outnumber the other letters and the digits. The first letter does not decide. */
export function isRightToLeft(text: string): boolean {
  if (!hasRightToLeft(text)) return false;
  const countMatches = (pattern: RegExp): number => text.match(pattern)?.length ?? 0;
  return countMatches(letterPattern) * 2 > countMatches(/[\p{L}\d]/gu);
}

/** The parts at odd indexes are right-to-left. Isolating them keeps the numbers around them in stored order. */
export function splitRightToLeftRuns(text: string): string[] {
  return text.split(runPattern);
}

/** Returns the offsets of right-to-left characters that can swap numbers, on a line with no such word. */
export function findStrayRightToLeft(text: string): number[] {
  if (!hasRightToLeft(text)) return [];
  return [...text.matchAll(/.+/g)].flatMap(({ 0: line, index }) =>
    /\d\D+\d/.test(line) && !wordPattern.test(line)
      ? Array.from(line.matchAll(strayPattern), (match) => index + match.index)
      : [],
  );
}
