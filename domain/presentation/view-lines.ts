import stringWidth from "string-width";
import { escapeHiddenCharacters } from "./hidden-characters.ts";
import { formatCount } from "./json.ts";
import { splitLines, trimLineEnding } from "./line-diff.ts";
import { presentValue } from "./present-value.ts";
import { quoteText } from "./quoting.ts";
import {
  type Entry,
  formatScalar,
  type ScalarView,
  type TableView,
  type TextView,
  type View,
} from "./view.ts";

/**
 * Formats `view` as monospaced lines that begin with `prefix`, without truncation. Text is quoted, or
 * has a gutter of its own. A table wider than `maxWidth` becomes a list.
 */
export function formatViewLines(view: View, prefix: string, maxWidth: number): string[] {
  const lines: string[] = [];
  appendView({ lines, maxWidth }, view, prefix, prefix);
  return lines;
}

/** Builds each line once, whatever its depth. The first begins with `firstPrefix`, the others with `prefix`. */
function appendView(
  output: { lines: string[]; maxWidth: number },
  view: View,
  firstPrefix: string,
  prefix: string,
): void {
  const { lines, maxWidth } = output;
  const startCount = lines.length;
  const getPrefix = (): string => (lines.length === startCount ? firstPrefix : prefix);
  const childPrefix = `${prefix}  `;
  const appendEntry = ({ path, view: child }: Entry): void => {
    if (typeof path[0] === "number") {
      appendView(output, child, `${getPrefix()}- `, childPrefix);
      return;
    }
    const label = `${getPrefix()}${formatKeys(path)}:`;
    const inlineText = formatInline(child);
    lines.push(inlineText === undefined ? label : `${label} ${inlineText}`);
    if (inlineText === undefined) appendView(output, child, childPrefix, childPrefix);
  };
  if ("entries" in view)
    for (const entry of [...view.entries, ...(view.bodies ?? [])]) appendEntry(entry);
  else if (view.kind === "list")
    for (const item of view.items) lines.push(`${getPrefix()}- ${formatScalarView(item)}`);
  else if (view.kind === "table") {
    const tableLines = formatTableView(view, maxWidth - prefix.length);
    for (const line of tableLines ?? []) lines.push(getPrefix() + line);
    if (!tableLines) listRowEntries(view).forEach(appendEntry);
  } else {
    const inlineText = formatInline(view);
    for (const line of inlineText === undefined ? formatLines(view as TextView) : [inlineText])
      lines.push(getPrefix() + line);
  }
}

function formatKeys(path: Entry["path"]): string {
  return path
    .map(String)
    .map((key) => (/^[\w/][\w/.@-]*$/.test(key) ? key : quoteText(key)))
    .join(" › ");
}

function formatScalarView(view: ScalarView): string {
  const { value } = view;
  return formatScalar(view, typeof value === "string" ? quoteText(value) : JSON.stringify(value));
}

/** Returns undefined if `view` takes several lines. */
function formatInline(view: View): string | undefined {
  if (view.kind === "scalar") return formatScalarView(view);
  return "value" in view && !view.value.includes("\n") ? quoteText(view.value) : undefined;
}

function formatLines({ kind, value }: TextView): string[] {
  const lines = splitLines(value).map((line) => escapeHiddenCharacters(trimLineEnding(line)));
  const numberWidth = String(lines.length).length;
  return lines.map((line, index) =>
    kind === "text" ? `│ ${line}` : `${String(index + 1).padStart(numberWidth)} │ ${line}`,
  );
}

/** Returns undefined if a cell takes several lines, or the rows are wider than `availableWidth`. */
function formatTableView(
  { columns, rows }: TableView,
  availableWidth: number,
): string[] | undefined {
  const formatCell = (cell: View | undefined): string | undefined => {
    if (cell?.kind === "list") return `[${cell.items.map(formatScalarView).join(", ")}]`;
    return cell ? formatInline(cell) : "-";
  };
  const cellRows = rows.map((row, index) => [String(index + 1), ...row.map(formatCell)]);
  if (cellRows.some((row) => row.includes(undefined))) return undefined;
  const textRows = [
    ["#", ...columns.map(({ path }) => formatKeys(path))],
    ...cellRows,
  ] as string[][];
  const widthRows = textRows.map((row) => row.map((cell) => stringWidth(cell)));
  const widths = widthRows.reduce((maximums, row) =>
    maximums.map((maximum, index) => Math.max(maximum, row[index] as number)),
  );
  if (widths.reduce((total, width) => total + width + 2, -2) > availableWidth) return undefined;
  const lines = textRows.map((row, rowIndex) =>
    row
      .map((cell, index) => {
        const padding = " ".repeat((widths[index] ?? 0) - (widthRows[rowIndex]?.[index] ?? 0));
        return (columns[index - 1]?.isNumeric ?? true) ? padding + cell : cell + padding;
      })
      .join("  ")
      .trimEnd(),
  );
  const totals = columns
    .filter((column) => column.totals.length > 0)
    .map(({ path, totals }) => `; total ${formatKeys(path)} ${totals.join(" + ")}`);
  return [...lines, `(${formatCount(rows.length, "row")}${totals.join("")})`];
}

function listRowEntries({ columns, rows }: TableView): Entry[] {
  return rows.map((row, rowIndex) => {
    const entries = columns.flatMap(({ path, label }, index) =>
      row[index] ? [{ path, label, view: row[index] }] : [],
    );
    const view: View = entries.length > 0 ? { kind: "fields", entries, size: 0 } : presentValue({});
    return { path: [rowIndex], label: "", view };
  });
}
