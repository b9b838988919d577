import type { BrowserContext, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { client, startProvider, submitProviderForm } from "../sign-in/provider.ts";
import { getButton, getTextbox, type InboxFixture, startInboxFixture } from "./fixture.ts";
import { assertAccessible, phone } from "./review-fixture.ts";

let fixture: InboxFixture;
let provider: Awaited<ReturnType<typeof startProvider>>;

beforeAll(async () => {
  const providerPort = await findFreePort();
  fixture = await startInboxFixture({
    environment: {
      COUNTERSIGN_OIDC_ISSUER: `http://localhost:${providerPort}`,
      COUNTERSIGN_OIDC_CLIENT_ID: client.id,
      COUNTERSIGN_OIDC_CLIENT_SECRET: client.secret,
    },
  });
  provider = await startProvider(providerPort, `${fixture.stack.url}/auth/oidc/callback`);
  for (const id of ["fay", "cal", "oli"]) await fixture.stack.admin.admin.connectAccount(id, id);
  // Of the reviewers, only fay can see these.
  await Promise.all(["one", "two"].map((id) => fixture.proposeRefund(id)));
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => Promise.all([fixture.close(), provider.stop()]));

const createContext = (options = {}) =>
  fixture.browser.newContext({ baseURL: fixture.stack.url, ...options });
const getLink = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
const issueLink = async (id: string) => (await fixture.stack.admin.admin.signInLink(id)).url;
const waitForReview = (page: Page, id: string) =>
  page.getByRole("heading", { name: `Refund order ${id}` }).waitFor();
const startSignIn = (page: Page) => getLink(page, "Sign in with your organisation").click();

async function openTab(context: BrowserContext, url: string) {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

async function endSessions(id: string) {
  const { admin } = fixture.stack.admin;
  for (const token of (await admin.listTokens(id)).tokens)
    if (token.purpose === "session") await admin.revokeToken(id, token.id);
}

test("a review's link survives a cancellation, a refused account and a timeout", async () => {
  const page = await openTab(await createContext(phone), "/reviews/one");
  await startSignIn(page);
  await submitProviderForm(page, "", "Refuse");
  await page.getByText("refused or cancelled").waitFor();
  await startSignIn(page);
  await submitProviderForm(page, "guest");
  await page.getByText("That account has no role here").waitFor();
  await assertAccessible(page);

  // The provider has a session for the guest, and shows its form only because it is asked to.
  await getLink(page, "Use another account").click();
  await page.getByLabel("Account").waitFor();
  await page.context().clearCookies({ name: /^countersign-oidc/ });
  await submitProviderForm(page, "fay");
  await page.getByText("That took too long").waitFor();
  await startSignIn(page);
  await waitForReview(page, "one");
});

test("two tabs that sign in at once each return to their own review", async () => {
  const context = await createContext();
  const tabs: Record<string, Page> = {};
  for (const id of ["one", "two"]) {
    tabs[id] = await openTab(context, `/reviews/${id}`);
    await startSignIn(tabs[id]);
    await tabs[id].getByLabel("Account").waitFor();
  }
  for (const [id, tab] of Object.entries(tabs)) {
    await submitProviderForm(tab, "fay");
    await waitForReview(tab, id);
  }
});

test("a one-time link opens the review that asked for it, and once used says what is true", async () => {
  const [context, link] = [await createContext(), await issueLink("fay")];
  await getLink(await openTab(context, "/reviews/two"), "Use another account").waitFor();
  const page = await openTab(context, link);
  await getButton(page, "Sign in").click();
  await waitForReview(page, "two");

  await page.goto(link);
  await page.getByText("This link has been used").waitFor();
  expect(await page.locator("main").innerText()).toContain("You are signed in as Fay");
  expect(await page.locator("main").innerText()).not.toContain("administrator");
  await getLink(page, "Continue").click();
  await getButton(page, "Sign out").waitFor();
  expect(page.url()).toBe(`${fixture.stack.url}/`);

  await page.goto(await issueLink("cal"));
  await page.getByText("Using it signs Fay out").waitFor();
  const otherDevice = await openTab(await createContext(), link);
  await otherDevice.getByText("This link has been used").waitFor();
  await getLink(otherDevice, "Sign in with your organisation").waitFor();
});

test("the wrong account can be switched from the review that it cannot see", async () => {
  const page = await openTab(await createContext(), "/reviews/one");
  await startSignIn(page);
  await submitProviderForm(page, "cal");
  await page.getByText("You are signed in as Cal").waitFor();
  await getLink(page, "Switch account").click();
  await getLink(page, "Use another account").click();
  await submitProviderForm(page, "fay");
  await waitForReview(page, "one");
});

test("the sign-in page returns only to a page of the inbox", async () => {
  const page = await fixture.openPage("fay");
  for (const next of ["//other.example/", "javascript:1", `${fixture.stack.url}.example/`]) {
    await page.goto(`/sign-in?${new URLSearchParams({ next })}`);
    expect(await getLink(page, "Continue").getAttribute("href")).toBe(`${fixture.stack.url}/`);
  }
});

test("a comment that is being typed outlives the session, and is sent after signing in", async () => {
  const page = await fixture.openPage("fay", "/reviews/one", phone);
  await getTextbox(page, "Comment").fill("Is this the right order?");
  await endSessions("fay");
  const dialog = page.getByRole("dialog", { name: "Session ended" });
  await dialog.waitFor();
  for (const key of ["Escape", "Escape", "2"]) await page.keyboard.press(key);
  await assertAccessible(page);

  const [tab] = await Promise.all([page.context().waitForEvent("page"), startSignIn(page)]);
  await submitProviderForm(tab, "fay");
  await tab.getByText("continue in the one where you were typing").waitFor();
  await tab.close();
  await dialog.waitFor({ state: "detached" });
  await getButton(page, "Comment").click();
  await expect
    .poll(async () => JSON.stringify(await fixture.agent.timeline("one")))
    .toContain("Is this the right order?");
});

test("an open dialog's text outlives the session, but is not shown to another person", async () => {
  const page = await fixture.openPage("oli", "/operations");
  await page.getByRole("button", { name: /^Pause/ }).click();
  const textarea = page.locator("dialog[open] textarea");
  await textarea.fill("The bank is down");
  const signInAgainAs = async (id: string) => {
    await endSessions("oli");
    const dialog = page.getByRole("dialog", { name: "Session ended" });
    await dialog.waitFor();
    await getButton(await openTab(page.context(), await issueLink(id)), "Sign in").click();
    await dialog.waitFor({ state: "detached" });
  };
  await signInAgainAs("oli");
  await textarea.press("!");
  expect(await textarea.inputValue()).toBe("The bank is down!");
  await signInAgainAs("cal");
  expect(await textarea.count()).toBe(0);
});

test("signing out while offline says that it failed, only on that page", async () => {
  const page = await fixture.openPage("fay", "/", phone);
  await page.context().setOffline(true);
  await getButton(page, "Sign out").click();
  const notice = page.getByText("You are still signed in");
  await notice.waitFor();
  await page.context().setOffline(false);
  await getLink(page, "All reviews").click();
  await page.getByText("Refund order one").waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);
  await getButton(page, "Sign out").click();
  await getLink(page, "Sign in with your organisation").waitFor();
});
