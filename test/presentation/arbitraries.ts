import * as fc from "fast-check";
import type { FieldFormats } from "../../domain/config/display.ts";
import type { View } from "../../domain/presentation/view.ts";

export const propertyOptions = { seed: 17, numRuns: 400 };

/** Keys and values that select each kind of view. */
const key = fc.constantFrom(
  "id",
  "name",
  "to",
  "subject",
  "text",
  "sql",
  "amount_cents",
  "created_at",
  "a/b",
  "",
  "__proto__",
);
const leaf = fc.oneof(
  fc.constantFrom(
    null,
    true,
    false,
    "",
    "1",
    " ",
    "EUR",
    "Ann",
    "Bob",
    1_905_256_800,
    0.5,
    "2030-05-17T14:00:00Z",
  ),
  fc.constantFrom("SELECT 1\nFROM a", "SELECT  1 FROM a", "one\ntwo", "x ".repeat(120)),
  fc.integer({ min: -3, max: 300 }),
);

export const { json } = fc.letrec<any>((tie) => ({
  json: fc.oneof(
    { maxDepth: 4, depthSize: "large" },
    leaf,
    tie("object"),
    tie("rows"),
    tie("mail"),
    fc.array(tie("json"), { maxLength: 5 }),
  ),
  object: fc.array(fc.tuple(key, tie("json")), { maxLength: 4 }).map(Object.fromEntries),
  mail: fc.record({ text: leaf, to: tie("json"), subject: leaf }, { noNullPrototype: true }),
  rows: fc
    .array(
      fc.oneof(
        { weight: 5, arbitrary: fc.record({ id: leaf, name: leaf, to: fc.record({ id: leaf }) }) },
        { weight: 1, arbitrary: fc.record({ to: leaf, subject: leaf, text: tie("json") }) },
      ),
      { maxLength: 5 },
    )
    .map((rows) => JSON.parse(JSON.stringify(rows))),
}));

export const formats: fc.Arbitrary<FieldFormats> = fc.dictionary(
  fc.constantFrom("", "/*", "/*/*", "/*/id", "/*/*/*"),
  fc.constantFrom(
    { type: "money", currency: "EUR", unit: "minor" },
    { type: "money", currency: "/name", unit: "major" },
    { type: "time", unit: "seconds" },
    { type: "table" },
    { type: "table", key: "/id" },
    { type: "mail" },
    { type: "sql" },
    { type: "text" },
  ),
);

/** Rebuilds the JSON that `view` shows, from nothing but the view. */
export function rebuildValue(view: View): any {
  if ("value" in view) return view.value;
  if (view.kind === "list") return view.items.map(rebuildValue);
  if (view.kind === "table")
    return view.rows.map((row) =>
      buildContainer(
        view.columns.flatMap(({ path }, index) => (row[index] ? [{ path, view: row[index] }] : [])),
      ),
    );
  return buildContainer([...view.entries, ...(view.bodies ?? [])]);
}

function buildContainer(entries) {
  if (typeof entries[0]?.path[0] === "number") return entries.map(({ view }) => rebuildValue(view));
  const groups = Map.groupBy(entries, ({ path }) => path[0]);
  return Object.fromEntries(
    Array.from(groups, ([key, group]: any) => [
      key,
      group[0].path.length === 1
        ? rebuildValue(group[0].view)
        : buildContainer(group.map(({ path, view }) => ({ path: path.slice(1), view }))),
    ]),
  );
}

/** Every scalar and empty container, as JSON. */
export function listLeaves(value): string[] {
  const isLeaf = typeof value !== "object" || value === null || Object.keys(value).length === 0;
  return isLeaf ? [JSON.stringify(value)] : Object.values(value).flatMap(listLeaves);
}
