import type { FieldFormats } from "../config/display.ts";
import type { Json } from "../values.ts";
import { type Column, createRowNamer, isNameColumn, listColumns } from "./columns.ts";
import {
  type Cursor,
  createCursor,
  getChildCursor,
  getDescendantCursor,
  getFormat,
  getTableKey,
} from "./display-rules.ts";
import { formatKey, isGroup, isObject, type JsonObject, type Path } from "./json.ts";
import { formatAmount, sumAmounts } from "./money.ts";
import { getReading } from "./readings.ts";
import {
  type Entry,
  type GroupView,
  getViewSize,
  type ScalarView,
  type TableColumn,
  type TableView,
  type TextView,
  type View,
} from "./view.ts";

const maxScalarLength = 200;
const maxColumns = { inferred: 16, configured: 64 };
/** Text that could be mistaken for another type, or that has white space at an end. */
const ambiguousTextPattern = /^(-?\d+(\.\d+)?|true|false|null|“.*”)$|^\s|\s$/s;
const sqlKeywords = "SELECT|INSERT|UPDATE|DELETE|MERGE|WITH|CREATE|ALTER|DROP|TRUNCATE|GRANT|BEGIN";
const sqlStartPattern = new RegExp(`^(?:\\s|--.*\\n)*(${sqlKeywords})[\\s;]`, "i");
const codeKeyPattern = /(^|[_.-])(query|script|command|cmd|statement|diff|patch|html|yaml)$/i;
const mailBodyKeys = ["text", "body", "html"];

export function presentValue(value: Json, formats?: FieldFormats): View {
  return presentCursor(createCursor(value, formats));
}

export function presentCursor(cursor: Cursor): View {
  const { value } = cursor;
  if (typeof value === "string") {
    const kind = getTextKind(cursor, value);
    return kind ? { kind, value } : presentScalar(cursor);
  }
  if (!isGroup(value)) return presentScalar(cursor);
  return Array.isArray(value)
    ? presentArray(cursor, value)
    : presentObject(cursor, value as JsonObject);
}

function presentScalar(cursor: Cursor): ScalarView {
  const { value } = cursor;
  if (typeof value === "object" || value === "") {
    const name = value === null ? "no value" : value === "" ? "empty text" : "no fields";
    const text = Array.isArray(value) ? "empty list" : name;
    return { kind: "scalar", value, text, isEmpty: true };
  }
  const isAmbiguous = typeof value === "string" && ambiguousTextPattern.test(value);
  const text = isAmbiguous ? `“${value}”` : String(value);
  return { kind: "scalar", value, text, isEmpty: false, reading: getReading(cursor) };
}

/** Returns undefined for text that is a scalar. Line numbers cannot mislead, so code is inferred freely. */
function getTextKind(cursor: Cursor, text: string): TextView["kind"] | undefined {
  const type = getFormat(cursor)?.type;
  if (text.trim() === "" && text.length <= maxScalarLength && !text.includes("\n"))
    return undefined;
  if (type === "code" || type === "sql") return type;
  const isScalar = text.length <= maxScalarLength && !text.includes("\n");
  if (type) return isScalar ? undefined : "text";
  const key = String(cursor.key);
  const keyword = sqlStartPattern.exec(text.slice(0, 5000))?.[1];
  const isCodeKey = codeKeyPattern.test(key) || /sql$/i.test(key);
  if (keyword && (isCodeKey || (text.includes("\n") && /^[A-Z]+$/.test(keyword)))) return "sql";
  if (isScalar) return undefined;
  if (keyword && /;\s*$/.test(text.slice(-20))) return "sql";
  return isCodeKey || /^#!|\n[ \t]+\S[^\n]*\n[ \t]+\S/.test(text.slice(0, 5000)) ? "code" : "text";
}

function presentObject(cursor: Cursor, object: JsonObject): GroupView {
  const entries = Object.keys(object).map((key) => presentField(cursor, key));
  const size = sumSizes(entries.map(({ view }) => view)) + 1;
  const isBody = ({ path }: Entry): boolean =>
    mailBodyKeys.includes(path[0] as string) && typeof object[path[0] as string] === "string";
  const hasMailShape = Object.hasOwn(object, "to") && Object.hasOwn(object, "subject");
  const isMail = getFormat(cursor)?.type === "mail" || hasMailShape;
  if (!isMail || !entries.some(isBody)) return { kind: "fields", entries, size };
  const headers = entries.filter((entry) => !isBody(entry));
  return { kind: "mail", entries: headers, bodies: entries.filter(isBody), size };
}

/** Joins a chain of objects with one field each, such as `spec › template › spec`, into one label. */
function presentField(parent: Cursor, key: string): Entry {
  const path = [key];
  let cursor = getChildCursor(parent, key);
  while (isObject(cursor.value) && !getFormat(cursor)) {
    const [onlyKey, otherKey] = Object.keys(cursor.value);
    if (onlyKey === undefined || otherKey !== undefined) break;
    path.push(onlyKey);
    cursor = getChildCursor(cursor, onlyKey);
  }
  return { path, label: formatLabel(path), view: presentCursor(cursor) };
}

function formatLabel(path: Path): string {
  return path.map(formatKey).join(" › ");
}

function presentArray(cursor: Cursor, items: Json[]): View {
  const table = items.every(isObject) ? presentTable(cursor, items) : undefined;
  if (table) return table;
  const views = items.map((_, index) => presentCursor(getChildCursor(cursor, index)));
  if (views.every((view) => view.kind === "scalar")) return { kind: "list", items: views };
  const getRowName = createRowNamer(items, getTableKey(cursor));
  const entries = views.map((view, index) => ({
    path: [index],
    label: formatKey(index),
    name: isObject(items[index]) ? getRowName(index) : undefined,
    view,
  }));
  return { kind: "fields", entries, size: sumSizes(views) + 1 };
}

/** Without a configured format, only rows of one shape with short values make a table. */
function presentTable(cursor: Cursor, objects: JsonObject[]): TableView | undefined {
  const isConfigured = getFormat(cursor)?.type === "table";
  if ((!isConfigured && objects.length < 2) || !objects.every(isGroup)) return undefined;
  const columns = listColumns(objects);
  const values = columns.flatMap((column) => [...column.values.values()]);
  const isShort = (value: Json): boolean =>
    typeof value === "string"
      ? value.length <= maxScalarLength && !value.includes("\n")
      : !isGroup(value);
  const isShortCell = (value: Json): boolean =>
    isShort(value) || (Array.isArray(value) && value.length <= 5 && value.every(isShort));
  const density = values.length / (columns.length * objects.length);
  const fitsTable = isConfigured
    ? columns.length <= maxColumns.configured && density >= 0.1
    : columns.length <= maxColumns.inferred &&
      density >= 0.7 &&
      columns.every(({ path }) => path.length <= 2) &&
      values.every(isShortCell);
  if (!fitsTable) return undefined;

  const rows = objects.map((_, rowIndex) => {
    const rowCursor = getChildCursor(cursor, rowIndex);
    return columns.map(({ path, values }) =>
      values.has(rowIndex) ? presentCursor(getDescendantCursor(rowCursor, path)) : undefined,
    );
  });
  const nameColumn = columns.find(isNameColumn);
  return {
    kind: "table",
    columns: columns.map((column, columnIndex) =>
      presentColumn(
        column,
        column === nameColumn,
        rows.flatMap((row) => row[columnIndex] ?? []),
      ),
    ),
    rows,
    size: sumSizes(rows.flat()),
  };
}

function presentColumn({ path }: Column, isName: boolean, cells: View[]): TableColumn {
  const amounts = cells.flatMap((cell) => (cell.kind === "scalar" && cell.reading?.amount) || []);
  const isMoney = amounts.length === cells.length;
  const isNumber = (cell: View): boolean =>
    cell.kind === "scalar" && (typeof cell.value === "number" || cell.isEmpty);
  return {
    path,
    label: formatLabel(path),
    isName,
    isNumeric: isMoney || cells.every(isNumber),
    totals: isMoney ? sumAmounts(amounts).map(formatAmount) : [],
  };
}

function sumSizes(views: (View | undefined)[]): number {
  return views.reduce((total, view) => total + getViewSize(view), 0);
}
