import type { Json } from "../../client/index.ts";
import { presentValue } from "../../domain/presentation/present-value.ts";
import type { View } from "../../domain/presentation/view.ts";
import { formatViewLines } from "../../domain/presentation/view-lines.ts";

const labelWidth = 15;

/** Formats untrusted JSON in its default view. */
export function formatUserJson(value: Json | undefined): string[] {
  return value === undefined ? [] : formatView(presentValue(value));
}

/** Formats `view` for the terminal's value column, behind a `│` gutter. */
export function formatView(view: View): string[] {
  return formatViewLines(view, "│ ", (process.stdout.columns || 200) - labelWidth);
}
