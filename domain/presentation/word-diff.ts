import { alignSequences } from "./alignment.ts";

/** A range of two texts: the same in both, or else replaced. */
export interface WordSegment {
  before: string;
  after: string;
}

const unspacedScripts = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
const alphanumeric = String.raw`[[\p{L}\p{N}\p{M}_]--[${unspacedScripts}]]`;
/**
 * A value with its sign and inner punctuation, such as -1,200.50, a time, a hash or an address, so
 * that it is replaced whole; or one character.
 */
const wordPattern = new RegExp(
  String.raw`[\-+−]?${alphanumeric}{1,200}(?:[\-+.,:\/@]${alphanumeric}{1,200}){0,20}|\r\n|.`,
  "gsv",
);

export function splitWords(text: string): string[] {
  return text.match(wordPattern) ?? [];
}

export function diffWords(before: string, after: string): WordSegment[] {
  const [beforeWords, afterWords] = [splitWords(before), splitWords(after)];
  const segments: WordSegment[] = [];
  for (const range of alignSequences(beforeWords, afterWords)) {
    const segment = {
      before: beforeWords.slice(...range.before).join(""),
      after: afterWords.slice(...range.after).join(""),
    };
    // Replaced words with only a space between them read better as one phrase.
    const [phrase, gap] = segments.slice(-2);
    if (phrase && gap?.before === " " && !range.isSame) {
      segments.pop();
      phrase.before += ` ${segment.before}`;
      phrase.after += ` ${segment.after}`;
    } else segments.push(segment);
  }
  return segments;
}
