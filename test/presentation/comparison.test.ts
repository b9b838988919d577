import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compareValues } from "../../domain/presentation/compare-values.ts";
import { formatLocation } from "../../domain/presentation/difference-text.ts";
import { diffLines, getLineText, hasIgnoredSpacing } from "../../domain/presentation/line-diff.ts";
import { comparePackets } from "../../domain/presentation/packet-parts.ts";
import { diffWords } from "../../domain/presentation/word-diff.ts";
import { createPayments, createSql } from "../support/sample-payloads.ts";
import { formats, json, listLeaves, propertyOptions, rebuildValue } from "./arbitraries.ts";

const summarize = (differences) =>
  differences.map((difference) => `${difference.kind} ${formatLocation(difference)}`);
const getChangedSegments = (before: string, after: string) =>
  diffWords(before, after).filter((segment) => segment.before !== segment.after);
const listChangedTokens = (lines) =>
  lines.flatMap(({ kind, segments }) =>
    segments.filter(({ isChanged }) => isChanged).map(({ text }) => `${kind} ${text}`),
  );

/** Applies random edits throughout `value`, so that most of it still matches. */
function mutateValue(value, draw) {
  const choice = draw(fc.nat, 11);
  if (choice === 11) return draw(() => json);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, child]) => [key, mutateValue(child, draw)]);
  if (choice === 10) entries.reverse();
  if (choice === 9) entries.shift();
  if (choice === 8) entries.push(["extra", entries[0]?.[1] ?? 1]);
  return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
}

test("a comparison omits no difference, and invents none", async () => {
  const listScalars = (value) => listLeaves(value).filter((leaf) => leaf !== "[]" && leaf !== "{}");
  const listSide = (differences, side, kind) =>
    differences.flatMap((difference) => {
      const version = difference.kind === kind ? difference.view : difference[side];
      return version === undefined
        ? []
        : listScalars(typeof version === "string" ? version : rebuildValue(version));
    });
  await fc.assert(
    fc.property(json, formats, fc.gen(), (before: any, fieldFormats, draw) => {
      const after = mutateValue(before, draw);
      const differences = compareValues(before, after, fieldFormats);
      expect(differences.length === 0).toBe(JSON.stringify(before) === JSON.stringify(after));
      // The values before, less those shown as removed, are the values after, less those shown as added.
      expect([...listScalars(before), ...listSide(differences, "after", "added")].sort()).toEqual(
        [...listScalars(after), ...listSide(differences, "before", "removed")].sort(),
      );
    }),
    { ...propertyOptions, numRuns: 1000 },
  );
});

const [alice, bob, carol] = [
  { payee: "Alice", iban: "DE01", currency: "EUR", amount: 100 },
  { payee: "Bob", iban: "DE02", currency: "EUR", amount: 100 },
  { payee: "Carol", iban: "DE03", currency: "EUR", amount: 300 },
];
const numberRows = (rows) => rows.map((row, index) => ({ id: index + 1, ...row }));

test.each([
  [
    "a removal and a rise",
    [alice, bob, carol],
    [bob, { ...carol, amount: 900 }],
    ["removed Alice", "replaced Carol › amount"],
  ],
  [
    "another payee with the same amount",
    [alice, carol],
    [bob, carol],
    ["removed Alice", "added Bob"],
  ],
  ["a changed account", [alice, bob], [alice, { ...bob, iban: "XX" }], ["replaced Bob › iban"]],
  [
    "two payments to one payee",
    [alice, { ...alice, amount: 7 }, bob],
    [{ ...alice, amount: 8 }, alice, bob],
    ["replaced Alice (#1) › amount", "reordered Alice (#1)"],
  ],
  ["a move", [alice, bob, carol], [carol, alice, bob], ["reordered Carol"]],
  [
    "renumbered rows",
    numberRows([alice, bob, carol]),
    numberRows([bob, carol]),
    ["removed Alice · 1", "replaced Bob · 1 › id", "replaced Carol · 2 › id"],
  ],
  [
    "renumbered rows with no column of names",
    numberRows(
      [{ memo: "Rent" }, { memo: "Power" }].map((row, index) => ({ ...row, iban: `D${index}` })),
    ),
    numberRows([{ memo: "Power", iban: "D1" }]),
    ["removed Rent · 1", "replaced Power · 1 › id"],
  ],
  [
    "sorting rows that are arrays",
    [alice, bob, carol].map(Object.values),
    [{ ...carol, amount: 900 }, bob, alice].map(Object.values),
    ["replaced Carol › #4", "reordered Carol", "reordered Bob"],
  ],
  [
    "sorting rows beside a null",
    [alice, bob, null],
    [{ ...bob, amount: 1 }, { ...alice, amount: 2 }, null],
    ["replaced Bob › amount", "replaced Alice › amount", "reordered Bob"],
  ],
  [
    "a changed debit",
    [4000, 4100].map((account) => ({ account, debit: 5 })),
    [4000, 4100].map((account, index) => ({ account, debit: 5 + index })),
    ["replaced 4100 › debit"],
  ],
  ["an inserted argument", ["rm", "-v", "a", "b"], ["rm", "-r", "-v", "a", "b"], ["added #2"]],
  ["a changed field order", { tenant: 1, created: -1 }, { created: -1, tenant: 1 }, ["reordered "]],
  [
    "keys of Object.prototype",
    {},
    JSON.parse('{"__proto__":1,"constructor":2}'),
    ["added __proto__", "added constructor"],
  ],
])("the differences after %s name their rows", (_, before, after, expected) => {
  expect(summarize(compareValues(before, after))).toEqual(expected);
});

test("a configured key decides which rows are the same", () => {
  const [before, after] = [
    [alice, bob],
    [{ ...alice, iban: "XX" }, bob],
  ];
  expect(summarize(compareValues(before, after, { "": { type: "table", key: "/iban" } }))).toEqual([
    "removed Alice · DE01",
    "added Alice · XX",
  ]);
});

test("rows that share a configured key are not paired by position", () => {
  const table = { "": { type: "table", key: "/currency" } } as const;
  expect(summarize(compareValues([alice, bob], [{ ...bob, amount: 1 }], table))).toEqual([
    "removed Alice · EUR",
    "replaced Bob · EUR › amount",
  ]);
});

test("a long key or row name keeps its end, where paths differ", () => {
  const address = `${"module.network.".repeat(12)}aws_db_instance.production`;
  for (const createValue of [(size) => ({ [address]: size }), (size) => [{ address, size }]])
    expect(summarize(compareValues(createValue(1), createValue(2)))).toEqual([
      expect.stringMatching(/^replaced module\.network.*….*aws_db_instance\.production/),
    ]);
});

test("a list that is sorted again has one change of order, after the real changes", () => {
  const rows = createPayments(500);
  const sorted = rows
    .with(321, { ...rows[321], amount: 1 })
    .toSpliced(123, 1)
    .sort((a, b) => a.amount - b.amount);
  expect(summarize(compareValues(rows, sorted))).toEqual([
    "removed Dmitri Eze 123",
    "replaced Bob García 321 › amount",
    "reordered ",
  ]);
  const names = rows.map(({ payee }) => payee);
  expect(summarize(compareValues(names, names.slice(1).sort()))).toEqual([
    "removed #1",
    "reordered ",
  ]);
});

test("a comparison of packets finds a fact that two dependencies share, and the destination", () => {
  const createPacket = (total, fingerprint): any => ({
    action: { operation: "refund", target: "1", payload: {} },
    destination: { name: "bank", type: "http", fingerprint },
    contexts: [
      { key: "order:1", reason: "Required.", fields: ["/total"], facts: { "/total": total } },
      { key: "order:1", reason: "Chosen.", fields: ["/note"], facts: { "/note": "Gift" } },
    ],
  });
  expect(summarize(comparePackets(createPacket(1, "a"), createPacket(2, "b")))).toEqual([
    "replaced Destination › settings checksum",
    "replaced Facts of order:1 › total",
  ]);
});

test("word and line diffs concatenate to their inputs, and report any change", async () => {
  const unit = fc.constantFrom(
    "a",
    "word",
    " ",
    "\n",
    "\n",
    "\r",
    "14:00",
    "\u200b",
    "😀",
    "語",
    "'",
    "--",
    ";",
  );
  const text = fc.string({ unit, maxLength: 60, size: "max" });
  const joinLines = (lines, omittedKind) =>
    lines
      .filter(({ kind }) => kind !== omittedKind)
      .map(getLineText)
      .join("");
  await fc.assert(
    fc.property(text, text, text, text, (head, left, right, tail) => {
      const [before, after] = [head + left + tail, head + right + tail];
      const segments = diffWords(before, after);
      expect(segments.map((segment) => segment.before).join("")).toBe(before);
      expect(segments.map((segment) => segment.after).join("")).toBe(after);
      const lines = diffLines(before, after);
      expect([joinLines(lines, "added"), joinLines(lines, "removed")]).toEqual([before, after]);

      const sqlLines = diffLines(before, after, true);
      expect(joinLines(sqlLines, "removed")).toBe(after);
      const hasChanges = listChangedTokens(sqlLines).length > 0;
      if (before.replace(/\s/g, "") !== after.replace(/\s/g, "")) expect(hasChanges).toBe(true);
      expect(hasChanges || hasIgnoredSpacing(sqlLines, before)).toBe(before !== after);
    }),
    { ...propertyOptions, numRuns: 200 },
  );
});

test.each([
  ["at 14:00 today", "at 15:00 today", "14:00", "15:00"],
  ["pay 1,200.50 now", "pay 1,200.60 now", "1,200.50", "1,200.60"],
  ["add 500 now", "add -500 now", "500", "-500"],
  ["use 9f3a77c1.", "use 9e3b77c2.", "9f3a77c1", "9e3b77c2"],
  ["by 2030-05-17T14:00Z", "by 2030-06-17T15:00Z", "2030-05-17T14:00Z", "2030-06-17T15:00Z"],
  ["in the East Room.", "in the Great Hall.", "East Room", "Great Hall"],
  ["paypal", "paypal\u200b", "", "\u200b"],
  ["a b", "a  b", "", " "],
  ["東の部屋です", "西の部屋です", "東", "西"],
])("%j to %j replaces whole values, and nothing else", (from, to, before, after) => {
  expect(getChangedSegments(from, to)).toEqual([{ before, after }]);
});

test("two words changed far apart in a long text are found as two words", () => {
  const middle = "lorem ipsum ".repeat(20_000);
  expect(getChangedSegments(`one ${middle}two`, `three ${middle}four`)).toEqual([
    { before: "one", after: "three" },
    { before: "two", after: "four" },
  ]);
});

test.each([
  ["indented", (sql) => sql.replaceAll("\n  ", "\n\t").replaceAll(" = ", "=")],
  ["joined", (sql) => sql.replaceAll("\n  ", " ")],
  ["split", (sql) => sql.replaceAll(", ", ",\r\n    ").replaceAll(";", "\n;")],
])("in 300 lines of SQL that are %s anew, only a dropped WHERE is a change", (_, respace) => {
  const sql = createSql(100);
  const lines = diffLines(sql, respace(sql.replace("\n  WHERE id = 4057", "")), true);
  expect(listChangedTokens(lines)).toEqual(["removed WHERE id = 4057"]);
  expect(hasIgnoredSpacing(lines, sql)).toBe(true);
});

test.each([
  ["SET a = 'x y'", "SET a = 'x  y'"],
  ["DELETE FROM a -- old\nWHERE b", "DELETE FROM a -- old WHERE b"],
  ["SELECT a b", "SELECT ab"],
  ["SELECT 'a' 'b'", "SELECT 'a''b'"],
  ["SET a = 'it\\'s x'", "SET a = 'it\\'s  x'"],
  ["SET a = 'x\\', b = 'y z'", "SET a = 'x\\', b = 'y  z'"],
  ["SET a = $$x y$$", "SET a = $$x  y$$"],
  ["DO $f$ $$ x y $f$", "DO $f$ $$ x  y $f$"],
  ["DROP TABLE [a b]", "DROP TABLE [a  b]"],
  ["DELETE FROM a // old\nWHERE b", "DELETE FROM a // old WHERE b"],
])("white space that changes the meaning of %j is a change", (before, after) => {
  expect(listChangedTokens(diffLines(before, after, true))).not.toEqual([]);
});

test("many scattered changes stay separate", () => {
  const before = Array.from({ length: 2000 }, (_, index) => `line ${index}\n`);
  const after = before.map((line, index) => (index % 4 === 0 ? `other ${index}x\n` : line));
  expect(
    diffLines(before.join(""), after.join("")).filter(({ kind }) => kind === "same"),
  ).toHaveLength(1500);
});
