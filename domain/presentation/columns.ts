import { formatPointer } from "../pointers.ts";
import type { Json } from "../values.ts";
import { isGroup, isObject, truncateLabel } from "./json.ts";

/** One field of a list of objects. A nested object contributes a column for each of its fields. */
export interface Column {
  /** A JSON Pointer, relative to the row. */
  pointer: string;
  path: string[];
  /** By row index. A row that lacks the field has no entry. */
  values: Map<number, Json>;
}

const idPattern = /(^|[_\W])(id|key|uuid|sku|address|ref|reference|number|code|path|account)$/i;
const camelCaseIdPattern = /[a-z](Id|ID|Key|Number)$/;
const namePattern =
  /(^to|name|title|label|payee|beneficiary|recipient|customer|vendor|supplier|employee|user|email)$/i;
/** An object at a longer pointer is one value, since each of its columns would repeat the pointer. */
const maxParentPointerLength = 200;

/** Returns the columns of `rows`, in the order in which they first appear. A row may be an array. */
export function listColumns(rows: Json[]): Column[] {
  const columns = new Map<string, Column>();
  const addFields = (object: object, rowIndex: number, parent: string, path: string[]): void => {
    for (const [key, value] of Object.entries(object)) {
      const pointer = /[~/]/.test(key) ? parent + formatPointer([key]) : `${parent}/${key}`;
      if (isObject(value) && isGroup(value) && pointer.length <= maxParentPointerLength) {
        addFields(value, rowIndex, pointer, [...path, key]);
        continue;
      }
      const column = columns.get(pointer) ?? { pointer, path: [...path, key], values: new Map() };
      columns.set(pointer, column);
      column.values.set(rowIndex, value);
    }
  };
  for (const [rowIndex, row] of rows.entries())
    if (typeof row === "object" && row !== null) addFields(row, rowIndex, "", []);
  return [...columns.values()];
}

export function isIdColumn({ path }: Column): boolean {
  const key = path.at(-1) ?? "";
  return idPattern.test(key) || camelCaseIdPattern.test(key);
}

export function isNameColumn({ path }: Column): boolean {
  return namePattern.test(path.at(-1) ?? "");
}

function hasText({ values }: Column): boolean {
  return values.values().some((value) => typeof value === "string");
}

/** Whether `column` tells rows apart: most values are distinct, and are text or IDs, not amounts. */
export function isIdentifying(column: Column): boolean {
  const values = [...column.values.values()];
  const allowsNumbers = isIdColumn(column);
  return (
    values.every((value) => (typeof value === "number" ? allowsNumbers : !isGroup(value))) &&
    values.some((value) => typeof value === "string" || typeof value === "number") &&
    new Set(values).size * 2 > values.length
  );
}

/**
 * Returns a function from a row's index to its name, such as `Carol · P-22`. The name has the values
 * of the pointers in `key`, or else of an ID column, after that of a column of names.
 */
export function createRowNamer(
  rows: Json[],
  key?: string[],
): (index: number) => string | undefined {
  const columns = listColumns(rows);
  const candidates = columns
    .filter(({ values }) => values.size * 2 > rows.length)
    .sort((a, b) => a.path.length - b.path.length);
  const identifying = candidates.filter(isIdentifying);
  const idColumns = key
    ? key.flatMap((pointer) => columns.filter((column) => column.pointer === pointer))
    : identifying.filter(isIdColumn).slice(0, 1);
  // A numeric ID may be a line number, which says nothing of the row.
  const nameColumn =
    identifying.find(isNameColumn) ??
    candidates.find(isNameColumn) ??
    (idColumns.some(hasText) ? undefined : identifying.find(hasText));
  const nameColumns = [...new Set([...(nameColumn ? [nameColumn] : []), ...idColumns])];
  return (index) => {
    const parts = nameColumns
      .map(({ values }) => values.get(index))
      .filter((value) => typeof value === "string" || typeof value === "number")
      .map((value) => truncateLabel(String(value).replace(/[\r\n\t]+/g, " ")))
      .filter((part) => part.trim());
    // An ID such as `aws_s3_bucket.logs` already has the name in it.
    const [name = "", ...ids] = parts;
    return (ids.some((id) => id.endsWith(`.${name}`)) ? ids : parts).join(" · ") || undefined;
  };
}
