import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { applyStyle, type Style } from "./terminal.ts";

const labelWidth = 15;

export function formatHeading(text: string): string[] {
  return ["", applyStyle("bold", text)];
}

/** Formats `label` and `value`. Only labels and headings are ever printed left of the value column. */
export function formatRow(
  label: string,
  value: string | string[] | undefined,
  style?: Style,
): string[] {
  return [value ?? []]
    .flat()
    .flatMap((text) => wrapLine(text, labelWidth))
    .map(
      (text, index) =>
        `${applyStyle("dim", `  ${index === 0 ? label : ""}`.padEnd(labelWidth - 1))} ${applyStyle(style, text)}`,
    );
}

/** Formats untrusted `text` without truncation, with a `│` gutter before each line. */
export function formatUserText(text: string | undefined): string[] {
  const lines = text === undefined ? [] : escapeHiddenCharacters(text).split(/\r?\n/);
  return lines.map((line) => `│ ${line}`);
}

/** Only the last column may contain untrusted text; the others contain IDs and fixed strings. */
export function formatTable(headers: string[], rows: string[][]): string[] {
  const widths = headers.map((header, column) =>
    rows.reduce((maxWidth, cells) => Math.max(maxWidth, cells[column]?.length ?? 0), header.length),
  );
  const joinCells = (cells: string[]): string =>
    cells
      .map((cell, column) => (column < cells.length - 1 ? cell.padEnd(widths[column] ?? 0) : cell))
      .join("  ")
      .trimEnd();
  const lines = rows
    .map(joinCells)
    .flatMap((text) => (process.stdout.isTTY ? wrapLine(text, 2).join("\n  ") : text));
  return [applyStyle("dim", joinCells(headers)), ...lines];
}

/** Wraps `text` explicitly: the terminal would wrap a padded line to column 0, where it could spoof a label. */
function wrapLine(text: string, margin: number): string[] {
  const columns = process.stdout.columns || process.stderr.columns;
  if (!columns) return [text];
  const availableWidth = Math.max(20, columns - margin);
  if (measureMaxWidth(text) <= availableWidth) return [text];
  const lines: string[] = [];
  let currentLine = "";
  let currentWidth = 0;
  for (const word of text.match(/[^ ]{1,12} ?| /gu) ?? []) {
    const wordWidth = word === " " ? 1 : measureMaxWidth(word);
    if (currentWidth + wordWidth > availableWidth && currentLine.length > 2) {
      const wordStartIndex = currentLine.lastIndexOf(" ") + 1;
      const breakIndex =
        wordStartIndex > 2 && currentLine.length - wordStartIndex < availableWidth / 4
          ? wordStartIndex
          : currentLine.length;
      lines.push(currentLine.slice(0, breakIndex));
      currentLine = `┆ ${currentLine.slice(breakIndex)}`;
      currentWidth = measureMaxWidth(currentLine);
    }
    currentLine += word;
    currentWidth += wordWidth;
  }
  return [...lines, currentLine];
}

/** Returns an upper bound on the width of `text` in cells: 8 for a tab, 2 for an East Asian character. */
function measureMaxWidth(text: string): number {
  return text
    .replaceAll("\t", "        ")
    .replace(/[\u1100-\u24ff\u2580-\ud7ff\uf900-\uffff]/g, "  ").length;
}

/** Truncates a ledger timestamp, which is always in UTC, to whole seconds. */
export function formatTimestamp(isoTimestamp: string): string {
  return `${isoTimestamp.slice(0, 19)}Z`;
}
