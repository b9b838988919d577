import { expect, test } from "vitest";
import { validateInput } from "../../domain/api/validation.ts";
import { Configuration } from "../../domain/config/configuration.ts";

const validPolicy = { rule: "everyone", roles: ["a", "b"] };
const parseConfiguration = (policy, operation = {}) =>
  validateInput(Configuration, {
    policies: { p: policy },
    destinations: { d: { type: "caller" } },
    operations: { o: { policy: "p", destination: "d", ...operation } },
  });

test.each([
  ["a misspelled key", { ...validPolicy, editorMayAprove: true }, "editorMayAprove"],
  ["no rule", {}, "rule"],
  ["no roles", { rule: "everyone" }, "roles"],
  ["an empty role list", { ...validPolicy, roles: [] }, "roles"],
  ["a role twice", { ...validPolicy, roles: ["a", "a"] }, "roles"],
  ["a quorum of 0", { ...validPolicy, rule: "quorum", need: 0 }, "need"],
  ["a quorum without need", { ...validPolicy, rule: "quorum" }, "need"],
  ["need under a rule that ignores it", { ...validPolicy, rule: "first", need: 2 }, "need"],
  ["no seats for a role", { ...validPolicy, seats: { a: 0 } }, "seats/a"],
  ["seats for an unlisted role", { ...validPolicy, seats: { c: 2 } }, "seats"],
  ["roles under none", { rule: "none", roles: ["a"] }, "roles"],
  ["no stages", { stages: [] }, "stages"],
  ["a stage with the rule none", { stages: [{ rule: "none" }] }, "stages/0/rule"],
  ["a rule beside stages", { rule: "first", stages: [validPolicy] }, "rule"],
  ["a duration without a unit", { ...validPolicy, approvalLasts: 24 }, "approvalLasts"],
  [
    "an escalation at the decision deadline",
    { ...validPolicy, decideWithin: "1h", escalate: { after: "1h", to: "c" } },
    "escalate/after",
  ],
  ["a scope for an unlisted role", { ...validPolicy, carry: { c: { fields: ["/x"] } } }, "carry/c"],
  ["an empty scope", { ...validPolicy, carry: { a: {} } }, "carry/a"],
  [
    "a scope on a shared seat",
    { ...validPolicy, rule: "first", carry: { a: { fields: ["/x"] } } },
    "carry/a",
  ],
])("a policy with %s is refused with its JSON pointer", (_, policy, pointer) => {
  expect(() => parseConfiguration(policy)).toThrow(`/policies/p/${pointer}:`);
});

test.each([
  ["an unknown policy", { policy: "constructor" }, "policy"],
  ["an unknown destination", { destination: "e" }, "destination"],
  ["no default route", { policy: [{ target: "a", use: "p" }] }, "policy/0"],
  ["a route that shadows later routes", { policy: [{ use: "p" }, { use: "p" }] }, "policy/0"],
  [
    "an empty condition",
    { policy: [{ when: { "/a": {} }, use: "p" }, { use: "p" }] },
    "policy/0/when/~1a",
  ],
  ["a misspelled schema keyword", { schema: { requierd: ["a"] } }, "schema"],
  ["a required context with an invalid key", { requires: ["order:{id}"] }, "requires/0"],
])("an operation with %s is refused with its JSON pointer", (_, operation, pointer) => {
  expect(() => parseConfiguration(validPolicy, operation)).toThrow(`/operations/o/${pointer}:`);
});
