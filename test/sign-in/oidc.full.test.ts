import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { launchBrowser } from "../support/browser.ts";
import { startDatabases } from "../support/database.ts";
import { client, startProvider, submitProviderForm } from "./provider.ts";
import { getCookie, inboxHeaders, startServer } from "./support.ts";

let browser;
let databases;
let environment;
let provider;
let server;

beforeAll(async () => {
  [browser, databases] = await Promise.all([launchBrowser(), startDatabases()]);
  const [port, providerPort] = [await findFreePort(), await findFreePort()];
  environment = {
    DATABASE_URL: await databases.create(),
    COUNTERSIGN_PUBLIC_URL: `http://127.0.0.1:${port}`,
    // A different site from the server's, as in production, so that SameSite applies.
    COUNTERSIGN_OIDC_ISSUER: `http://localhost:${providerPort}`,
    COUNTERSIGN_OIDC_CLIENT_ID: client.id,
    COUNTERSIGN_OIDC_CLIENT_SECRET: client.secret,
    COUNTERSIGN_OIDC_ROLES: JSON.stringify({ checkers: ["facts"], editors: ["copy"] }),
  };
  server = await startServer(environment, port);
  provider = await startProvider(providerPort, `${server.url}/auth/oidc/callback`);
});
afterAll(async () => {
  await Promise.all([browser.close(), server.stop(), provider.stop()]);
  await databases.stop();
});

function putAccount(name, groups, overrides = {}) {
  const email = `${name}@example.com`;
  provider.accounts.set(name, { name, email, email_verified: true, groups, ...overrides });
  return name;
}

async function openPage(path) {
  const context = await browser.newContext();
  // Chromium sometimes never confirms that a context has closed; `browser.close` closes it anyway.
  onTestFinished(() => void context.close().catch(() => {}));
  const page = await context.newPage();
  await page.goto(server.url + path);
  return page;
}

const signIn = async (name, next = "/") =>
  submitProviderForm(await openPage(`/auth/oidc?${new URLSearchParams({ next })}`), name);
const fetchPrincipal = async (page) =>
  (await (await page.request.get(`${server.url}/v1/me`, { headers: inboxHeaders })).json())
    .principal;
const getErrorCode = (url) => new URL(url).searchParams.get("error");

/** Signs in at the provider and returns the callback's query and cookie without sending them. */
async function captureCallback(name, modifyQuery = (_: URLSearchParams) => {}) {
  const startResponse = await fetch(`${server.url}/auth/oidc`, { redirect: "manual" });
  const url = new URL(startResponse.headers.get("location")!);
  modifyQuery(url.searchParams);
  const { request } = (await openPage("/healthz")).context();
  const interaction = (await request.get(url.href)).url();
  const formResponse = await request.post(interaction, {
    form: { account: name },
    maxRedirects: 0,
  });
  const redirectResponse = await request.get(formResponse.headers().location, { maxRedirects: 0 });
  return {
    query: new URL(redirectResponse.headers().location).search,
    cookie: getCookie(startResponse, "oidc"),
  };
}

const sendCallback = ({ query, cookie }, targetServer = server) =>
  fetch(`${targetServer.url}/auth/oidc/callback${query}`, {
    headers: { cookie },
    redirect: "manual",
  });

test("a reviewer signs in through the provider, and returns to the requested page", async () => {
  const page = await openPage("/all");
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await submitProviderForm(page, putAccount("fay", ["checkers", "constructor", "staff"]));
  await page.getByRole("button", { name: "Sign out" }).waitFor();

  expect(page.url()).toBe(`${server.url}/all`);
  expect(await fetchPrincipal(page)).toMatchObject({ id: "fay@example.com", roles: ["facts"] });
  expect(await page.evaluate("document.cookie")).toBe("");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect.poll(() => fetchPrincipal(page)).toBeUndefined();
});

test("a removed group's role is revoked at the next sign-in, in every session", async () => {
  await server.admin.putPrincipal("cal", {
    kind: "human",
    email: "cal@example.com",
    roles: ["legal"],
  });
  const firstPage = await signIn(putAccount("cal", "editors"));
  expect(await fetchPrincipal(firstPage)).toMatchObject({ id: "cal", roles: ["legal", "copy"] });
  await signIn(putAccount("cal", undefined));
  expect((await fetchPrincipal(firstPage)).roles).toEqual(["legal"]);
});

test("each refusal redirects to the sign-in page with its code, and no session", async () => {
  await server.admin.putPrincipal("boss", {
    kind: "human",
    email: "boss@example.com",
    administrator: true,
  });
  await signIn(putAccount("rex", ["editors"]));
  await server.admin.revokePrincipal("rex@example.com");
  const pages = {
    denied: await submitProviderForm(await openPage("/auth/oidc"), "", "Refuse"),
    "no-access": await signIn(putAccount("guest", ["staff"])),
    conflict: await signIn(putAccount("boss", ["editors"])),
    revoked: await signIn("rex"),
  };
  for (const [code, page] of Object.entries(pages))
    expect([getErrorCode(page.url()), await fetchPrincipal(page)]).toEqual([code, undefined]);

  await server.admin.connectAccount("boss", "boss");
  expect(await fetchPrincipal(await signIn("boss"))).toMatchObject({
    id: "boss",
    administrator: true,
  });
});

test.each([
  "//other.example",
  "/\\other.example",
  "/.//other.example",
  "javascript:1",
  "/auth/oidc",
])("next=%s redirects only to an inbox page", async (next) => {
  const { query, cookie } = await captureCallback(putAccount("fay", ["checkers"]));
  const modifiedCookie = cookie.replace(
    /next%3D.*/,
    encodeURIComponent(`${new URLSearchParams({ next })}`),
  );
  const redirectUrl = new URL(
    (await sendCallback({ query, cookie: modifiedCookie })).headers.get("location")!,
  );
  expect([redirectUrl.origin, redirectUrl.search]).toEqual([server.url, ""]);
  expect(redirectUrl.pathname).not.toContain("/auth/");
});

test("any server finishes a sign-in, once, and only for the browser that began it", async () => {
  const secondServer = await startServer(environment);
  onTestFinished(secondServer.stop);
  const ownCallback = await captureCallback(putAccount("fay", ["checkers"]));
  const { cookie: otherCookie } = await captureCallback("fay");
  const getCallbackError = async (callback) =>
    getErrorCode((await sendCallback(callback)).headers.get("location"));

  expect(await getCallbackError({ ...ownCallback, cookie: "" })).toBe("expired");
  expect(await getCallbackError({ ...ownCallback, cookie: otherCookie })).toBe("expired");
  const cookie = getCookie(await sendCallback(ownCallback, secondServer));
  expect((await fetch(`${server.url}/v1/me`, { headers: { cookie, ...inboxHeaders } })).ok).toBe(
    true,
  );
  expect(await getCallbackError(ownCallback)).toBe("failed");
});

test.each(["nonce", "code_challenge"])(
  "an authorization response for another %s is refused",
  async (name) => {
    const callback = await captureCallback("fay", (query) => query.set(name, "x".repeat(43)));
    const response = await sendCallback(callback);
    expect([getErrorCode(response.headers.get("location")), getCookie(response)]).toEqual([
      "failed",
      "",
    ]);
  },
);

test("failed callbacks from the same address never block a valid sign-in", async () => {
  const { query, cookie } = await captureCallback("fay");
  const invalidCallback = { cookie, query: query.replace("code=", "code=x") };
  const codes: unknown[] = [];
  while (codes.length < 65)
    codes.push(getErrorCode((await sendCallback(invalidCallback)).headers.get("location")));
  expect(codes).toEqual(Array(65).fill("failed"));
  expect(getCookie(await sendCallback({ query, cookie }))).toContain("=cs_");
});

test("a browser keeps only its five latest pending sign-ins", async () => {
  const context = (await openPage("/healthz")).context();
  for (const index of [1, 2, 3, 4, 5, 6, 7])
    await context.request.get(`${server.url}/auth/oidc?next=/reviews/${index}`, {
      maxRedirects: 0,
    });
  const cookies = await context.cookies();
  expect(cookies.map(({ value }) => value.at(-1)).sort()).toEqual(["3", "4", "5", "6", "7"]);
});

test("a server starts while its provider is down, and discovers it later", async () => {
  const port = await findFreePort();
  const secondServer = await startServer({
    ...environment,
    COUNTERSIGN_OIDC_ISSUER: `http://localhost:${port}`,
  });
  onTestFinished(secondServer.stop);
  const startSignIn = async () =>
    (await fetch(`${secondServer.url}/auth/oidc`, { redirect: "manual" })).headers.get("location");
  expect(getErrorCode(await startSignIn())).toBe("unavailable");
  onTestFinished((await startProvider(port, `${server.url}/auth/oidc/callback`)).stop);
  expect(await startSignIn()).toContain(`http://localhost:${port}/auth?`);
});
