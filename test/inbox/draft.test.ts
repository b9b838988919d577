import { expect, test } from "vitest";
import { setValueAtPath } from "../../domain/pointers.ts";
import {
  buildRevision,
  createDraft,
  type Draft,
  listConflicts,
  rebaseDraft,
} from "../../inbox/editor/draft.ts";
import {
  parseJsonInput,
  parseNumberInput,
  restoreLineEndings,
} from "../../inbox/editor/input-parser.ts";

import { parseRefusal } from "../../inbox/editor/refusal.ts";

const inferRowKey = () => undefined;
const rebase = (draft: Draft, round: number, payload: unknown) =>
  rebaseDraft(draft, createPacket(round, payload), inferRowKey);

const createPacket = (round: number, payload: unknown): any => ({
  round,
  action: { operation: "publish", target: "E17", title: "A listing", payload },
});

function createEditedDraft(payload: unknown, path: (string | number)[], value: any) {
  const draft = createDraft(createPacket(1, payload));
  return { ...draft, edited: setValueAtPath(draft.edited, path, value) };
}

test.each([
  "9007199254740993",
  "0.1234567890123456789",
  "1e999",
  "1e-999",
  "1,5",
  "007",
  "0x10",
  "1.",
  "",
])("%j is rejected as a number", (inputText) => {
  expect(parseNumberInput(inputText)).toEqual({ error: expect.any(String) });
});

test.each([
  [" 12.50 ", 12.5],
  ["-3", -3],
  ["0", 0],
  ["9007199254740991", 9007199254740991],
])("%j is the number %d", (inputText, value) => {
  expect(parseNumberInput(inputText)).toEqual({ value });
});

test.each([
  ['{"id":[9007199254740993]}', /digits of 9007199254740993 would change/],
  ['{"to":"a","to":"b"}', /Duplicate key 'to'/],
  ['{"to":', /position 6/],
])("the JSON %s is rejected with its cause", (inputText, cause) => {
  expect(parseJsonInput(inputText).error).toMatch(cause);
});

test("a key named __proto__ is preserved by the JSON editor and the field editor", () => {
  const text = '{"__proto__":{"a":1},"b":2}';
  const { value } = parseJsonInput(text);
  expect(JSON.stringify(value)).toBe(text);
  expect(JSON.stringify(setValueAtPath(value!, ["__proto__", "a"], 5))).toBe(
    '{"__proto__":{"a":5},"b":2}',
  );
});

test("editing text with CRLF line endings keeps them", () => {
  expect(restoreLineEndings("a\r\nb", "a\nb\nc")).toBe("a\r\nb\r\nc");
  expect(restoreLineEndings("a\nb", "a\nb\nc")).toBe("a\nb\nc");
});

test("a revision contains only the fields that were edited", () => {
  expect(buildRevision(createEditedDraft({ a: 1 }, ["Title"], ""))).toEqual({ title: null });
  expect(buildRevision(createEditedDraft({ a: [1, 2] }, ["Content", "a", 1], 3))).toEqual({
    payload: { a: [1, 3] },
  });
});

test.each([
  ["a\r\nb\nc\rd", "a\nbX\nc\nd", "a\r\nbX\nc\rd"],
  ["a\r\nb\nc", "a\nb\nc😀", "a\r\nb\nc😀"],
  ["😀\r\nb\nc", "😀b\nc", "😀b\nc"],
  ["a\r\nb\nc", "a\nb\n\nc", "a\r\nb\n\nc"],
])("in %j, the input %j changes no other line ending", (original, inputText, expected) => {
  expect(restoreLineEndings(original, inputText)).toBe(expected);
});

test("a rebased draft keeps concurrent changes", () => {
  const draft = createEditedDraft({ mine: "a", theirs: "a", gone: 1 }, ["Content", "mine"], "b");
  const rebasedDraft = rebase(draft, 2, { mine: "a", theirs: "c", added: true });
  expect(buildRevision(rebasedDraft)).toEqual({ payload: { mine: "b", theirs: "c", added: true } });
  expect(listConflicts(rebasedDraft, inferRowKey)).toEqual([]);
});

test("a conflict stays through later rounds, until the draft agrees with them", () => {
  const draft = createEditedDraft({ text: "a", list: [1, 2] }, ["Content"], {
    text: "b",
    list: [1, 3],
  });
  const secondRound = rebase(draft, 2, { text: "c", list: [0, 1, 2] });
  const thirdRound = rebase(secondRound, 3, { text: "c", list: [0, 1, 2], other: 1 });
  expect(thirdRound.edited.Content).toEqual({ text: "b", list: [1, 3], other: 1 });
  expect(listConflicts(thirdRound, inferRowKey)).toEqual([
    ["Content", "text"],
    ["Content", "list"],
  ]);
  const edited = setValueAtPath(thirdRound.edited, ["Content", "text"], "c");
  expect(listConflicts({ ...thirdRound, edited }, inferRowKey)).toEqual([["Content", "list"]]);
});

const [alice, bob, carol, dan] = ["Alice", "Bob", "Carol", "Dan"].map((name, index) => ({
  name,
  iban: `DE0${index}`,
  amount: 100,
}));
const [bob5, bob7, carol9] = [
  { ...bob, amount: 5 },
  { ...bob, amount: 7 },
  { ...carol, amount: 9 },
];

// biome-ignore format: one case a line
test.each([
  ["change another row", [alice, bob5, carol], [alice, bob, carol9], [alice, bob5, carol9], []],
  ["remove an earlier row", [alice, bob5, carol], [bob, carol], [bob5, carol], []],
  ["sort and add rows", [alice, bob5, carol], [dan, bob, carol, alice], [dan, bob5, carol, alice], []],
  ["change a row while we add one", [dan, alice, bob, carol], [alice, bob, carol9], [dan, alice, bob, carol9], []],
  ["change the same row", [alice, bob5, carol], [bob7, carol], [bob5, carol], [["Content", 0, "amount"]]],
  ["remove the row that we changed", [alice, bob5, carol], [alice, carol], [alice, carol, bob5], [["Content", 2]]],
  ["change the row that we removed", [alice, carol], [alice, bob7, carol], [alice, carol], [["Content"]]],
  ["add a row while we sort", [carol, bob, alice], [alice, bob, carol, dan], [carol, bob, alice], [["Content"]]],
])("rows merge when others %s", (_, ours, theirs, expectedRows, expectedConflicts) => {
  const draft = rebase(createEditedDraft([alice, bob, carol], ["Content"], ours), 2, theirs);
  expect(draft.edited.Content).toEqual(expectedRows);
  expect(listConflicts(draft, inferRowKey)).toEqual(expectedConflicts);
});

test("incomplete number and JSON input survives a rebase", () => {
  const draft = createDraft(createPacket(1, { n: 1 }));
  const numberInputs = { "/Content/n": "2," };
  expect(rebase({ ...draft, numberInputs }, 2, { n: 5 }).numberInputs).toEqual(numberInputs);
  expect(rebase({ ...draft, numberInputs }, 2, {}).numberInputs).toEqual({});
  const rebasedDraft = rebase({ ...draft, json: '{"n":' }, 2, { n: 5 });
  expect(rebasedDraft.json).toBe('{"n":');
  const completedDraft = { ...rebasedDraft, edited: draft.edited };
  expect(listConflicts(completedDraft, inferRowKey)).toEqual([["Content", "n"]]);
});

test.each([
  ["/payload/rows/0/a~1b: must be <= 5.", ["Content", "rows", 0, "a/b"], "Must be at most 5."],
  [
    "/payload/rows/0: must have required property 'to'.",
    ["Content", "rows", 0],
    "Needs the field to.",
  ],
  ["/notAfter: has already passed.", ["Not after"], "Has already passed."],
  ["/digest: the review is now in round 2.", undefined, "/digest: the review is now in round 2."],
])("the error %j is located and reworded", (errorMessage, path, message) => {
  const { edited } = createDraft(createPacket(1, { rows: [{ "a/b": 9 }] }));
  expect(parseRefusal(errorMessage, edited)).toEqual({ path, message });
});
