import { describe, expect, test } from "vitest";
import { evaluateExpression } from "../../domain/expressions/evaluation.ts";
import { findExpressionError } from "../../domain/expressions/validation.ts";
import { parseTarget } from "../../domain/target-pattern.ts";

const variables = { payload: true, target: {}, facts: { order: { total: true } } } as const;

function evaluate(source: string, payload, type = "bool") {
  expect(findExpressionError(source, variables, type)).toBeUndefined();
  const scope = { payload, target: "order-1", facts: { order: { total: 100 } } };
  return evaluateExpression(source, scope, type);
}

describe("an expression", () => {
  test.each([
    ["payload.amount * 2 > facts.order.total", { amount: 51 }, true],
    ["2 * payload.amount > facts.order.total", { amount: 50 }, false],
    ["payload.amount / 100 == 0.5", { amount: 50 }, true],
    ["payload.amount % 10 == 0 && payload.amount + 1 - 2 == 49", { amount: 50 }, true],
    ["size(payload.items) * payload.price <= 5", { items: [1, 2], price: 2.5 }, true],
    ["payload.amount in [1, 2]", { amount: 2 }, true],
    ["payload.items.all(item, item.price < 5)", { items: [{ price: 1 }, { price: 5 }] }, false],
    ["payload.items.filter(item, item > 1).map(item, item * 2) == [4]", { items: [1, 2] }, true],
    ["payload.note == null", { note: "text" }, false],
    ["!has(payload.note) || payload.note == ''", {}, true],
    ["payload.to.lowerAscii().endsWith('@example.com')", { to: "A@Example.com" }, true],
    ["target.matches('^order-[0-9]+$')", {}, true],
    ["payload.text.matches('^(a+)+$')", { text: `${"a".repeat(5000)}b` }, false],
    ["double(payload.amount) > 5.5", { amount: "5.75" }, true],
    ["type(payload.amount) == string", { amount: "5" }, true],
    [
      "timestamp(payload.at) < timestamp('2030-01-01T00:00:00Z')",
      { at: "2029-01-01T00:00:00Z" },
      true,
    ],
    [
      "payload.amount.value == 1",
      { amount: { $typeName: "google.protobuf.DoubleValue", value: 1 } },
      true,
    ],
    ["payload.constructor == 1", { constructor: 1 }, true],
  ])("%s is evaluated", (source, payload, value) => {
    expect(evaluate(source, payload)).toEqual({ value });
  });

  test.each([
    ["payload.amount <= 5", {}, "the field amount is missing"],
    ["payload.amount <= 5", { amount: "4" }, "<= does not apply to (string, int)"],
    ["payload.amount != 499", { amount: "499" }, "cannot compare string with number"],
    ["payload.stage != 'production'", { stage: null }, "cannot compare null with string"],
    [
      "!(payload.stage in ['production'])",
      { stage: ["production"] },
      "cannot compare list with string",
    ],
    [
      "!(payload.a / payload.b > 5)",
      { a: 0, b: 0 },
      "a number is not finite, as after a division by zero",
    ],
    [
      "double(payload.amount) < 5",
      { amount: "" },
      "the string passed to double() is not a decimal number",
    ],
    [
      "int(payload.amount) < 5",
      { amount: "secret" },
      "the string passed to int() is not a decimal number",
    ],
    ["payload.limits[payload.key] > 1", { limits: {}, key: "secret" }, "a map has no such key"],
    [
      "timestamp(payload.at) > timestamp(0)",
      { at: "secret" },
      "a value has the wrong type or format for the operation on it",
    ],
    ["payload.isSafe", { isSafe: "false" }, "its result has type string; expected bool"],
    ["payload.a <= 5 && payload.b <= 5", {}, "the field a is missing"],
  ])("%s fails on %j, and its cause quotes no value", (source, payload, cause) => {
    expect(evaluate(source, payload)).toEqual({ cause });
  });

  test.each([
    "payload.items.all(a, payload.items.all(b, payload.items.all(c, true))) || true",
    "payload.items.all(a, payload.items.exists(b, true))",
    "payload.items.all(a, a in payload.items)",
    "payload.items.all(a, !payload.text.contains('b'))",
  ])("%s stops at the cost limit", (source) => {
    const payload = {
      items: Array.from({ length: 2000 }, (_, index) => index),
      text: "a".repeat(100_000),
    };
    expect(evaluate(source, payload).cause).toBe("its cost exceeds the limit of 500000 steps");
  });

  test("filters a list of 10,000 items within the cost limit", () => {
    const items = Array.from({ length: 10_000 }, (_, index) => index);
    expect(evaluate("payload.items.filter(a, a >= 0).all(a, a < 10000)", { items })).toEqual({
      value: true,
    });
  });

  test("returns numbers, keys and lists of strings", () => {
    expect(evaluate("size(payload)", [1, 2], "number")).toEqual({ value: 2 });
    expect(evaluate("payload", 7, "key")).toEqual({ value: "7" });
    expect(evaluate("payload", "dana", "strings")).toEqual({ value: ["dana"] });
    expect(evaluate("payload", ["dana", null], "strings").cause).toContain("item of type null");
  });

  test.each([
    ["paylod.amount > 5", "reads paylod, which is not defined here; did you mean payload?"],
    ["amount > 5", "it may read payload, target, facts"],
    [
      "facts.customer.isNew",
      "reads facts.customer, which is not defined here; it may read facts.order",
    ],
    ["has(facts.order.totl)", "did you mean facts.order.total?"],
    ["facts[payload.name].total > 5", "as in facts.NAME"],
    ["payload.items.all(item, itme > 1)", "reads itme"],
    ["payload.amount = 5", "write == to compare"],
    ["payload.a and payload.b", "write &&, || and !"],
    ["payload.to.endswith('x')", "calls endswith(), which is not a function"],
    ["target > 5", "> does not apply to (string, number); convert a string"],
    ["target == 5", "== does not apply to (string, number)"],
    ["payload.amount * 2", "its result has type number; expected bool"],
    ["target.matches('(')", "has an invalid pattern"],
    ["target.matches(payload.pattern)", "must pass a string literal"],
  ])("%s is refused at load", (source, message) => {
    expect(findExpressionError(source, variables, "bool")).toContain(message);
  });
});

test.each([
  ["{service}@{commit}", "api@4f2a", { service: "api", commit: "4f2a" }],
  ["{name}@{version}", "@scope/name@1.0", { name: "@scope/name", version: "1.0" }],
  ["s3://{bucket}/{key}.csv", "s3://logs/a/b.csv", { bucket: "logs", key: "a/b" }],
  ["{service}@{commit}", "api", undefined],
  ["{service}@{commit}", "api@", undefined],
  ["{service}@{commit}", "@4f2a", undefined],
  ["a{middle}a", "a", undefined],
])("the pattern %s splits %s into %j", (pattern, target, parts) => {
  expect(parseTarget(pattern, target)).toEqual(parts);
});
