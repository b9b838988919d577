import zlib from "node:zlib";
import { describe, expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { openDestination } from "../../connectors/destination-factory.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { DestinationDefinition } from "../../domain/config/destinations.ts";
import { encodeFormBody } from "../../domain/config/form-body.ts";
import { Notifications } from "../../domain/config/notifications.ts";
import { SourceDefinition } from "../../domain/config/sources.ts";
import { getDestinationFingerprint } from "../../domain/policy/fingerprint.ts";
import { readSource } from "../sources/support.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  sendJson,
  startHttpServer,
} from "./support.ts";

const baseDefinition = { type: "http", url: "https://pay.example/refunds" };
const parseDefinition = (fields: object) =>
  validateInput(DestinationDefinition, { ...baseDefinition, ...fields });

async function openService(handleRequest, fields = {}, environment = {}) {
  const { url, requests } = await startHttpServer(handleRequest);
  const destination = await openTestDestination({ type: "http", url, ...fields }, environment);
  const send = (operation = createOperation("E17")) =>
    destination.send(operation, createTimeoutSignal());
  return { requests, send };
}

const sendEmptyResponse = (_, response) => response.end();

const readHttpSource = (fields: object, environment = {}) =>
  readSource({ type: "http", ...fields }, "order:7", environment);

describe("a placeholder in a header", () => {
  test("has the value of each operation", async () => {
    const headers = { "Vendor-Request-Id": "{operationId}", "X-Review": "review {reviewId}" };
    const { requests, send } = await openService(sendEmptyResponse, { headers });
    const operations = [createOperation("a"), createOperation("b")];
    for (const operation of operations) await send(operation);
    expect(requests.map((request) => request.headers)).toMatchObject(
      operations.map(({ operationId }) => ({
        "vendor-request-id": operationId,
        "x-review": "review E17",
      })),
    );
  });

  test.each([
    ["acme/web @ main", "acme/web @ main"],
    ["a\r\nX-Admin: 1", "a%0D%0AX-Admin: 1"],
    [' Søren"; a=%, 😀', "%20S%C3%B8ren%22%3B a=%25%2C %F0%9F%98%80"],
    ["${KEY}{reviewId}", "${KEY}{reviewId}"],
  ])("keeps the target %j inside its value", async (target, expected) => {
    const headers = { "X-Arguments": '{"path":"{target}","tenant":"${KEY}"}' };
    const { requests, send } = await openService(
      sendEmptyResponse,
      { headers },
      { KEY: "{target}" },
    );
    await send(createOperation(target));
    expect(JSON.parse(String(requests[0]?.headers["x-arguments"]))).toEqual({
      path: expected,
      tenant: "{target}",
    });
  });

  test("is filled for a source", async () => {
    const { url } = await startHttpServer(({ headers }, response) =>
      sendJson(response, 200, headers["x-order"]),
    );
    expect(await readHttpSource({ url: `${url}/{id}`, headers: { "X-Order": "{key} {id}" } })).toBe(
      "order:7 7",
    );
  });

  test("is refused at load if nothing fills it", () => {
    const headers = { "X-Id": "{operationID}" };
    const operations = { pay: { policy: "unreviewed", destination: "pay" } };
    const configuration = {
      policies: { unreviewed: { rule: "none" } },
      operations,
      destinations: { pay: { ...baseDefinition, headers } },
    };
    expect(() =>
      parseConfiguration(JSON.stringify(configuration), {
        file: "countersign.yaml",
        environment: {},
      }),
    ).toThrow("{operationID}");
    expect(() => parseDefinition({ headers: { Host: "{target}" } })).toThrow(
      "cannot contain {target}",
    );
    const url = "https://shop.example/{id}";
    expect(() => validateInput(SourceDefinition, { type: "http", url, headers })).toThrow(
      "cannot contain {operationID}",
    );
    const audit = {
      type: "webhook",
      url: "https://audit.example/",
      signingSecret: "${KEY}",
      headers,
    };
    expect(() => validateInput(Notifications, { channels: { audit } })).toThrow(
      "cannot contain {operationID}",
    );
    const smtp = { type: "smtp", host: "mail.example", from: "{target}@example.com" };
    expect(() => validateInput(DestinationDefinition, smtp)).toThrow("no placeholder");
  });

  test("that an earlier release stored, and nothing fills, is refused without a request", async () => {
    const { url, requests } = await startHttpServer(sendEmptyResponse);
    const stored = { ...parseDefinition({ url }), headers: { "X-Id": "{uuid}" } };
    const destination = await openDestination(stored as never, {});
    expect(await destination.send(createOperation("E17"), createTimeoutSignal())).toEqual({
      result: "refused",
      evidence: { reason: "the header placeholder {uuid} has no value" },
    });
    expect(requests).toEqual([]);
  });
});

describe("a form body", () => {
  test("has brackets for nested fields", async () => {
    const { requests, send } = await openService(sendEmptyResponse, { bodyFormat: "form" });
    const payload = {
      note: "a&b=c +é",
      amount: 1299,
      items: [{ id: 7 }, "x"],
      metadata: { vip: true, old: null },
      tags: [],
    };
    expect((await send(createOperation("E17", payload))).result).toBe("applied");
    expect(requests[0]?.headers["content-type"]).toBe("application/x-www-form-urlencoded");
    expect([...new URLSearchParams(requests[0]?.body)]).toEqual([
      ["amount", "1299"],
      ["items[0][id]", "7"],
      ["items[1]", "x"],
      ["metadata[old]", ""],
      ["metadata[vip]", "true"],
      ["note", "a&b=c +é"],
      ["tags", ""],
    ]);
  });

  test.each([
    ["a list", [1], "must be an object"],
    ["a key that names another field", { metadata: { "a][amount": 9 } }, "has a bracket"],
    ["an empty key", { items: { "": 1 } }, "is empty"],
    ["a long key with many children", { ["k".repeat(100_000)]: Array(100_000).fill(0) }, "exceed"],
  ])("is refused for %s", (_, payload, message) => {
    expect(() => encodeFormBody(payload)).toThrow(message);
  });

  test.each([
    [undefined, "application/x-www-form-urlencoded; charset=utf-8", "set bodyFormat: form"],
    [undefined, "multipart/form-data", "remove this header"],
    ["form", "application/json", "remove this header"],
  ])("bodyFormat %s contradicts the Content-Type %s", (bodyFormat, contentType, remedy) => {
    expect(() => parseDefinition({ bodyFormat, headers: { "content-TYPE": contentType } })).toThrow(
      remedy,
    );
  });
});

describe("a status", () => {
  test.each([
    [202, {}, { result: "applied" }],
    [200, {}, { result: "unknown" }],
    [429, { "retry-after": "120" }, { result: "unsent", retryAfterMs: 120_000 }],
    [403, { "retry-after": "-1" }, { result: "unsent", retryAfterMs: 0 }],
    [503, {}, { result: "unknown", retryAfterMs: 0 }],
    [
      503,
      { date: "Wed, 01 May 2030 09:00:00 GMT", "retry-after": "Wed, 01 May 2030 09:00:30 GMT" },
      { result: "unknown", retryAfterMs: 30_000 },
    ],
  ])("%i with %j is %j", async (status, headers, expected) => {
    const fields = { successStatuses: [202], retryableStatuses: [429, 403] };
    const { send } = await openService(
      (_, response) => response.writeHead(status, headers).end(),
      fields,
    );
    expect(await send()).toEqual({ ...expected, evidence: { status } });
  });

  test("list is tuning, and cannot turn an error into a success", () => {
    const getFingerprint = (fields) => getDestinationFingerprint(parseDefinition(fields));
    expect(getFingerprint({ successStatuses: [202], retryableStatuses: [429] })).toBe(
      getFingerprint({}),
    );
    expect(getFingerprint({ bodyFormat: "form" })).not.toBe(getFingerprint({}));
    expect(() => parseDefinition({ successStatuses: [500] })).toThrow("2xx");
    expect(() => parseDefinition({ retryableStatuses: [200] })).toThrow("4xx or 5xx");
  });
});

describe("a compressed response", () => {
  const match = { "/ok": true };
  const respondWith = (encoding, body) => (_, response) =>
    response.writeHead(200, { "content-encoding": encoding }).end(body);
  const json = '{"ok":true,"id":18446744073709551615}';

  test.each([
    ["gzip", zlib.gzipSync],
    ["deflate", zlib.deflateSync],
    ["br", zlib.brotliCompressSync],
    ["zstd", zlib.zstdCompressSync],
    ["identity", Buffer.from],
  ])("in %s is read, with every digit", async (encoding, compress) => {
    const { send } = await openService(respondWith(encoding, compress(json)), { match });
    expect(await send()).toEqual({
      result: "applied",
      evidence: { status: 200, body: { ok: true, id: "18446744073709551615" } },
    });
  });

  test("is read from a lookup and a source", async () => {
    const operation = createOperation("E17");
    const body = zlib.gzipSync(`{"key":"${operation.operationId}","id":18446744073709551615}`);
    const { url } = await startHttpServer(respondWith("gzip", body));
    const lookup = { url, match: { "/key": "{operationId}" } };
    const destination = await openTestDestination({ type: "http", url, lookup });
    expect(await destination.lookup?.(operation, createTimeoutSignal())).toMatchObject({
      result: "applied",
      evidence: { body: { id: "18446744073709551615" } },
    });
    expect(await readHttpSource({ url: `${url}/{id}`, pointer: "/id" })).toBe(
      "18446744073709551615",
    );
  });

  test.each([
    ["is larger than 1 MiB", zlib.gzipSync(json + " ".repeat(4_000_000))],
    ["cannot be decompressed", zlib.gzipSync(json).subarray(0, -4)],
    ["is not JSON", zlib.gzipSync("<p>ok</p>")],
    ["does not have true at /ok", zlib.gzipSync('{"ok":false}')],
  ])("that %s is unknown, with that cause", async (cause, body) => {
    const { send } = await openService(respondWith("gzip", body), { match });
    expect(await send()).toMatchObject({
      result: "unknown",
      evidence: { reason: `the response ${cause}` },
    });
  });
});

describe("OAuth", () => {
  const environment = { SECRET: "s3cret:+/ value" };

  /** A token endpoint, and a service that accepts only the tokens in `validTokens` and echoes them. */
  async function openOAuthService({ expiresIn = 3600 as unknown, oauth = {}, fields = {} } = {}) {
    const validTokens = new Set<string>();
    const issuer = {
      ...(await startHttpServer((request, response) => issuer.handleRequest(request, response))),
      handleRequest(_, response) {
        const token = `access-token-number-${issuer.requests.length}`;
        validTokens.add(token);
        sendJson(response, 200, {
          access_token: token,
          token_type: "Bearer",
          expires_in: expiresIn,
        });
      },
    };
    const client = { tokenUrl: issuer.url, clientId: "shop", clientSecret: "${SECRET}", ...oauth };
    const effects: string[] = [];
    const service = await openService(
      ({ headers }, response) => {
        const token = headers.authorization.replace("Bearer ", "");
        if (validTokens.has(token)) effects.push(headers["idempotency-key"]);
        sendJson(response, validTokens.has(token) ? 200 : 401, { token });
      },
      { oauth: client, ...fields },
      environment,
    );
    return { ...service, issuer, client, validTokens, effects };
  }

  test("sends share one token, which no receipt shows", async () => {
    const { send, issuer, effects } = await openOAuthService({ oauth: { scope: "refunds:write" } });
    const results = [...(await Promise.all([send(), send(), send()])), await send()];
    expect(results).toEqual(
      Array(4).fill({ result: "applied", evidence: { status: 200, body: { token: "[secret]" } } }),
    );
    expect(effects).toHaveLength(4);
    expect(issuer.requests).toMatchObject([
      {
        method: "POST",
        body: "grant_type=client_credentials&scope=refunds%3Awrite",
        headers: { authorization: `Basic ${btoa("shop:s3cret%3A%2B%2F%20value")}` },
      },
    ]);
  });

  test("client_secret_post puts the credentials in the body", async () => {
    const { send, issuer } = await openOAuthService({
      oauth: { authMethod: "client_secret_post" },
    });
    await send();
    expect(issuer.requests[0]?.headers.authorization).toBeUndefined();
    expect(Object.fromEntries(new URLSearchParams(issuer.requests[0]?.body))).toEqual({
      grant_type: "client_credentials",
      client_id: "shop",
      client_secret: environment.SECRET,
    });
  });

  test("an expired token is replaced before the send", async () => {
    const { send, issuer, requests } = await openOAuthService({ expiresIn: "0.000001" });
    await send();
    await send();
    expect([issuer.requests.length, requests.length]).toEqual([2, 2]);
  });

  test("a revoked token is replaced, and the action applies once", async () => {
    const { send, validTokens, effects } = await openOAuthService();
    await send();
    validTokens.clear();
    expect((await send()).result).toBe("applied");
    expect(effects).toHaveLength(2);
  });

  test("a 401 that is not among the refusals is not repeated", async () => {
    const { send, validTokens, requests } = await openOAuthService({ fields: { refusals: [400] } });
    await send();
    validTokens.clear();
    expect([(await send()).result, requests.length]).toEqual(["unknown", 2]);
  });

  test("a 401 for a new token is a refusal", async () => {
    const { send, issuer, requests } = await openOAuthService();
    issuer.handleRequest = (_, response) => sendJson(response, 200, { access_token: "unaccepted" });
    expect([(await send()).result, requests.length]).toEqual(["refused", 1]);
  });

  test.each([
    [
      "status 401, invalid_client Bad secret [secret]",
      (_, response) =>
        sendJson(response, 401, {
          error: "invalid_client",
          error_description: `Bad secret ${environment.SECRET}`,
        }),
    ],
    ["status 302", (_, response) => response.writeHead(302, { location: "/login" }).end()],
    [
      "the response has no valid access_token",
      (_, response) => sendJson(response, 200, { access_token: "a\r\nb" }),
    ],
    ["socket hang up", (_, response) => response.destroy()],
  ])("a token failure (%s) is unsent", async (cause, handleRequest) => {
    const { send, issuer, requests } = await openOAuthService();
    issuer.handleRequest = handleRequest;
    expect(await send()).toEqual({
      result: "unsent",
      evidence: { reason: `the request to oauth.tokenUrl failed: ${cause}` },
    });
    expect(requests).toEqual([]);
  });

  test("a token endpoint that hangs is unsent when the send is aborted", async () => {
    const controller = new AbortController();
    const issuer = await startHttpServer(() => controller.abort());
    const oauth = { tokenUrl: issuer.url, clientId: "shop", clientSecret: "${SECRET}" };
    const destination = await openTestDestination(
      { type: "http", url: issuer.url, oauth },
      environment,
    );
    expect((await destination.send(createOperation("E17"), controller.signal)).result).toBe(
      "unsent",
    );
    expect(issuer.requests).toHaveLength(1);
  });

  test("a source sends its token", async () => {
    const { client, validTokens } = await openOAuthService();
    const { url } = await startHttpServer(({ headers }, response) =>
      sendJson(
        response,
        200,
        validTokens.has(String(headers.authorization?.slice("Bearer ".length))),
      ),
    );
    expect(await readHttpSource({ url: `${url}/{id}`, oauth: client }, environment)).toBe(true);
  });

  test("the configuration resolves tokenUrl, and refuses a literal secret or a second credential", () => {
    const oauth = { tokenUrl: "${ISSUER}/token", clientId: "shop", clientSecret: "${SECRET}" };
    const parse = (fields) =>
      parseConfiguration(
        JSON.stringify({
          policies: {},
          operations: {},
          destinations: { pay: { ...baseDefinition, ...fields } },
        }),
        { file: "countersign.yaml", environment: { ISSUER: "https://id.example" } },
      );
    expect(parse({ oauth }).destinations.pay).toMatchObject({
      oauth: { ...oauth, tokenUrl: "https://id.example/token" },
    });
    expect(() => parse({ oauth: { ...oauth, clientSecret: "hunter2" } })).toThrow("is a secret");
    expect(() => parse({ oauth, headers: { Authorization: "${KEY}" } })).toThrow(
      "conflicts with oauth",
    );
  });
});
