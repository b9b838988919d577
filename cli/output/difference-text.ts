import type { Change, Difference } from "../../domain/presentation/compare-values.ts";
import { getChangeLabel } from "../../domain/presentation/difference-text.ts";
import {
  escapeSegments,
  looksAlike,
  splitHiddenCharacters,
} from "../../domain/presentation/hidden-characters.ts";
import { formatCount } from "../../domain/presentation/json.ts";
import {
  type DiffLine,
  diffLines,
  getLineText,
  groupHunks,
  hasIgnoredSpacing,
  trimLineEnding,
} from "../../domain/presentation/line-diff.ts";
import { formatViewInline } from "../../domain/presentation/view.ts";
import { formatJson, type Style, sanitizeLine } from "./terminal.ts";
import { formatView } from "./view-text.ts";

export type LabeledLines = [label: string, lines: string[], style?: Style];

const lineStyles: Record<DiffLine["kind"], [sign: string, style?: Style]> = {
  same: [" "],
  respaced: ["~"],
  removed: ["-", "red"],
  added: ["+", "green"],
};

export function formatDifference(difference: Difference): LabeledLines[] {
  const location = difference.location.map(({ key, label }) => key ?? label).join(" › ");
  return [
    [getChangeLabel(difference).toLowerCase(), [`│ ${sanitizeLine(location)}`]],
    ...formatChange(difference),
  ];
}

function formatChange(change: Change): LabeledLines[] {
  switch (change.kind) {
    case "reordered":
      return [["", [`│ ${sanitizeLine(change.description)}`]]];
    case "removed":
      return [["  was", formatView(change.view), "red"]];
    case "added":
      return [["  now", formatView(change.view), "green"]];
    case "replaced": {
      const { before, after } = change;
      const isExact = looksAlike(formatViewInline(before), formatViewInline(after));
      const [was = [], now = []] = [before, after].map((view) =>
        isExact && "value" in view ? [`│ ${formatJson(view.value)}`] : formatView(view),
      );
      return [
        ["  was", was, "red"],
        ["  now", now, "green"],
      ];
    }
    default:
      return formatLineDiff(change.before, change.after, change.kind === "sql");
  }
}

function formatLineDiff(before: string, after: string, isSql: boolean): LabeledLines[] {
  const lines = diffLines(before, after, isSql);
  const numberWidth = String(lines.length).length;
  const formatLine = (line: DiffLine): LabeledLines => {
    const [sign, style] = lineStyles[line.kind];
    const number = String(line.afterNumber ?? line.beforeNumber).padStart(numberWidth);
    // If only white space changed, a no-break space or a CR must show.
    const isExact = line.segments.some(({ text, isChanged }) => isChanged && !text.trim());
    const lineText = getLineText(line);
    const text = isExact ? lineText.replace(/\n$/, "↵") : trimLineEnding(lineText);
    return [
      "",
      [`│ ${sign} ${number} │ ${escapeSegments(splitHiddenCharacters(text, { isExact }))}`],
      style,
    ];
  };
  const rows = groupHunks(lines).flatMap(({ hasChanges, lines }): LabeledLines[] =>
    hasChanges
      ? lines.map(formatLine)
      : [["", [`(${formatCount(lines.length, "more line")})`], "dim"]],
  );
  const note = "(spacing between tokens changed too, and is not shown)";
  return hasIgnoredSpacing(lines, before) ? [...rows, ["", [note], "dim"]] : rows;
}
