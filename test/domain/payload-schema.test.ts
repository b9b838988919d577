import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { validateInput } from "../../domain/api/validation.ts";
import { Configuration } from "../../domain/config/configuration.ts";
import { validatePayload } from "../../domain/config/payload-schema.ts";
import type { Json } from "../../domain/values.ts";

const draft07 = "http://json-schema.org/draft-07/schema#";

function loadSchema(schema: Json) {
  validateInput(Configuration, {
    policies: { p: { rule: "none" } },
    destinations: { d: { type: "caller" } },
    operations: { o: { policy: "p", destination: "d", schema } },
  });
}

function isValid(schema: Json, payload: Json) {
  try {
    validatePayload(schema, payload);
    return true;
  } catch (error) {
    expect((error as Error).message).toMatch(/^\/payload\S*: (must|should) /);
    return false;
  }
}

describe("a schema loads, and is enforced", () => {
  const tuple = { items: [{ type: "string" }], additionalItems: false };
  test.each<[schema: any, valid: Json, invalid: Json]>([
    [{ $schema: draft07, ...tuple }, ["a"], ["a", "b"]],
    [{ $schema: "https://json-schema.org/draft-07/schema", ...tuple }, ["a"], [1]],
    [{ $schema: "http://json-schema.org/draft-06/schema#", ...tuple }, ["a"], [1]],
    [{ $schema: "https://json-schema.org/draft/2019-09/schema", ...tuple }, ["a"], [1]],
    [
      {
        $schema: "http://json-schema.org/draft-04/schema#",
        id: "a",
        maximum: 5,
        exclusiveMaximum: true,
      },
      4,
      5,
    ],
    [{ $schema: draft07, definitions: { n: { type: "number" } }, $ref: "#/definitions/n" }, 1, "a"],
    [{ $schema: draft07, dependentRequired: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
    [{ $schema: draft07, id: "a", tsType: "Amount", type: "number" }, 1, "a"],
    [
      { $schema: draft07, properties: { schema: { $ref: draft07 } } },
      { schema: {} },
      { schema: 1 },
    ],
    [{ type: "string", "x-order": 1, example: "a", markdownDescription: "b" }, "a", 1],
    [{ format: "uint32" }, 2 ** 32 - 1, 2 ** 32],
    [{ format: "uint8" }, 0, -1],
    [{ type: "string", format: "phone" }, "555", 5],
    [{ format: "date", formatMinimum: "2030-01-01" }, "2030-05-17", "2029-05-17"],
    [{ multipleOf: 0.01 }, 19.99, 19.991],
    [{ multipleOf: 0.01 }, -1234567890.07, 1e-9],
    [{ multipleOf: 0.05 }, 4.35, 4.36],
    [{ multipleOf: 3 }, 3e21, 1e22],
    [
      { uniqueItems: true },
      [1, "1", [1], null, "null"],
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
    ],
    [{ pattern: "^(?!admin)\\w+$" }, "ada", "admin"],
    [{ pattern: "^(a|b)\\1$" }, "aa", "ab"],
    [{ pattern: "^[a-z]\\_$" }, "a_", "a"],
    [{ allOf: [{ pattern: "a" }, { pattern: "b" }] }, "ab", "a"],
    [{ format: "url" }, "https://ada:pw@example.com:8080/a?b", "http://10.0.0.1/"],
  ])("%j", (schema, valid, invalid) => {
    loadSchema(schema);
    expect([isValid(schema, valid), isValid(schema, invalid)]).toEqual([true, false]);
  });
});

test.each<[schema: any, expectedMessage: string]>([
  [{ requierd: ["a"] }, '"requierd" (expected "required")'],
  [{ $schema: draft07, properties: { a: { max_length: 5 } } }, 'expected "maxLength"'],
  [{ $schema: draft07, tpye: "string" }, 'expected "type"'],
  [{ $schema: draft07, prefixItems: [] }, '"prefixItems" is not part of this draft'],
  [{ type: "object", amount: { maximum: 5 } }, 'unknown keyword "amount"'],
  [{ format: "emial" }, 'unknown format "emial"'],
  [{ $schema: draft07, type: "text" }, "schema/type must be"],
  [{ $schema: "https://example.com/schema" }, "expected the URI of draft-04"],
  [{ $ref: "#/$defs/missing" }, "can't resolve reference"],
  [{ pattern: "(" }, "Invalid regular expression"],
  [{ $async: true, type: "string" }, "$async"],
])("the schema %j is refused: %s", (schema, expectedMessage) => {
  expect(() => loadSchema(schema)).toThrow(expectedMessage);
});

test("a pattern matches exactly what it matches in ECMAScript", () => {
  const atoms =
    String.raw`a . \s \S \w \W \d \b \. \\ \/ \u00e9 \u{1F600} \ud83d\ude00 \x41 \0 \cJ \v
    \p{L} \P{Lu} \p{Script=Greek} [^\s] [\S\n] [^\S\n] [\s-] [[:a] [.] [^] [] [\b] [\u00e0-\u00ff]
    [\]] (?<name>a) (?i:a) (?<!a) ^ $ |`.split(/\s+/);
  const characters = [..."aAé😀λ1.:[]\\/-_ \t\n\r\v\b\0\u0085\u00a0\u2028\u200b\ufeff"];
  const term = fc.tuple(fc.constantFrom(...atoms), fc.constantFrom("", "", "*", "+?", "{2}"));
  const texts = fc.array(fc.string({ unit: fc.constantFrom(...characters), maxLength: 3 }));
  fc.assert(
    fc.property(fc.array(term, { minLength: 1, maxLength: 2 }), texts, (terms, samples) => {
      const pattern = `^(?:${terms.flat().join("")})$`;
      let nativePattern: RegExp;
      try {
        nativePattern = new RegExp(pattern, "u");
      } catch {
        return fc.pre(false);
      }
      for (const text of [...characters, ...samples])
        expect(isValid({ pattern }, text), text).toBe(nativePattern.test(text));
    }),
    { numRuns: 200 },
  );
});

describe("a large payload gets a verdict, not a timeout", () => {
  const rows = Array.from({ length: 50_000 }, (_, id) => ({ id }));
  test.each<[name: string, schema: any, payload: Json, expected: boolean]>([
    ["url with colons", { format: "url" }, `http://${":".repeat(200_000)}`, false],
    ["url with at signs", { format: "url" }, `http://${"a@b.cc/".repeat(100_000)} `, false],
    ["quadratic pattern", { pattern: "\\S+@\\S+" }, `${"a".repeat(500_000)} a@b`, true],
    ["exponential pattern", { pattern: "^(a+)+$" }, `${"a".repeat(500_000)}!`, false],
    ["unique objects", { uniqueItems: true }, rows, true],
    ["duplicate objects", { uniqueItems: true }, [{ id: 0 }, ...rows], false],
  ])("%s", (_, schema, payload, expected) => {
    expect(isValid(schema, payload)).toBe(expected);
  });
});

test("validation that has no linear algorithm is interrupted, and the schema still works", () => {
  const schema = { pattern: "^(?=a)(a+)+$" };
  expect(() => validatePayload(schema, `${"a".repeat(60)}!`)).toThrow("exceeds the limit");
  expect(isValid(schema, "aaa")).toBe(true);
});
