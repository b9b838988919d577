import { expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";

const validYaml = `policies:
  unreviewed: { rule: none }
  change: { rule: first, roles: [owner] }
destinations:
  cluster:
    type: http
    url: https://deploy.example/services/{service}
    headers: { Commit: "{commit}" }
    match: { /service: "{service}" }
    job: { url: "https://deploy.example/{service}/jobs/{/id}", success: { /status: done } }
operations:
  deploy:
    destination: cluster
    targetPattern: "{service}@{commit}"
    requires: ["service:{service}", { key: "commit:{commit}", fields: [/isTested] }]
    schema: { properties: { replicas: { type: integer } }, additionalProperties: false }
    exclusive: "{service}"
    preconditions:
      - { context: "freeze:production", expression: "!facts.freeze.active" }
    policy:
      - { when: "!facts.commit.isTested", deny: Not tested. }
      - when: payload.replicas * 2 <= facts.service.maxReplicas
        budget: { sum: payload.replicas, groupBy: targetParts.service, limit: 9, period: 1h }
        use: unreviewed
      - { use: change }
`;
const parse = (text: string) => parseConfiguration(text, { file: "a.yaml", environment: {} });

test("a configuration with every kind of rule is accepted", () => {
  expect(parse(validYaml).operations.deploy).toMatchObject({ exclusive: "{service}" });
});

test.each([
  [
    "services/{service}",
    "services/{traget}",
    7,
    "cannot contain {traget}; it may contain {target}, {operationId}, {reviewId}, {service}, {commit}",
  ],
  ['Commit: "{commit}"', 'Commit: "{operationID}"', 8, "cannot contain {operationID}"],
  ['/service: "{service}"', '/service: "{id}"', 9, "cannot contain {id}"],
  ["jobs/{/id}", "jobs/{id}", 10, "or a JSON Pointer such as {/id}"],
  [
    "operations:",
    "operations:\n  other: { policy: change, destination: cluster }",
    7,
    "the targetPattern of other",
  ],
  ["{service}@{commit}", "{service}{commit}", 14, "needs a separator"],
  ["{service}@{commit}", "{service}@{commit}/{target}", 14, "is reserved"],
  ["service:{service}", "service:{name}", 15, "cannot contain {name}"],
  ['exclusive: "{service}"', 'exclusive: "{region}"', 17, "cannot contain {region}"],
  ['exclusive: "{service}"', "exclusive: service", 17, "must name a part"],
  ["freeze:production", "freeze:{region}", 19, "cannot contain {region}"],
  ["!facts.freeze.active", "!facts.frezee.active", 19, "did you mean facts.freeze?"],
  ["!facts.freeze.active", "facts.commit.isTested", 19, "must read its context"],
  ["!facts.commit.isTested", "facts.freeze.active", 21, "it may read facts.service, facts.commit"],
  ["!facts.commit.isTested", "has(facts.commit.author)", 21, "it may read facts.commit.isTested"],
  ["!facts.commit.isTested", "1 > 2", 21, "reads no variable"],
  ["deny: Not tested.", "deny: No., use: change", 21, "needs either use or deny"],
  ["when: payload.replicas", "when: paylaod.replicas", 22, "did you mean payload?"],
  ["when: payload.replicas", "when: payload.replica", 22, "did you mean payload.replicas?"],
  [
    '"service:{service}", ',
    '"service:{service}", "service:all", ',
    22,
    "which could be service:{service} or service:all",
  ],
  ["service:{service}", "{service}:service", 22, "reads facts.service, which is not defined"],
  ["sum: payload.replicas", "sum: target", 23, "its result has type string; expected number"],
  ["targetParts.service", "targetParts.region", 23, "reads targetParts.region"],
  ["limit: 9", "limit: 0", 23, "limit"],
  [
    "{ use: change }",
    "{ use: change, budget: { limit: 1, period: 1h } }",
    25,
    "must have no budget",
  ],
])("replacing %s with %s is refused on line %i", (before, after, line, message) => {
  const parseChanged = () => parse(validYaml.replace(before, after));
  expect(parseChanged).toThrow(new RegExp(`a\\.yaml:${line}: .*${RegExp.escape(message)}`));
});
