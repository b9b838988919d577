import { createHmac } from "node:crypto";
import { describe, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import {
  createHttpSubject,
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  sendJson,
  startHttpServer,
  testConformance,
} from "./support.ts";

describe("http conforms", () => testConformance(createHttpSubject));

async function sendToServer(
  handleRequest: Parameters<typeof startHttpServer>[0],
  overrides = {},
  environment = {},
) {
  const server = await startHttpServer(handleRequest);
  const destination = await openTestDestination(
    { type: "http", url: `${server.url}/a/{target}`, ...overrides },
    environment,
  );
  const operation = createOperation("E17", { b: "é", a: 1 });
  return {
    ...(await destination.send(operation, createTimeoutSignal())),
    operation,
    requests: server.requests,
  };
}

describe("sending", () => {
  test("the canonical payload is sent with its operation ID, with headers from the environment", async () => {
    const { requests, operation, result, evidence } = await sendToServer(
      (_, response) => sendJson(response, 201, { id: 7 }),
      { method: "PUT", headers: { Authorization: "Bearer ${TOKEN}" } },
      { TOKEN: "t0ken" },
    );
    const headers = { "idempotency-key": operation.operationId, authorization: "Bearer t0ken" };
    expect(requests).toMatchObject([
      { method: "PUT", url: "/a/E17", body: '{"a":1,"b":"é"}', headers },
    ]);
    expect({ result, evidence }).toEqual({
      result: "applied",
      evidence: { status: 201, body: { id: 7 } },
    });
  });

  test.each([
    ...[200, 201, 204].map((status) => [status, "applied"] as const),
    ...[400, 401, 403, 404, 405, 413, 415, 422].map((status) => [status, "refused"] as const),
    ...[202, 207, 301, 303, 307, 408, 409, 429, 500, 503].map(
      (status) => [status, "unknown"] as const,
    ),
  ])("status %i is %s, after exactly one request", async (status, expected) => {
    const { result, requests } = await sendToServer((_, response) =>
      response.writeHead(status, { location: "/elsewhere" }).end(),
    );
    expect([result, requests.length]).toEqual([expected, 1]);
  });

  test("a 200 that does not satisfy the configured match is unknown", async () => {
    const sendWithOk = (ok: boolean) =>
      sendToServer((_, response) => sendJson(response, 200, { ok }), { match: { "/ok": true } });
    expect([(await sendWithOk(false)).result, (await sendWithOk(true)).result]).toEqual([
      "unknown",
      "applied",
    ]);
  });

  test("a refused connection and a failed TLS handshake are unsent", async () => {
    const plainHttpServer = await startHttpServer(() => {});
    for (const url of [
      `http://127.0.0.1:${await findFreePort()}/`,
      `https://127.0.0.1:${plainHttpServer.port}/`,
    ]) {
      const destination = await openTestDestination({ type: "http", url });
      expect((await destination.send(createOperation("E17"), createTimeoutSignal())).result).toBe(
        "unsent",
      );
    }
    expect(plainHttpServer.requests).toEqual([]);
  });

  test("a kept-alive connection that resets is unknown, and the request is not repeated", async () => {
    const sockets = new Set();
    const server = await startHttpServer(({ url }, response) => {
      sockets.add(response.socket);
      return url === "/first" ? response.end() : response.socket?.resetAndDestroy();
    });
    const destination = await openTestDestination({ type: "http", url: `${server.url}/{target}` });
    await destination.send(createOperation("first"), createTimeoutSignal());
    expect((await destination.send(createOperation("second"), createTimeoutSignal())).result).toBe(
      "unknown",
    );
    expect([server.requests.length, sockets.size]).toEqual([2, 1]);
  });

  test("a missing or unusable credential stops the destination from opening", async () => {
    const definition = {
      type: "http",
      url: "http://127.0.0.1/",
      headers: { "X-Api-Key": "${KEY}" },
    };
    await expect(openTestDestination(definition)).rejects.toThrow("KEY is not set");
    await expect(openTestDestination(definition, { KEY: "a\r\nX-Other: b" })).rejects.toThrow(
      "X-Api-Key",
    );
  });

  test("a signature covers ID, time and body as Standard Webhooks specifies", async () => {
    const key = Buffer.from("a signing key of thirty-two bytes");
    const { requests, operation } = await sendToServer(
      (_, response) => response.end(),
      { signingSecret: "${KEY}" },
      { KEY: `whsec_${key.toString("base64")}` },
    );
    const { headers, body } = requests[0]!;
    const signedContent = `${operation.operationId}.${headers["webhook-timestamp"]}.${body}`;
    expect(headers["webhook-id"]).toBe(operation.operationId);
    expect(headers["webhook-signature"]).toBe(
      `v1,${createHmac("sha256", key).update(signedContent).digest("base64")}`,
    );
  });
});

describe("a target", () => {
  test.each([
    ["../../admin", "..%2F..%2Fadmin"],
    ["a?b=c#d", "a%3Fb%3Dc%23d"],
    ["%2e%2e", "%252e%252e"],
    ["\\x\r\ny", "%5Cx%0D%0Ay"],
    ["${KEY}{reviewId}$&", "%24%7BKEY%7D%7BreviewId%7D%24%26"],
  ])("%j fills exactly one segment", async (target, segment) => {
    const server = await startHttpServer((_, response) => response.end());
    const destination = await openTestDestination(
      { type: "http", url: `${server.url}/a/{target}/b` },
      { KEY: "k" },
    );
    await destination.send(createOperation(target), createTimeoutSignal());
    expect(server.requests.map(({ url }) => url)).toEqual([`/a/${segment}/b`]);
  });

  test.each([
    ["/a/{target}/b", "."],
    ["/a/{target}", ".."],
    ["/a/{target}", ""],
    ["/a/.{target}", "."],
    ["/a?id={target}", ""],
  ])(
    "that would make %s identify another resource (%j) is refused without a request",
    async (path, target) => {
      const server = await startHttpServer((_, response) => response.end());
      const destination = await openTestDestination({ type: "http", url: server.url + path });
      expect((await destination.send(createOperation(target), createTimeoutSignal())).result).toBe(
        "refused",
      );
      expect(server.requests).toEqual([]);
    },
  );
});

describe("a receipt", () => {
  test.each(["json", "text"])("in %s contains no echoed secret", async (format) => {
    const { evidence } = await sendToServer(
      ({ headers }, response) => {
        const token = headers.authorization!.slice("Bearer ".length);
        const echo = JSON.stringify({
          [token]: [headers.authorization, encodeURIComponent(token)],
        });
        response.writeHead(201, { location: `/?t=${encodeURIComponent(token)}` });
        response.end(format === "json" ? echo : `Echo: ${echo.replaceAll("/", "\\/")}`);
      },
      { headers: { Authorization: "${LOGIN}" } },
      { LOGIN: 'Bearer hunter/2"+x' },
    );
    expect(JSON.stringify(evidence)).toContain("[secret]");
    expect(JSON.stringify(evidence)).not.toContain("hunter");
  });

  test("of an endless response is bounded", async () => {
    const { result, evidence } = await sendToServer((_, response) => {
      const writeChunk = () =>
        response.write("x".repeat(65_536), (error) => error || setImmediate(writeChunk));
      writeChunk();
    });
    expect(result).toBe("applied");
    expect(JSON.stringify(evidence).length).toBeLessThan(8400);
  });

  test("keeps the digits of a long number", async () => {
    const { evidence } = await sendToServer((_, response) =>
      response.end('{"id":9007199254740993}'),
    );
    expect(evidence).toEqual({ status: 200, body: { id: "9007199254740993" } });
  });
});

describe("lookup and fence", () => {
  const operation = createOperation("E17");
  const id = operation.operationId;
  const buildStatusBody = (status: string, operationId = id) =>
    JSON.stringify({ id: operationId, status });

  async function openWithFixedResponse(status: number, body: string) {
    const server = await startHttpServer((_, response) => response.writeHead(status).end(body));
    const url = `${server.url}/operations/{operationId}`;
    const buildMatch = (expectedStatus: string) => ({
      "/id": "{operationId}",
      "/status": expectedStatus,
    });
    const lookup = { url, match: buildMatch("applied"), absent: buildMatch("absent") };
    return openTestDestination({
      type: "http",
      url,
      lookup,
      fence: { url, match: buildMatch("fenced") },
    });
  }

  test.each([
    ["applied", "this operation applied", 200, buildStatusBody("applied")],
    ["absent", "this operation is absent", 404, buildStatusBody("absent")],
    ["absent", "this operation is absent", 200, buildStatusBody("absent")],
    ["unknown", "another operation applied", 200, buildStatusBody("applied", "other")],
    ["unknown", "another operation is absent", 404, buildStatusBody("absent", "other")],
    ["unknown", "this operation is queued", 200, buildStatusBody("queued")],
    ["unknown", "an error response reports applied", 500, buildStatusBody("applied")],
    ["unknown", "an error response reports absent", 503, buildStatusBody("absent")],
    ["unknown", "it is an empty list", 200, "[]"],
    ["unknown", "it is a login page", 200, "<form>Sign in</form>"],
    ["unknown", "it is empty", 200, ""],
    ["unknown", "the route does not exist", 404, '{"error":"Not Found"}'],
    ["unknown", "it has both statuses", 200, `{"id":"${id}","status":"applied","status":"absent"}`],
  ])("a lookup is %s when %s (%i)", async (expected, _, status, body) => {
    const destination = await openWithFixedResponse(status, body);
    expect((await destination.lookup!(operation, createTimeoutSignal())).result).toBe(expected);
  });

  test.each([
    ["fenced", 200, buildStatusBody("fenced")],
    ["unknown", 202, buildStatusBody("fenced")],
    ["unknown", 200, buildStatusBody("fenced", "other")],
    ["unknown", 200, "<form>Sign in</form>"],
    ["unknown", 204, ""],
  ])("a fence is %s after status %i (case %#)", async (expected, status, body) => {
    const destination = await openWithFixedResponse(status, body);
    expect((await destination.fence!(operation, createTimeoutSignal())).result).toBe(expected);
  });
});
