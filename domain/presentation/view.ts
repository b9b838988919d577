import type { Json } from "../values.ts";
import type { Path } from "./json.ts";
import type { Reading } from "./readings.ts";

// What the inbox and the CLI draw. A view holds every value of the JSON that it presents.

/** A number, a boolean, null, an empty array or object, or one short line of text. */
export interface ScalarView {
  kind: "scalar";
  value: Json;
  /** The stored value as text, in quotes if it could be mistaken for another. */
  text: string;
  /** `text` names an empty value, such as "empty list". */
  isEmpty: boolean;
  reading?: Reading;
}

/** `code` and `sql` have numbered lines. */
export interface TextView {
  kind: "text" | "code" | "sql";
  value: string;
}

export interface Entry {
  /** From the parent. It has several keys where each object on the way has only one. */
  path: Path;
  label: string;
  /** What identifies an item of an array, such as a container's name. */
  name?: string;
  view: View;
}

/** The members of an object or an array. Those of a `mail` are its headers. */
export interface GroupView {
  kind: "fields" | "mail";
  entries: Entry[];
  bodies?: Entry[];
  size: number;
}

/** An array of scalars. */
export interface ListView {
  kind: "list";
  items: ScalarView[];
}

export interface TableColumn {
  path: Path;
  label: string;
  isNumeric: boolean;
  /** The column names its rows, as a payee does. */
  isName: boolean;
  /** One for each currency, if every cell is a configured amount. */
  totals: string[];
}

export interface TableView {
  kind: "table";
  columns: TableColumn[];
  /** A cell is undefined where the row lacks the field. */
  rows: (View | undefined)[][];
  size: number;
}

export type View = ScalarView | TextView | GroupView | ListView | TableView;

/** Approximates the cost of drawing `view`, in values. */
export function getViewSize(view: View | undefined): number {
  if (!view || view.kind === "scalar") return 1;
  if (view.kind === "list") return view.items.length;
  return "size" in view ? view.size : Math.ceil(view.value.length / 40);
}

/** A scalar on one line: `EUR 12.99 (stored 1299)`. */
export function formatScalar({ reading }: ScalarView, storedText: string): string {
  if (!reading) return storedText;
  return reading.source === "configured"
    ? `${reading.text} (stored ${storedText})`
    : `${storedText} (${reading.source === "inferred" ? "= " : ""}${reading.text})`;
}

/** Every key and value of `view` as plain text, without structure or escapes. */
export function formatViewInline(view: View | undefined): string {
  if (!view) return "";
  if (view.kind === "scalar") return formatScalar(view, view.text);
  if ("value" in view) return view.value;
  if (view.kind === "list") return view.items.map(formatViewInline).join(", ");
  if (view.kind === "table") {
    const rows = view.rows.map((row) => row.map(formatViewInline));
    return [view.columns.map(({ label }) => label), ...rows]
      .map((row) => row.join("  "))
      .join("\n");
  }
  return [...view.entries, ...(view.bodies ?? [])]
    .map((entry) => `${entry.label}  ${formatViewInline(entry.view)}`)
    .join("\n");
}
