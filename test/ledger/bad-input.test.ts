import * as fc from "fast-check";
import { sql } from "kysely";
import { beforeAll, expect, test } from "vitest";
import { adminToken, callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, listingPolicy } from "../support/scenario.ts";

const { configureAndPropose, configure, buildConfiguration, clients, resources, updateGrants } =
  setUpLedger();

const tokens = { admin: adminToken } as Record<string, string>;
beforeAll(async () => {
  for (const name of ["bot", "fay", "ci"])
    tokens[name] = (await clients.admin.admin.issueToken(name)).token;
  await configure();
});

async function countRows() {
  const counts = ["events", "contents", "reviews", "requests", "heads", "tokens"].map((table) =>
    sql.raw(`(select count(*) from ${table})`),
  );
  return (await sql`select ${sql.join(counts, sql` + `)} as total`.execute(resources.ledger.db))
    .rows;
}

/** Sends `body` unencoded. Asserts that a refusal is a problem response and writes no rows. */
async function sendRequest(method, url: string, body?: string | Buffer, principalId = "bot") {
  const initialRowCount = await countRows();
  const headers = {
    authorization: `Bearer ${tokens[principalId]}`,
    "content-type": "application/json",
  };
  const response = await resources.server.inject({ method, url, body, headers });
  const requestDescription = `${method} ${url} ${body?.toString().slice(0, 500)} as ${principalId}`;
  expect(response.statusCode, requestDescription).toBeLessThan(500);
  if (response.statusCode < 400) {
    const isCsv = String(response.headers["content-type"]).startsWith("text/csv");
    return { status: response.statusCode, body: isCsv ? response.body : response.json() };
  }
  expect(response.headers["content-type"], requestDescription).toContain(
    "application/problem+json",
  );
  expect(response.json(), requestDescription).toMatchObject({
    status: response.statusCode,
    detail: expect.any(String),
  });
  // A late decision is the only refusal that is recorded.
  if (response.statusCode !== 409)
    expect(await countRows(), requestDescription).toEqual(initialRowCount);
  return response.json();
}

let idCounter = 0;
const buildProposalJson = (payload = "1", extraFields = "") =>
  `{"id":"B${++idCounter}","operation":"publish","target":"t","payload":${payload}${extraFields}}`;
const buildNestedArrays = (depth) => "[".repeat(depth) + "]".repeat(depth);

test.each([
  ["text that is not JSON", "{id:", /not JSON/],
  ["no body", "", /\/id: is required/],
  ["a list", "[]", /expected object/],
  ["null", "null", /expected object/],
  ["bytes that are not UTF-8", Buffer.from(buildProposalJson('"\xff"'), "latin1"), /UTF-8/],
  [
    "a duplicate key",
    buildProposalJson('{"a":{"b":1,"\\u0062":2}}'),
    /\/payload\/a\/b is a duplicate key/,
  ],
  ["a lone surrogate", buildProposalJson('["a","\\ud800"]'), /\/payload\/1 .*surrogate/],
  ["a lone surrogate in a key", buildProposalJson('{"\\udc00":1}'), /\/payload\/.*surrogate/],
  [
    "an integer that would change",
    buildProposalJson('{"n":9007199254740993}'),
    /\/payload\/n .*digits/,
  ],
  [
    "a fraction that would change",
    buildProposalJson("0.12345678901234567890123"),
    /\/payload .*digits/,
  ],
  ["a number that overflows", buildProposalJson("1e999"), /\/payload .*digits/],
  ["a number that underflows", buildProposalJson("1e-999"), /\/payload .*digits/],
  ["65 levels", buildProposalJson(buildNestedArrays(64)), /\/payload\/0.*64 levels/],
  ["200,000 levels", buildProposalJson(buildNestedArrays(200_000)), /64 levels/],
  ["an approved field", buildProposalJson("1", ',"approved":true'), /\/approved: is not a known/],
  [
    "a reviewers field",
    buildProposalJson("1", ',"reviewers":["fay"]'),
    /\/reviewers: is not a known/,
  ],
  ["a policy field", buildProposalJson("1", ',"policy":"none"'), /\/policy: is not a known/],
  ["a field named __proto__", buildProposalJson("1", ',"__proto__":{"title":"x"}'), /\/__proto__/],
  [
    "a label named __proto__",
    buildProposalJson("1", ',"labels":{"__proto__":"x"}'),
    /\/labels\/__proto__/,
  ],
  [
    "a time without a zone",
    buildProposalJson("1", ',"notBefore":"2031-01-01T00:00:00"'),
    /\/notBefore/,
  ],
  [
    "a day that does not exist",
    buildProposalJson("1", ',"notAfter":"2031-02-30T00:00:00Z"'),
    /\/notAfter/,
  ],
  ["an unknown operation", buildProposalJson().replace("publish", "constructor"), /\/operation/],
  ["an ID with a space", buildProposalJson().replace('"B', '"a '), /\/id: must be/],
  ["an ID with a NUL", buildProposalJson().replace('"B', '"a\\u0000'), /\/id: must be/],
  [
    "an ID of 201 characters",
    buildProposalJson().replace(/B\d+/, "a".repeat(201)),
    /\/id: must be/,
  ],
  [
    "a target of 2,001 characters",
    buildProposalJson().replace('"t"', `"${"t".repeat(2001)}"`),
    /\/target/,
  ],
  [
    "an attachment that is a script",
    buildProposalJson(
      "1",
      `,"attachments":[{"name":"a","url":"javascript:1","sha256":"${"0".repeat(64)}"}]`,
    ),
    /\/attachments\/0\/url/,
  ],
])(
  "a proposal with %s is refused, with its location and cause",
  async (_, body, expectedDetail) => {
    expect(await sendRequest("POST", "/v1/reviews", body)).toMatchObject({
      code: "invalid",
      detail: expect.stringMatching(expectedDetail),
    });
  },
);

test("a body may be 1 MiB, and not a byte more", async () => {
  const buildBodyOfSize = (byteCount) =>
    buildProposalJson('"x"').replace(/^.*$/, (text) =>
      text.replace("x", "x".repeat(byteCount - text.length + 1)),
    );
  expect(await sendRequest("POST", "/v1/reviews", buildBodyOfSize(2 ** 20))).toMatchObject({
    status: 200,
  });
  expect(await sendRequest("POST", "/v1/reviews", buildBodyOfSize(2 ** 20 + 1))).toMatchObject({
    code: "too-large",
  });
});

test.each([
  ["a NUL", '"a\\u0000b"'],
  ["hidden characters", '"\\u202ea\\u200b\\u001b[2J"'],
  ["unnormalized Unicode", '["e\\u0301","\\u00e9","\\ud83d\\ude00"]'],
  ["keys named __proto__ and constructor", '{"__proto__":{"a":1},"constructor":2}'],
  ["null", "null"],
  ["64 levels", buildNestedArrays(63)],
  ["the largest safe integer", "9007199254740991"],
])("a payload of %s reaches reviewers and the destination unchanged", async (_, text) => {
  const payload = JSON.parse(text);
  const review = await configureAndPropose({ proposal: { payload } });
  await review.writeFacts(payload);
  await review.runWorkflow();
  const { packet } = await review.approve();
  await review.runWorkflow();
  const receivedValues = [
    packet?.action.payload,
    packet?.contexts[0]?.facts,
    ...review.listEffects(),
  ];
  expect(JSON.stringify(receivedValues)).toBe(JSON.stringify([payload, payload, payload]));
});

test("a NUL in a title, label, target or reason is stored, and does not break search", async () => {
  const text = "nul\0inside";
  const review = await configureAndPropose({
    proposal: { title: text, target: text, labels: { team: text } },
  });
  await review.decide("fay", "approve", { reason: text });
  const { reviews } = await clients.fay.list({ label: `team=${text}`, search: text });
  expect(reviews).toMatchObject([
    { title: text, target: text, explanation: { counted: [{ reason: text }] } },
  ]);
});

test("a title and a label may be one long word that does not compress", async () => {
  const codePoints = Array.from({ length: 1000 }, (_, index) => 0x4e00 + ((index * 7919) % 20_000));
  const title = String.fromCharCode(...codePoints);
  const [name, value] = ["n".repeat(200), title.slice(0, 500)];
  const review = await configureAndPropose({ proposal: { title, labels: { [name]: value } } });
  expect((await clients.fay.list({ label: `${name}=${value}` })).reviews).toMatchObject([
    { id: review.id, title },
  ]);
});

test("a NUL in onBehalfOf matches no principal", async () => {
  const response = await sendRequest(
    "POST",
    "/v1/reviews",
    buildProposalJson("1", ',"onBehalfOf":"pat\\u0000"'),
    "ci",
  );
  expect(response.detail).toContain("/onBehalfOf");
});

test("a byte-order mark and CRLF change nothing", async () => {
  const body = buildProposalJson();
  const expectedResponse = await sendRequest("POST", "/v1/reviews", body);
  expect(
    await sendRequest("POST", "/v1/reviews", `\ufeff${body.replaceAll(",", ",\r\n")}\r\n`),
  ).toEqual(expectedResponse);
});

test.each(["constructor", "toString", "hasOwnProperty"])(
  "%s is a valid ID with no special meaning",
  async (name) => {
    await expectRefusal(clients.admin.get(name), "not-found");
    await expectRefusal(clients.admin.admin.getPrincipal(name), "not-found");
    await configure({
      destination: callerDestination,
      more: {
        policies: { [name]: { rule: "everyone", roles: [name], seats: {} } },
        operations: { [name]: { policy: name, destination: "site", requires: [name] } },
      },
    });
    await updateGrants("sam", { roles: [name] });
    await clients.bot.putContext(name, { [name]: 1 });
    const action = { operation: name, target: name, payload: name };
    const { digest } = await clients.bot.propose({ id: name, ...action, labels: { [name]: name } });
    await clients.sam.decide(name, { id: name, digest, role: name, verdict: "approve" });
    await updateGrants("sam", { roles: [] });
    await expectRefusal(clients.bot.claim(name, action), "not-approved");
  },
);

test.each([
  ["/v1/reviews?status=done", /\/status/],
  ["/v1/reviews?limit=0", /\/limit/],
  ["/v1/reviews?after=x", /\/after/],
  ["/v1/reviews?colour=red", /\/colour: is not a known/],
  ["/v1/reviews?__proto__=1", /\/__proto__/],
  ["/v1/reviews/a%00b", /\/id/],
  ["/v1/reviews/%ff", /malformed/],
  ["/v1/reviews/a?wait=2m", /\/wait: must be at most 60s/],
  ["/v1/events?after=-1", /\/after/],
])("GET %s is refused, with its location and cause", async (url, expectedDetail) => {
  expect(await sendRequest("GET", url)).toMatchObject({
    code: "invalid",
    detail: expect.stringMatching(expectedDetail),
  });
});

test("an empty version does not delete a context as version 0", async () => {
  await clients.bot.putContext("versioned", 1, { version: -1 });
  expect(await sendRequest("DELETE", "/v1/contexts/versioned?version=")).toMatchObject({
    code: "invalid",
  });
});

test.each([
  [
    "a condition",
    {
      operation: {
        policy: [{ when: { "/a": { is: 1 }, X: { is: 2 } }, use: "listing" }, { use: "listing" }],
      },
    },
    '"X"',
  ],
  ["the seats", { policy: { ...listingPolicy, seats: { facts: 2 } } }, '"facts":2'],
])("a key named __proto__ among %s is refused rather than dropped", async (_, options, key) => {
  const validOptions = JSON.parse(JSON.stringify(options).replace('"X"', '"/X"'));
  const text = JSON.stringify(buildConfiguration(validOptions)).replace(
    key.replace("X", "/X"),
    key.replace(/\w+/, "__proto__"),
  );
  expect((await sendRequest("PUT", "/v1/configuration", text, "admin")).detail).toContain(
    "__proto__",
  );
});

test("no input to any route of the OpenAPI document gets a 500, or is written when refused", async () => {
  const { paths } = (await resources.server.inject("/openapi.json")).json();
  const edgeCaseString = fc.oneof(
    fc.constantFrom(
      "",
      " ",
      "\0",
      "a\0",
      "__proto__",
      "constructor",
      "*",
      "%",
      "..",
      "-1",
      "1e400",
      "9".repeat(30),
    ),
    fc.constantFrom(
      "a".repeat(200),
      "語".repeat(320),
      "語".repeat(2000),
      "0000-01-01T00:00:00Z",
      "9999-12-31T23:59:59-23:59",
    ),
    fc.string({ unit: "binary", maxLength: 8 }),
  );
  const arbitraryValue = fc.oneof(
    edgeCaseString,
    fc.array(edgeCaseString, { maxLength: 2 }),
    fc.dictionary(edgeCaseString, edgeCaseString, { maxKeys: 2 }),
    fc.constantFrom(null, true, 0, -1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e300, undefined),
    fc.jsonValue({ maxDepth: 2 }),
  );
  /** Mutating one field of a valid request reaches deeper code than mutating all of them. */
  const buildValidFields = (review) => ({
    ...review.action,
    digest: review.first.digest,
    role: "facts",
    verdict: "ask",
    text: "Yes.",
    kind: "human",
    facts: 1,
    status: "failed",
    evidence: "Seen.",
    operationId: "00000000-0000-8000-8000-000000000000",
    ...buildConfiguration({ destination: callerDestination }),
  });
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods as object).map(([method, route]) => ({ path, method, ...route })),
  );
  expect(routes.length).toBeGreaterThan(30);

  for (const { path, method, parameters, requestBody } of routes) {
    const review = await configureAndPropose({ destination: callerDestination });
    const validFields = buildValidFields(review);
    const { properties = {}, required = [] } =
      requestBody?.content["application/json"].schema ?? {};
    const inputLocations = [
      ...parameters
        .filter(({ name }) => name !== "wait")
        .map((parameter) => `${parameter.in} ${parameter.name}`),
      ...Object.keys(properties).map((name) => `body ${name}`),
      "body unknownField",
    ];
    const mutationProperty = fc.property(
      fc.constantFrom(...inputLocations),
      arbitraryValue,
      async (inputLocation, value) => {
        const [requestPart, name = ""] = inputLocation.split(" ");
        const text = encodeURIComponent(typeof value === "string" ? value : JSON.stringify(value));
        const url = path.replace(/\{(\w+)\}/g, (_, parameter) => {
          if (inputLocation === `path ${parameter}`) return text;
          return path.includes("reviews") && parameter === "id" ? review.id : "1";
        });
        const body = Object.fromEntries(
          required.map((field) => [field, validFields[field] ?? `F${++idCounter}`]),
        );
        if (requestPart === "body") body[name] = value;
        const principalId =
          name === "onBehalfOf"
            ? "ci"
            : /decisions$/.test(path)
              ? "fay"
              : /reviews/.test(path)
                ? "bot"
                : "admin";
        const query = requestPart === "query" ? `?${name}=${text}` : "";
        await sendRequest(
          method,
          url + query,
          method === "get" ? undefined : JSON.stringify(body),
          principalId,
        );
      },
    );
    await fc.assert(mutationProperty, {
      seed: 17,
      numRuns: 6 * inputLocations.length,
    });
  }
});
