import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../domain/api/validation.ts";
import { deriveOperationId } from "../../domain/digest.ts";

test("parseJson round-trips any output of JSON.stringify", async () => {
  const roundTripProperty = fc.property(
    fc.jsonValue({ maxDepth: 5, stringUnit: "binary" }),
    (value) => {
      const text = JSON.stringify(value, null, 1);
      expect(JSON.stringify(parseJson(text), null, 1)).toBe(text);
    },
  );
  await fc.assert(roundTripProperty, { seed: 17, numRuns: 500 });
});

test.each(["4.50", "1E2", "2e-3", "6.022e23"])(
  "the number %s is accepted, since only its notation changes",
  (text) => {
    expect(parseJson(text)).toBe(Number(text));
  },
);

test("equal keys in different objects, and JSON inside a string, are not duplicate keys", () => {
  const value = { a: { a: 1 }, b: [{ a: '{"a":1,"a":9007199254740993}\\' }, { a: "a" }] };
  expect(parseJson(JSON.stringify(value))).toEqual(value);
});

test("an operation ID is a UUID that depends on the digest and the attempt alone", () => {
  const [firstDigest, secondDigest] = ["0", "1"].map((digit) => `sha256:${digit.repeat(64)}`) as [
    string,
    string,
  ];
  const ids = [
    deriveOperationId(firstDigest, 1),
    deriveOperationId(firstDigest, 1),
    deriveOperationId(firstDigest, 2),
    deriveOperationId(secondDigest, 1),
  ];
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
  for (const id of ids)
    expect(id).toMatch(/^[\da-f]{8}-[\da-f]{4}-8[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
});
