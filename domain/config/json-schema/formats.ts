import { createRequire } from "node:module";
import type { Format } from "ajv";

const require = createRequire(import.meta.url);

function createIntegerFormat(minimum: number, exclusiveMaximum: number): Format {
  return {
    type: "number",
    validate: (value: number) =>
      Number.isInteger(value) && value >= minimum && value < exclusiveMaximum,
  };
}

/** The formats of ajv-formats, and the sized integers that schema generators emit. */
export function createFormats(): Record<string, Format> {
  const { fullFormats } =
    require("ajv-formats/dist/formats.js") as typeof import("ajv-formats/dist/formats.js");
  const { source, flags } = fullFormats.url as RegExp;
  // The same language without quadratic backtracking: `\S+` already covers `:password`, and no
  // path can fail to match once whitespace is excluded.
  const urlPattern = new RegExp(source.replace(String.raw`\S+(?::\S*)?@`, String.raw`\S+@`), flags);
  const formats: Record<string, Format> = {
    ...fullFormats,
    url: (text: string) => !/\s/.test(text) && urlPattern.test(text),
    uint: createIntegerFormat(0, Infinity),
  };
  for (const bits of [8, 16, 32, 64, 128]) {
    formats[`uint${bits}`] = createIntegerFormat(0, 2 ** bits);
    formats[`int${bits}`] ??= createIntegerFormat(-(2 ** (bits - 1)), 2 ** (bits - 1));
  }
  return formats;
}
