import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { listConfigurationWarnings } from "../../domain/config/warnings.ts";

const buildClosedObject = (properties: object) => ({
  type: "object",
  properties,
  additionalProperties: false,
});

const schema = {
  ...buildClosedObject({
    strategy: { type: "string" },
    canaries: { type: "array", items: { $ref: "#/$defs/canary" } },
    pair: { type: "array", prefixItems: [{ type: "object" }], items: { type: "number" } },
    labels: { type: ["object", "null"] },
    headers: { ...buildClosedObject({}), patternProperties: { "^x-": true } },
    limits: { allOf: [buildClosedObject({ cpu: true })] },
    either: { anyOf: [{ type: "string" }, buildClosedObject({ id: true })] },
  }),
  $defs: { canary: buildClosedObject({ percent: { type: "number" } }) },
};

const listWarnings = (pointer: string) =>
  listConfigurationWarnings(
    Configuration.parse({
      policies: { change: { rule: "first", roles: ["owner"], editableFields: [pointer] } },
      destinations: { cluster: { type: "caller" } },
      operations: {
        deploy: {
          policy: [{ target: "a", use: "change" }, { use: "change" }],
          destination: "cluster",
          schema,
        },
        untyped: { policy: "change", destination: "cluster" },
      },
    }),
  );

test.for([
  "",
  "/*",
  "/strategy",
  "/canaries/*/percent",
  "/canaries/0",
  "/pair/0/name",
  "/labels/team/name",
  "/headers/x-id",
  "/limits/cpu",
  "/either/id",
])("the editable field '%s' can exist, so it gets no warning", (pointer) =>
  expect(listWarnings(pointer)).toEqual([]),
);

test.for([
  "/stratgy",
  "/payload/strategy",
  "/constructor",
  "/strategy/name",
  "/strategy/*",
  "/canaries/percent",
  "/canaries/*/precent",
  "/limits/memory",
])("the editable field '%s' cannot exist, so it gets one warning", (pointer) =>
  expect(listWarnings(pointer)).toEqual([
    `The policy change lists ${pointer} in editableFields, but the schema of the operation deploy allows no such field.`,
  ]),
);
