import { expect, test } from "vitest";
import { parse } from "yaml";
import { validateInput } from "../../domain/api/validation.ts";
import { DestinationDefinition } from "../../domain/config/destinations.ts";
import { SourceDefinition } from "../../domain/config/sources.ts";
import { listSnippets } from "../docs/snippets.ts";

const url = "https://cms.example/operations/{operationId}";
const match = { "/id": "{operationId}", "/status": "applied" };
const http = { type: "http", url: "https://cms.example/listings/{target}" };
const postgres = {
  type: "postgres",
  url: "postgres://app@db.example/shop",
  statement: "delete from carts",
};
const smtp = { type: "smtp", host: "mail.example", from: "news@example.com" };
const module = { type: "module", path: "/srv/blog.ts" };

test.each<[object, string]>([
  ...[200, 202, 302, 408, 409, 429, 500].map((status): [object, string] => [
    { ...http, refusals: [status] },
    `/refusals/0: cannot be a refusal: ${status}`,
  ]),
  [{ ...http, url: "https://{target}.example/" }, "/url: must not have a placeholder in its host"],
  [
    { ...http, url: "https://cms.example{target}" },
    "/url: must not have a placeholder in its host",
  ],
  [{ ...http, url: "https:///{target}" }, "/url: must start with"],
  [{ ...http, url: "https://cms.example/#{target}" }, "#fragment"],
  [{ ...http, url: "file:///tmp/listing" }, "/url: must start with"],
  [{ ...http, url: "https://ada:hunter2@cms.example/" }, "use a header"],
  [
    { ...http, url: "https://cms.example/?api_key=hunter2" },
    "api_key must come from the environment",
  ],
  ...["Authorization", "cookie", "X-API-Key", "apikey", "Private-Token", "X-Auth"].map(
    (name): [object, string] => [
      { ...http, headers: { [name]: "hunter2" } },
      `/headers/${name}: is a secret`,
    ],
  ),
  [{ ...http, headers: { "Idempotency-Key": "${A}" } }, "sets itself"],
  [{ ...http, headers: { "X-A": "a\r\nX-B: b" } }, "one line"],
  [{ ...http, signingSecret: "hunter2" }, "/signingSecret: is a secret"],
  [{ ...http, method: "GET" }, "/method"],
  [
    { ...http, timeout: "10s", deduplicatesFor: "10s" },
    "/deduplicatesFor: must be longer than timeout",
  ],
  [{ ...http, timeout: "soon", deduplicatesFor: "10s" }, "/timeout: must be a duration"],
  [{ ...http, lookup: { url, match: { "/status": "applied" } } }, "/lookup/match: must identify"],
  [
    { ...http, lookup: { url, match, absent: { "/status": "no" } } },
    "/lookup/absent: must identify",
  ],
  [
    { ...http, lookup: { url, match, absent: { "/id": "{operationId}" } } },
    "/lookup/absent: must differ",
  ],
  [{ ...http, fence: { url, match } }, "/fence: needs a lookup"],
  [
    { ...http, lookup: { url, match }, fence: { url, match } },
    "/fence: needs a lookup with absent",
  ],
  [{ ...postgres, url: "postgres://app:hunter2@db.example/shop" }, "use password: ${NAME}"],
  [{ ...postgres, url: "postgres://db.example/shop?password=hunter2" }, "password must come from"],
  [{ ...postgres, password: "hunter2" }, "/password: is a secret"],
  [{ ...postgres, statement: "commit" }, "/statement: must be one statement"],
  [{ ...postgres, parameters: ["amount"] }, "/parameters/0: must be target"],
  [{ ...postgres, table: 'a"; drop table b' }, "/table"],
  [{ ...smtp, user: "ada", password: "hunter2" }, "/password: is a secret"],
  [{ ...smtp, user: "ada" }, "both or neither"],
  [{ ...smtp, host: "ada:hunter2@mail.example" }, "/host"],
  [{ ...smtp, from: "a@example.com\r\nBcc: b@example.com" }, "/from"],
  [{ ...smtp, deduplicatesFor: "24h" }, "/deduplicatesFor: is not a known field"],
  [{ ...module, path: "blog.ts" }, "/path"],
  [{ ...module, secrets: { key: "hunter2" } }, "/secrets/key: is a secret"],
  [
    { ...module, options: { login: { apiKey: "hunter2" } } },
    "/options/login/apiKey: looks like a secret",
  ],
  [
    { ...module, options: { url: "redis://:hunter2@cache.example" } },
    "/options/url: looks like a secret",
  ],
])(
  "an unsafe destination is rejected, and the error contains no secret: %#",
  (definition, expectedMessage) => {
    expect(() => validateInput(DestinationDefinition, definition)).toThrow(expectedMessage);
    expect(() => validateInput(DestinationDefinition, definition)).not.toThrow("hunter2");
  },
);

test.each([
  [{ type: "http", url: "https://shop.example/orders" }, "must contain {key} or {id}"],
  [{ type: "http", url: "https://{id}.example/" }, "in its host"],
  [{ type: "http", url: "https://shop.example/{id}", timeout: "21s" }, "at most 20s"],
  [{ type: "postgres", url: postgres.url, query: "delete from orders" }, "starts with select"],
])("an unsafe source is rejected: %#", (definition, expectedMessage) => {
  expect(() => validateInput(SourceDefinition, definition)).toThrow(expectedMessage);
});

test("a name that only resembles a credential name is accepted", () => {
  const options = { projectKey: "OPS", author: "ada", tokenUrl: "https://id.example/token" };
  expect(validateInput(DestinationDefinition, { ...module, options })).toMatchObject({ options });
});

test("every definition in the manual is valid, and survives a JSON round trip", () => {
  const pages = ["docs/destinations.md", "docs/modules.md"];
  const types = [];
  for (const snippet of pages.flatMap((page) => listSnippets(page, "yaml"))) {
    const { destinations = {}, sources = {} } = parse(snippet.replace("path: ./", "path: /"));
    for (const [schema, definitions] of [
      [DestinationDefinition, destinations],
      [SourceDefinition, sources],
    ]) {
      for (const definition of Object.values(definitions)) {
        const parsed = validateInput<{ type: string }>(schema, definition);
        expect(validateInput(schema, JSON.parse(JSON.stringify(parsed)))).toStrictEqual(parsed);
        types.push(parsed.type);
      }
    }
  }
  expect(new Set(types)).toEqual(new Set(["http", "postgres", "smtp", "module", "caller"]));
});
