import { formatCount } from "./json.ts";
import { findLookAlikes, getScriptName } from "./look-alikes.ts";
import { findStrayRightToLeft } from "./text-direction.ts";

/** `hidden` characters are invisible or reorder text. A `gap` is white space that looks like the end of the text. */
export type MarkKind = "hidden" | "look-alike" | "gap";

export interface TextSegment {
  text: string;
  /** Shown in place of `text`, such as `U+202E`, `Cyrillic а U+0430` or `200 tabs`. */
  mark?: string;
  kind?: MarkKind;
}

export interface MarkOptions {
  /** Also marks ordinary invisible characters, such as a no-break space or the CR of a CRLF. */
  isExact?: boolean;
  marksGaps?: boolean;
}

/** Control, format and bidi characters, invisible code points, look-alikes of U+0020, and stacked combining marks. */
const hidden = String.raw`(?![ \n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]|\p{M}(?<=\p{M}{5})`;
const matchScripts = (names: string): string =>
  `[${names
    .split(" ")
    .map((name) => `\\p{sc=${name}}`)
    .join("")}]`;
const joiningScripts = matchScripts(
  "Arabic Syriac Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala Myanmar Khmer",
);
const unspacedScripts = matchScripts("Thai Lao Khmer Myanmar");
/** Sequences in which those characters are ordinary spelling. */
const ordinary = [
  String.raw`\r\n|[\u00a0\u2009\u202f\u3000]`,
  String.raw`(?=\p{Emoji}[^ -~])\p{RGI_Emoji}|\p{Extended_Pictographic}[\ufe0e\ufe0f]`,
  String.raw`[\u200c\u200d](?<=${joiningScripts}\p{M}?.)`,
  String.raw`\u200b(?<=${unspacedScripts}.)(?=${unspacedScripts})`,
  String.raw`[\u{e0100}-\u{e01ef}](?<=\p{sc=Han}.)`,
].join("|");
const deceptivePattern = new RegExp(`${ordinary}|(${hidden})`, "gv");
const exactPattern = new RegExp(`(${hidden})`, "gv");
const gapPattern = /(?:[ \t\n\u00a0\u2009\u202f\u3000]|\r\n){5,4000}/g;
const maxGap = { lineBreaks: 4, columns: 120 };

/** Splits `text` into ordinary runs and marked ones. The segments' `text` concatenates to `text`. */
export function splitHiddenCharacters(text: string, options: MarkOptions = {}): TextSegment[] {
  const marks = new Map<number, TextSegment>();
  const addMark = (offset: number, kind: MarkKind): void => {
    const character = String.fromCodePoint(text.codePointAt(offset) as number);
    const prefix = kind === "hidden" ? "" : `${getScriptName(character) ?? "Letter"} ${character} `;
    marks.set(offset, { text: character, mark: prefix + formatCodePoint(character), kind });
  };
  if (/[^ -~\n\t]/.test(text)) {
    for (const offset of findLookAlikes(text)) addMark(offset, "look-alike");
    for (const offset of findStrayRightToLeft(text)) addMark(offset, "hidden");
    for (const match of text.matchAll(options.isExact ? exactPattern : deceptivePattern))
      if (match[1]) addMark(match.index, "hidden");
  }
  if (options.marksGaps)
    for (const { 0: gap, index } of text.matchAll(gapPattern))
      for (const [offset, segment] of listGapMarks(gap)) marks.set(index + offset, segment);

  const segments: TextSegment[] = [];
  let start = 0;
  for (const [offset, segment] of [...marks].sort(([a], [b]) => a - b)) {
    if (offset < start) continue;
    if (offset > start) segments.push({ text: text.slice(start, offset) });
    segments.push(segment);
    start = offset + segment.text.length;
  }
  return start < text.length ? [...segments, { text: text.slice(start) }] : segments;
}

/** Escapes each marked character for a terminal or a mail, as in `⟦U+202E⟧`. */
export function escapeHiddenCharacters(text: string): string {
  return escapeSegments(splitHiddenCharacters(text));
}

export function escapeSegments(segments: TextSegment[]): string {
  return segments.map(({ text, mark }) => (mark ? `⟦${mark}⟧` : text)).join("");
}

/** Whether two texts differ only in characters that ordinary marking leaves invisible. */
export function looksAlike(left: string, right: string): boolean {
  const removeInvisible = (text: string): string =>
    text.replace(exactPattern, "").replaceAll(" ", "");
  return removeInvisible(left) === removeInvisible(right);
}

function listGapMarks(gap: string): [offset: number, segment: TextSegment][] {
  const lines = [...gap.matchAll(/[^\n]*\n|[^\n]+/g)];
  const lineBreakCount = lines.length - (gap.endsWith("\n") ? 0 : 1);
  const hasBlankLines = lineBreakCount > maxGap.lineBreaks;
  const marks: [number, TextSegment][] = [];
  for (const { 0: line, index } of lines) {
    const text = line.replace(/\r?\n$/, "");
    const tabCount = text.split("\t").length - 1;
    if (text.length + 7 * tabCount <= maxGap.columns) continue;
    const counts = [
      tabCount > 0 && formatCount(tabCount, "tab"),
      text.length > tabCount && formatCount(text.length - tabCount, "space"),
    ];
    marks.push([index, { text, mark: counts.filter(Boolean).join(" and "), kind: "gap" }]);
  }
  if (!hasBlankLines) return marks;
  const start = gap.indexOf("\n") + 1;
  const text = gap.slice(start, gap.lastIndexOf("\n"));
  const mark = formatCount(lineBreakCount - 1, "blank line");
  return [...marks, [start, { text, mark, kind: "gap" }]];
}

function formatCodePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}
