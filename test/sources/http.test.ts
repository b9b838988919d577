import { expect, test } from "vitest";
import { sendJson, startHttpServer } from "../destinations/support.ts";
import { readSource } from "./support.ts";

test("the facts are read by key and ID, with credentials, at the configured pointer", async () => {
  const server = await startHttpServer((_, response) =>
    sendJson(response, 200, { data: { total: 5 } }),
  );
  const url = `${server.url}/orders/{id}?context={key}&token=\${TOKEN}`;
  const source = {
    type: "http",
    url,
    headers: { Authorization: "Bearer ${TOKEN}" },
    pointer: "/data",
  };
  expect(await readSource(source, "order:eu:17", { TOKEN: "a&b" })).toEqual({ total: 5 });
  expect(server.requests).toMatchObject([
    {
      url: "/orders/eu%3A17?context=order%3Aeu%3A17&token=a%26b",
      headers: { authorization: "Bearer a&b" },
    },
  ]);
});

test("a credential that the source echoes is redacted from the facts, and a short value is not", async () => {
  const server = await startHttpServer(({ url }, response) =>
    sendJson(response, 200, { self: url, shop: "east" }),
  );
  const source = { type: "http", url: `${server.url}/{id}?key=\${KEY}&shop=\${SHOP}` };
  expect(
    await readSource(source, "order:17", { KEY: "made-up+key-of-24-letters", SHOP: "east" }),
  ).toEqual({
    self: "/17?key=[secret]&shop=east",
    shop: "east",
  });
});

test("a byte-order mark and CRLF change nothing", async () => {
  const server = await startHttpServer((_, response) => response.end('\uFEFF{"total":\r\n5}\r\n'));
  expect(await readSource({ type: "http", url: `${server.url}/{id}` }, "order:17")).toEqual({
    total: 5,
  });
});

test.each([
  ["the response has status 404", 404, '{"a":1}'],
  ["the response has status 302", 302, '{"a":1}'],
  ["the response has status 202", 202, '{"a":1}'],
  ["the response is not JSON", 200, "<form>hunter2</form>"],
  ["the response is not JSON", 204, ""],
  ["the response is not JSON", 200, Buffer.from('{"a":"\xe9"}', "latin1")],
  ["the response has no value at /a", 200, "{}"],
  ["the response has a duplicate key", 200, '{"hunter2":1,"hunter2":2}'],
  ["the response is larger than 1 MiB", 200, JSON.stringify({ a: "x".repeat(1024 * 1024) })],
])("a source is unreadable when %s", async (reason, status, body) => {
  const server = await startHttpServer((_, response) =>
    response.writeHead(status, { location: "/b" }).end(body),
  );
  const source = {
    type: "http",
    url: `${server.url}/{id}`,
    pointer: "/a",
    headers: { Cookie: "${C}" },
  };
  await expect(readSource(source, "order:17", { C: "hunter2" })).rejects.toThrow(reason);
  expect(server.requests).toHaveLength(1);
});

test("a source that never responds is unreadable", async () => {
  const server = await startHttpServer(() => {});
  const source = { type: "http", url: `${server.url}/{id}`, timeout: "50ms" };
  await expect(readSource(source, "order:17")).rejects.toThrow("timed out waiting for a response");
});

test("a response that switches protocols is unreadable", async () => {
  const server = await startHttpServer((_, response) =>
    response.writeHead(101, { connection: "upgrade", upgrade: "websocket" }).end(),
  );
  await expect(readSource({ type: "http", url: `${server.url}/{id}` }, "order:17")).rejects.toThrow(
    "closed without a response",
  );
});

test.each(["order:..", "order:"])("the key %s cannot escape its path segment", async (key) => {
  const server = await startHttpServer((_, response) => sendJson(response, 200, {}));
  await expect(readSource({ type: "http", url: `${server.url}/orders/{id}` }, key)).rejects.toThrow(
    "URL segment",
  );
  expect(server.requests).toEqual([]);
});
