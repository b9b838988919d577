import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { getCookie, inboxHeaders, startServer } from "./support.ts";

let server;

beforeAll(async () => {
  server = await startServer({});
  await server.admin.putPrincipal("fay", { kind: "human", name: "Fay", roles: ["facts"] });
});
afterAll(() => server.stop());

const postJson = (path, body, headers = {}, targetServer = server) =>
  fetch(targetServer.url + path, { method: "POST", headers, body: JSON.stringify(body) });
const fetchIdentity = (headers, targetServer = server) =>
  fetch(`${targetServer.url}/v1/me`, { headers });
const issueLink = async (id, targetServer = server) =>
  new URL((await targetServer.admin.signInLink(id)).url);
const issueLinkToken = async (id, targetServer = server) =>
  (await issueLink(id, targetServer)).hash.slice(1);
const signIn = async (id, targetServer = server) =>
  getCookie(
    await postJson(
      "/auth/link",
      { token: await issueLinkToken(id, targetServer) },
      {},
      targetServer,
    ),
  );

async function startOtherServer(environment = {}) {
  const otherServer = await startServer(environment);
  onTestFinished(otherServer.stop);
  return otherServer;
}

test("fetching or previewing a link does not consume it", async () => {
  const link = await issueLink("fay");
  const token = link.hash.slice(1);
  for (const url of [link, `${server.url}/auth/link?token=${token}`])
    for (const method of ["GET", "HEAD"]) expect(getCookie(await fetch(url, { method }))).toBe("");
  const preview = await postJson("/auth/link/preview", { token });
  expect(await preview.json()).toEqual({ id: "fay", name: "Fay" });
  expect(getCookie(preview)).toBe("");

  const cookie = getCookie(await postJson("/auth/link", { token }));
  expect(await (await fetchIdentity({ cookie, ...inboxHeaders })).json()).toMatchObject({
    principal: { id: "fay" },
  });
});

test("exactly one of ten concurrent requests with the same link signs in", async () => {
  const token = await issueLinkToken("fay");
  const responses = await Promise.all(
    Array.from({ length: 10 }, () => postJson("/auth/link", { token })),
  );
  expect(responses.map(({ status }) => status).sort()).toEqual([200, ...Array(9).fill(401)]);
  expect(responses.filter((response) => getCookie(response))).toHaveLength(1);
});

test("a link expires after 1 day, and a session after 30 days", async () => {
  const otherServer = await startOtherServer();
  const [token, cookie] = [
    await issueLinkToken("admin", otherServer),
    await signIn("admin", otherServer),
  ];
  otherServer.services.ledger.now = () => Date.now() + 86_400_000;
  expect((await postJson("/auth/link", { token }, {}, otherServer)).status).toBe(401);
  expect((await fetchIdentity({ cookie, ...inboxHeaders }, otherServer)).status).toBe(200);
  otherServer.services.ledger.now = () => Date.now() + 30 * 86_400_000;
  expect((await fetchIdentity({ cookie, ...inboxHeaders }, otherServer)).status).toBe(401);
});

test("only an administrator issues links", async () => {
  const cookie = await signIn("fay");
  expect(
    (await postJson("/v1/principals/admin/links", {}, { cookie, ...inboxHeaders })).status,
  ).toBe(403);
});

test("a token works only for its own purpose", async () => {
  const [name, session] = (await signIn("fay")).split("=");
  const link = await issueLinkToken("fay");
  const { token } = await server.admin.issueToken("fay");
  const responses = await Promise.all([
    ...[session, link].map((wrongToken) =>
      fetchIdentity({ authorization: `Bearer ${wrongToken}` }),
    ),
    ...[token, link].map((wrongToken) =>
      fetchIdentity({ cookie: `${name}=${wrongToken}`, ...inboxHeaders }),
    ),
    ...[token, session].map((wrongToken) => postJson("/auth/link", { token: wrongToken })),
  ]);
  expect(responses.map(({ status }) => status)).toEqual(Array(6).fill(401));
});

test.each([
  [{}, 403],
  [{ ...inboxHeaders, "sec-fetch-site": "cross-site" }, 403],
  [{ ...inboxHeaders, "sec-fetch-site": "same-site" }, 403],
  [{ ...inboxHeaders, origin: "http://127.0.0.1:1" }, 403],
  [{ ...inboxHeaders, origin: "null" }, 403],
  [{ ...inboxHeaders, "sec-fetch-site": "same-origin" }, 200],
])("a cookie is accepted only from the inbox: %j", async (headers, status) => {
  const cookie = await signIn("fay");
  expect((await fetchIdentity({ cookie, ...headers })).status).toBe(status);
  expect((await postJson("/auth/sign-out", {}, { cookie, ...headers })).status).toBe(status);
});

test("another site cannot sign a visitor in", async () => {
  const token = await issueLinkToken("fay");
  expect((await postJson("/auth/link", { token }, { "sec-fetch-site": "cross-site" })).status).toBe(
    403,
  );
  expect((await postJson("/auth/link", { token }, { origin: server.url })).status).toBe(200);
});

test("signing out, signing in again and revocation each end the session in the ledger", async () => {
  await server.admin.putPrincipal("cal", { kind: "human", roles: ["copy"] });
  const sessionTerminators = [
    (cookie) => postJson("/auth/sign-out", {}, { cookie, ...inboxHeaders }),
    async (cookie) => postJson("/auth/link", { token: await issueLinkToken("fay") }, { cookie }),
    () => server.admin.revokePrincipal("cal"),
  ];
  for (const endSession of sessionTerminators) {
    const cookie = await signIn("cal");
    expect((await fetchIdentity({ cookie, ...inboxHeaders })).status).toBe(200);
    await endSession(cookie);
    expect((await fetchIdentity({ cookie, ...inboxHeaders })).status).toBe(401);
  }
});

test("the cookie is HttpOnly, and Secure behind https", async () => {
  const otherServer = await startOtherServer({
    COUNTERSIGN_PUBLIC_URL: "https://approvals.example",
  });
  const response = await postJson(
    "/auth/link",
    { token: await issueLinkToken("admin", otherServer) },
    {},
    otherServer,
  );
  expect(response.headers.get("set-cookie")).toMatch(/^__Host-.*; HttpOnly; Secure; SameSite=Lax$/);
});

test("two ledgers on one host have separate sessions", async () => {
  const otherServer = await startOtherServer();
  const cookies = [await signIn("fay"), await signIn("admin", otherServer)];
  expect(new Set(cookies.map((cookie) => cookie.split("=")[0])).size).toBe(2);
  const headers = { cookie: cookies.join("; "), ...inboxHeaders };
  await postJson("/auth/sign-out", {}, headers, otherServer);
  expect([
    (await fetchIdentity(headers)).status,
    (await fetchIdentity(headers, otherServer)).status,
  ]).toEqual([200, 401]);
});

test("failures are rate-limited, and valid credentials from the same address still work", async () => {
  const otherServer = await startOtherServer();
  const invalidHeaders = { authorization: "Bearer wrong" };
  for (let attempt = 0; attempt < 60; attempt += 1)
    expect((await fetchIdentity(invalidHeaders, otherServer)).status).toBe(401);
  for (const response of [
    await fetchIdentity(invalidHeaders, otherServer),
    await postJson("/auth/link", { token: "x" }, {}, otherServer),
  ])
    expect([response.status, response.headers.get("retry-after")]).toEqual([429, "60"]);
  expect((await fetchIdentity({}, otherServer)).status).toBe(401);
  expect(
    (
      await fetchIdentity(
        { cookie: await signIn("admin", otherServer), ...inboxHeaders },
        otherServer,
      )
    ).status,
  ).toBe(200);
});

test("pages are never cached or framed, and hashed assets are cached", async () => {
  let html = "";
  for (const path of ["/", "/all", "/operations", "/sign-in", "/reviews/a.b%3Ac"]) {
    const page = await fetch(server.url + path);
    expect(Object.fromEntries(page.headers)).toMatchObject({
      "content-type": expect.stringContaining("text/html"),
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
      "content-security-policy": expect.stringMatching(
        /^default-src 'none'.*frame-ancestors 'none'/,
      ),
    });
    html = await page.text();
  }
  const script = await fetch(server.url + html.match(/\/assets\/[^"]+\.js/)![0], {
    method: "HEAD",
  });
  expect(script.headers.get("cache-control")).toContain("immutable");
  for (const path of ["/assets/gone.js", "/assets/..%2F..%2Fworkflow-bundle.js", "/v1/nothing"]) {
    const missing = await fetch(server.url + path);
    expect([missing.status, (await missing.json()).code]).toEqual([404, "not-found"]);
  }
});

test("behind a trusted proxy, each client has its own rate limit", async () => {
  const otherServer = await startOtherServer({ COUNTERSIGN_TRUSTED_PROXIES: "127.0.0.1" });
  const getStatusForAddress = async (address) =>
    (
      await fetchIdentity(
        { authorization: "Bearer wrong", "x-forwarded-for": address },
        otherServer,
      )
    ).status;
  for (let attempt = 0; attempt < 60; attempt += 1) await getStatusForAddress("192.0.2.1");
  expect([await getStatusForAddress("192.0.2.1"), await getStatusForAddress("192.0.2.2")]).toEqual([
    429, 401,
  ]);
});
