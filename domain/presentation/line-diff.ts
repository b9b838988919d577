import { alignSequences } from "./alignment.ts";
import { splitWords } from "./word-diff.ts";

export interface LineSegment {
  text: string;
  isChanged: boolean;
}

/** A `respaced` line is a line of the later text that differs from the earlier only in spacing. */
export interface DiffLine {
  kind: "same" | "respaced" | "removed" | "added";
  beforeNumber?: number;
  afterNumber?: number;
  /** They concatenate to the line, with its line ending. */
  segments: LineSegment[];
}

/** Changed lines with their context, or a run of unchanged lines that can be collapsed. */
export interface Hunk {
  hasChanges: boolean;
  lines: DiffLine[];
}

interface Token extends LineSegment {
  isIgnored: boolean;
}

interface Line {
  number: number;
  text: string;
  tokens: Token[];
}

const contextLineCount = 3;
/** In characters. A change this small is not the result of misaligned lines. */
const maxLocalChangeLength = 40;
/** Whatever is a comment, a string or a quoted name in any common dialect is one token. */
const sqlTokenPattern = new RegExp(
  [
    /(?:--|#|\/\/)[^\r\n]*|\/\*.*?(?:\*\/|$)/,
    // Dialects disagree on whether \' ends a string, so the token then runs to the end of the text.
    /(?<quote>['"`])(?:\k<quote>{2}|\\\\|(?!\\?\k<quote>).)*(?:\k<quote>|.*)/,
    /(?<tag>\$\w*\$).*?(?:\k<tag>|$)|\[[^[\]'"\r\n]*\]/,
    /[ \t\r\n]+|-?\d[\w.]*|[\p{L}\p{N}_$@]+|[<>=!|:&~]+|./u,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gsu",
);

/** Each line keeps its line ending. A final line ending starts no new line. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function trimLineEnding(line: string): string {
  return line.replace(/\r?\n$/, "");
}

/**
 * With `ignoresSpacing`, the texts are SQL, and white space between its tokens is no change. White
 * space in a string or a comment still is.
 */
export function diffLines(before: string, after: string, ignoresSpacing = false): DiffLine[] {
  const tokenizeLines = ignoresSpacing ? tokenizeSql : tokenizeText;
  const [beforeLines, afterLines] = [tokenizeLines(before), tokenizeLines(after)];
  const getLineKey = ({ text }: Line): string => text.replace(/\s+/g, "");
  const lines = alignSequences(beforeLines.map(getLineKey), afterLines.map(getLineKey)).flatMap(
    (range) => {
      const removed = beforeLines.slice(...range.before);
      const added = afterLines.slice(...range.after);
      if (!range.isSame) return diffBlock(removed, added, ignoresSpacing);
      return removed.flatMap((line, index) =>
        diffBlock([line], [added[index] as Line], ignoresSpacing),
      );
    },
  );
  if (!ignoresSpacing || countChangedCharacters(lines) <= maxLocalChangeLength) return lines;
  // If lines were wrapped differently, those that match by chance, such as `);`, misalign the rest.
  const wholeTextLines = diffBlock(tokenizeSql(before), tokenizeSql(after), true);
  return countChangedCharacters(wholeTextLines) < countChangedCharacters(lines)
    ? wholeTextLines
    : lines;
}

export function groupHunks(lines: DiffLine[]): Hunk[] {
  const hunks: Hunk[] = [];
  for (const [index, line] of lines.entries()) {
    const hasChanges = lines
      .slice(Math.max(0, index - contextLineCount), index + contextLineCount + 1)
      .some(({ kind }) => kind === "removed" || kind === "added");
    const last = hunks.at(-1);
    if (last?.hasChanges === hasChanges) last.lines.push(line);
    else hunks.push({ hasChanges, lines: [line] });
  }
  return hunks;
}

function countChangedCharacters(lines: DiffLine[]): number {
  return lines
    .flatMap(({ segments }) => segments)
    .reduce((total, { text, isChanged }) => total + (isChanged ? text.length : 0), 0);
}

function tokenizeText(text: string): Line[] {
  return splitLines(text).map((line, index) => ({
    number: index + 1,
    text: line,
    tokens: splitWords(line).map((word) => ({ text: word, isChanged: false, isIgnored: false })),
  }));
}

function tokenizeSql(sql: string): Line[] {
  const lines: Line[] = [];
  for (const token of sql.match(sqlTokenPattern) ?? []) {
    const isIgnored = /^[ \t\r\n]/.test(token);
    for (const text of splitLines(token)) {
      if (lines.at(-1)?.tokens.at(-1)?.text.endsWith("\n") ?? true)
        lines.push({ number: lines.length + 1, text: "", tokens: [] });
      const line = lines.at(-1) as Line;
      line.text += text;
      line.tokens.push({ text, isChanged: false, isIgnored });
    }
  }
  return lines;
}

/** Marks the changed tokens, and splits the block wherever an unchanged token starts a line on both sides. */
function diffBlock(before: Line[], after: Line[], ignoresSpacing: boolean): DiffLine[] {
  if (
    before.length === 1 &&
    after.length === 1 &&
    !ignoresSpacing &&
    before[0]?.text === after[0]?.text
  )
    return classifyLines(before, after, ignoresSpacing);
  const listTokens = (lines: Line[]): { token: Token; startsLine?: number }[] =>
    lines.flatMap(({ tokens }, lineIndex) =>
      tokens
        .filter(({ isIgnored }) => !isIgnored)
        .map((token, index) => ({ token, startsLine: index === 0 ? lineIndex : undefined })),
    );
  const [beforeTokens, afterTokens] = [listTokens(before), listTokens(after)];
  const boundaries: [beforeLine: number, afterLine: number][] = [[0, 0]];
  for (const range of alignSequences(
    beforeTokens.map(({ token }) => token.text),
    afterTokens.map(({ token }) => token.text),
  )) {
    const [removed, added] = [
      beforeTokens.slice(...range.before),
      afterTokens.slice(...range.after),
    ];
    if (!range.isSame) {
      for (const { token } of [...removed, ...added]) token.isChanged = true;
      continue;
    }
    for (const [index, { startsLine }] of removed.entries()) {
      const afterLine = added[index]?.startsLine;
      if (startsLine !== undefined && afterLine !== undefined)
        boundaries.push([startsLine, afterLine]);
    }
  }
  return boundaries.flatMap(([beforeStart, afterStart], index) => {
    const [beforeEnd, afterEnd] = boundaries[index + 1] ?? [];
    const removed = before.slice(beforeStart, beforeEnd);
    return classifyLines(removed, after.slice(afterStart, afterEnd), ignoresSpacing);
  });
}

function classifyLines(before: Line[], after: Line[], ignoresSpacing: boolean): DiffLine[] {
  const isChanged = ({ tokens }: Line): boolean => tokens.some((token) => token.isChanged);
  const isSame =
    before.length === after.length &&
    before.every((line, index) => line.text === after[index]?.text && !isChanged(line)) &&
    !after.some(isChanged);
  if (isSame)
    return after.map(({ number, text }, index) => ({
      kind: "same",
      beforeNumber: before[index]?.number,
      afterNumber: number,
      segments: [{ text, isChanged: false }],
    }));
  const removed = before
    .filter((line) => !ignoresSpacing || isChanged(line))
    .map(
      (line): DiffLine => ({
        kind: "removed",
        beforeNumber: line.number,
        segments: joinTokens(line),
      }),
    );
  // A short block shows what is left of a line that lost tokens.
  const showsWholeBlock =
    !ignoresSpacing || (removed.length === before.length && removed.length > 0);
  const added = after.map(
    (line): DiffLine => ({
      kind: showsWholeBlock || isChanged(line) ? "added" : "respaced",
      afterNumber: line.number,
      segments: joinTokens(line),
    }),
  );
  const leadingCount =
    removed.length > 0 && !isChanged(before[0] as Line) ? countLeadingRespaced(added) : 0;
  return [...added.slice(0, leadingCount), ...removed, ...added.slice(leadingCount)];
}

function countLeadingRespaced(lines: DiffLine[]): number {
  const index = lines.findIndex(({ kind }) => kind !== "respaced");
  return index < 0 ? lines.length : index;
}

/** White space between two changed tokens joins them into one segment. */
function joinTokens({ tokens }: Line): LineSegment[] {
  const segments: LineSegment[] = [];
  for (const [index, token] of tokens.entries()) {
    const last = segments.at(-1);
    const isBetweenChanges =
      /^[ \t]+$/.test(token.text) && last?.isChanged && tokens[index + 1]?.isChanged;
    const isChanged = token.isChanged || isBetweenChanges === true;
    if (last?.isChanged === isChanged) last.text += token.text;
    else segments.push({ text: token.text, isChanged });
  }
  return segments;
}

export function getLineText({ segments }: DiffLine): string {
  return segments.map(({ text }) => text).join("");
}

/** Whether `lines` leave out a line of `before`, or show a line as unchanged apart from spacing. */
export function hasIgnoredSpacing(lines: DiffLine[], before: string): boolean {
  return (
    lines.some(({ kind }) => kind === "respaced") ||
    lines.filter(({ beforeNumber }) => beforeNumber).length < splitLines(before).length
  );
}
