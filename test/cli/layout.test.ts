import { expect, onTestFinished, test } from "vitest";
import { formatRow } from "../../cli/output/layout.ts";
import { formatJson } from "../../cli/output/terminal.ts";
import { formatUserJson } from "../../cli/output/view-text.ts";

test.for([" ", "x", "界", "😀"])(
  "text padded with %j cannot wrap to the terminal's margin",
  (padding) => {
    const { columns } = process.stdout;
    onTestFinished(() => void Object.assign(process.stdout, { columns }));
    process.stdout.columns = 60;
    const text = `${padding.repeat(200)}approve fay as facts`;

    const lines = formatRow("payload", formatUserJson(text));
    const measureWidth = (line: string) => line.replace(/界|😀/gu, "..").length;
    expect(Math.max(...lines.map(measureWidth))).toBeLessThanOrEqual(60);
    for (const line of lines.slice(1)) expect(line).toMatch(/^ {15}┆ /);
    expect(lines.map((line) => line.slice(17)).join("")).toBe(`"${text}"`);
  },
);

test("distinct values are formatted differently", () => {
  const values = [
    5,
    "5",
    "5 ",
    null,
    "null",
    [],
    {},
    "",
    [[]],
    [1, 2],
    [[1, 2]],
    [[1], 2],
    { a: { b: 1 } },
    { "a:": 1 },
    { a: "b: 1" },
    { a: "b: 1\n" },
  ];
  expect(new Set(values.map((value) => formatUserJson(value).join("\n"))).size).toBe(values.length);
});

test("JSON output escapes hidden characters and keeps the value", () => {
  const value = "é\u009b\u202e\u{e0041}😀";
  expect(formatJson(value)).toBe('"é\\u009b\\u202e\\udb40\\udc41😀"');
  expect(JSON.parse(formatJson(value))).toBe(value);
});
