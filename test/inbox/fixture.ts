import { setTimeout as sleep } from "node:timers/promises";
import type { BrowserContextOptions, Page } from "playwright-core";
import type { Json, Proposal } from "../../client/index.ts";
import { launchBrowser } from "../support/browser.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";

export type InboxFixture = Awaited<ReturnType<typeof startInboxFixture>>;

export const schedule = { room: "East Room", start: "14:00", capacity: 24 };

export const listing = {
  headline: "Bookbinding for beginners",
  body: "Join us in the East Room at 14:00 on Saturday for a hands-on afternoon. You will fold, sew and case a notebook of your own. All materials are provided.",
  places: 24,
};

/** Starts the full stack and a browser, with a proposing agent, two reviewers and an operator. */
export async function startInboxFixture(options?: Parameters<typeof startStack>[1]) {
  const destination = await startDestination();
  const [stack, browser] = await Promise.all([
    startStack(
      {
        policies: {
          listing: { rule: "everyone", roles: ["facts", "copy"], decideWithin: "7d" },
          single: { rule: "first", roles: ["facts"], requireReason: ["reject"] },
        },
        destinations: { website: destination.definition },
        operations: {
          publish: { policy: "listing", destination: "website", contexts: ["schedule:*"] },
          refund: { policy: "single", destination: "website" },
        },
      },
      options,
    ),
    launchBrowser(),
  ]);
  const agent = await stack.createPrincipal("listing-agent", {
    kind: "agent",
    proposes: ["*"],
    writesContexts: ["schedule:*"],
  });
  const users = {
    fay: await stack.createPrincipal("fay", { kind: "human", name: "Fay", roles: ["facts"] }),
    cal: await stack.createPrincipal("cal", { kind: "human", name: "Cal", roles: ["copy"] }),
    oli: await stack.createPrincipal("oli", { kind: "human", name: "Oli", operates: ["*"] }),
  };
  /** Uncaught errors and violations of the content security policy, on any page. */
  const pageErrors: string[] = [];

  /** A blank page with a session. Posting the link's token saves loading the sign-in page. */
  async function createPage(principalId: string, options?: BrowserContextOptions): Promise<Page> {
    const { url } = await stack.admin.admin.signInLink(principalId);
    const context = await browser.newContext({ baseURL: stack.url, locale: "en-GB", ...options });
    const data = { token: new URL(url).hash.slice(1) };
    await context.request.post("/auth/link", { data, failOnStatusCode: true });
    const page = await context.newPage();
    page.on("pageerror", ({ message }) => pageErrors.push(message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) pageErrors.push(message.text());
    });
    page.on("dialog", (dialog) => dialog.accept());
    return page;
  }

  return {
    destination,
    stack,
    browser,
    agent,
    users,
    createPage,
    /** Opens `path`, signed in as `principalId`. */
    async openPage(principalId: string, path = "/", options?: BrowserContextOptions) {
      const page = await createPage(principalId, options);
      await page.goto(path);
      await getButton(page, "Sign out").waitFor();
      return page;
    },
    async proposeListing(id: string, overrides: Partial<Proposal> = {}) {
      const key = `schedule:${id}`;
      await agent.putContext(key, schedule);
      return agent.propose({
        id,
        operation: "publish",
        target: id,
        title: `Publish the listing for event ${id}`,
        payload: listing,
        contexts: [
          { key, reason: "The listing states the room, the time and the number of places." },
        ],
        ...overrides,
      });
    },
    /** One approval, by fay, completes its policy. */
    proposeRefund: (id: string, payload: Json = { amount: 4200, currency: "EUR" }) =>
      agent.propose({ id, operation: "refund", target: id, title: `Refund order ${id}`, payload }),
    async approveAs(principalId: "fay" | "cal", id: string) {
      const { digest } = await agent.get(id);
      const role = principalId === "fay" ? "facts" : "copy";
      return users[principalId].decide(id, { digest, role, verdict: "approve" });
    },
    async revisePayload(id: string, payload: Json) {
      return agent.revise(id, { digest: (await agent.get(id)).digest, payload });
    },
    /** Closes every page, and returns the errors collected from them. */
    async closePages() {
      // Chromium occasionally never confirms that a context has closed.
      const closed = Promise.allSettled(browser.contexts().map((context) => context.close()));
      await Promise.race([closed, sleep(5000)]);
      return pageErrors.splice(0);
    },
    async close() {
      await browser.close();
      await Promise.all([stack.stop(), destination.stop()]);
    },
  };
}

export const getButton = (page: Page, name: string) =>
  page.getByRole("button", { name, exact: true });
export const getCard = (page: Page, name: string) =>
  page.getByRole("region", { name, exact: true });
export const getTextbox = (page: Page, name: string) =>
  page.getByRole("textbox", { name, exact: true });
export const getBadgeTexts = async (page: Page) => page.locator("header .badge").allTextContents();
