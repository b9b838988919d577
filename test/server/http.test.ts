import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { createServer } from "../../server/server.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { configureAndPropose, proposeReview, clients, resources, getServices, updateGrants } =
  setUpLedger();

const loopback = { host: "127.0.0.1", port: 0 };
let url: string;
beforeAll(async () => {
  url = await resources.server.listen(loopback);
});

test("health and the OpenAPI document need no token, and every route in it does", async () => {
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  expect(paths["/v1/reviews/{id}/decisions"].post.requestBody).toBeDefined();
  for (const [path, methods] of Object.entries(paths)) {
    for (const method of Object.keys(methods as object)) {
      for (const headers of [{}, { authorization: "Bearer cs_unknown" }] as Record<
        string,
        string
      >[]) {
        const response = await fetch(url + path.replace(/\{\w+\}/g, "1"), { method, headers });
        expect([response.status, (await response.json()).code], `${method} ${path}`).toEqual([
          401,
          "unauthenticated",
        ]);
      }
    }
  }
});

test("an unknown route gets an RFC 9457 problem", async () => {
  const response = await fetch(`${url}/v1/review`);
  expect(response.headers.get("content-type")).toContain("application/problem+json");
  expect(await response.json()).toEqual({
    type: "about:blank",
    title: "Not Found",
    status: 404,
    code: "not-found",
    detail: expect.stringContaining("GET /v1/review"),
  });
});

test.each([undefined, "text/plain", "application/x-www-form-urlencoded"])(
  "a body is read as JSON when its content type is %s",
  async (type) => {
    const headers = {
      authorization: `Bearer ${adminToken}`,
      ...(type && { "content-type": type }),
    };
    const body = Buffer.from('{"facts":"a=b&c"}');
    const response = await fetch(`${url}/v1/contexts/typed`, { method: "PUT", headers, body });
    expect(await response.json()).toEqual({ revision: 1 });
  },
);

test.each([
  ["bytes that are not HTTP", "hello\r\n\r\n", "invalid"],
  [
    "oversized headers",
    `GET /healthz HTTP/1.1\r\nHost: a\r\nX: ${"x".repeat(20_000)}\r\n\r\n`,
    "too-large",
  ],
  [
    "a body that is announced as too large, before it is sent,",
    `POST /v1/reviews HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${adminToken}\r\nContent-Length: 9999999999\r\n\r\n`,
    "too-large",
  ],
])("%s get a problem reply", async (_, request, code) => {
  const socket = connect(Number(new URL(url).port), loopback.host);
  socket.write(request);
  expect(await text(socket)).toContain(`"code":"${code}"`);
});

test("the server stops although a client has connected and sent nothing", {
  timeout: 20_000,
}, async () => {
  const server = await createServer(getServices());
  const { port } = new URL(await server.listen(loopback));
  const socket = connect(Number(port), loopback.host);
  await once(server.server, "connection");
  await Promise.all([server.close(), text(socket)]);
  expect(server.server.listening).toBe(false);
});

describe("long polling", () => {
  const pollReview = (client, id, query) =>
    client.transport.request("GET", `/v1/reviews/${id}`, { query });

  test("returns on a decision", async () => {
    const review = await configureAndPropose();
    const pendingPoll = pollReview(clients.bot, review.id, {
      wait: "60s",
      after: review.first.version,
    });
    await pollReview(clients.bot, review.id, { wait: "20ms" });
    await review.decide("fay", "reject");
    expect((await pendingPoll).status).toBe("rejected");
  });

  test("returns the unchanged review on timeout, and a missed change immediately", async () => {
    const review = await configureAndPropose();
    const after = review.first.version;
    expect((await pollReview(clients.bot, review.id, { wait: "20ms", after })).version).toBe(after);
    await review.approve("fay");
    expect((await pollReview(clients.bot, review.id, { wait: "60s", after })).version).not.toBe(
      after,
    );
  });

  test("on the feed, returns only for an event that the reader may see", async () => {
    const review = await configureAndPropose();
    const { next: after } = await clients.fay.events({ after: "now" });
    const pendingPoll = clients.fay.events({ after, wait: "60s" });
    await clients.bot.putContext("unseen", 1);
    expect((await clients.fay.events({ after, wait: "20ms" })).events).toEqual([]);
    await review.approve("cal");
    expect((await pendingPoll).events).toMatchObject([
      { event: { type: "decided" }, review: { id: review.id } },
    ]);
  });

  test("returns no change made after the reader lost read access", async () => {
    const review = await configureAndPropose();
    const { next: after } = await clients.rita.events({ after: "now" });
    const reviewPoll = pollReview(clients.rita, review.id, {
      wait: "1s",
      after: review.first.version,
    });
    const feedPoll = clients.rita.events({ after, wait: "1s" });
    const outcomes = Promise.all([
      expectRefusal(reviewPoll, "not-found"),
      expect(feedPoll).resolves.toMatchObject({ events: [] }),
    ]);
    await pollReview(clients.rita, review.id, { wait: "20ms" });
    await updateGrants("rita", { reads: [] });
    await review.decide("fay", "reject", { reason: "Not for rita." });
    await outcomes;
  });

  test("gets a response, not a connection reset, when the server stops", async () => {
    const server = await createServer(getServices());
    const client = new Countersign({
      url: await server.listen(loopback),
      token: adminToken,
      retries: 0,
    });
    const review = await proposeReview();
    const pendingPoll = pollReview(client, review.id, { wait: "60s" });
    await pollReview(client, review.id, { wait: "100ms" });
    await server.close();
    expect((await pendingPoll).status).toBe("pending");
  });
});
