import axe from "axe-core";
import type { BrowserContextOptions, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { paymentDisplay } from "../support/sample-payloads.ts";
import { getButton, getCard, type InboxFixture, startInboxFixture } from "./fixture.ts";

export const devices = [
  { device: "desktop", viewport: { width: 1280, height: 800 }, hasTouch: false },
  { device: "phone", viewport: { width: 360, height: 740 }, hasTouch: true },
];
export const phone = { viewport: devices[1].viewport, hasTouch: true, isMobile: true };

export const payments = ["Alice", "Bob", "Carol"].map((name, index) => ({
  name,
  iban: `DE0${index}`,
  amount: 100,
}));

/** The operations that the review page's tests need, beyond those of `startInboxFixture`. */
async function configureReviewOperations({ stack }: InboxFixture) {
  const { admin } = stack.admin;
  const { policies, operations, destinations } = await admin.getConfiguration();
  const amount = { type: "number", maximum: 1000 };
  await admin.applyConfiguration({
    destinations: { ...destinations, caller: { type: "caller" } },
    policies: {
      ...policies,
      shared: { rule: "everyone", roles: ["facts", "copy"], onePersonMayFillSeveralRoles: true },
      legal: { rule: "first", roles: ["legal"] },
      brief: { rule: "everyone", roles: ["facts", "copy"], approvalLasts: "4s" },
      choice: {
        rule: "first",
        roles: ["facts"],
        editorMayApprove: true,
        editableFields: ["/strategy", "/replicas"],
      },
    },
    operations: {
      ...operations,
      post: { policy: "shared", destination: "website" },
      notify: { policy: "brief", destination: "website" },
      sign: { policy: "legal", destination: "website" },
      run: { policy: "single", destination: "caller" },
      pay: {
        policy: [{ when: { "/isAbroad": { is: true } }, use: "legal" }, { use: "single" }],
        destination: "website",
        schema: {
          type: "object",
          properties: {
            payments: { type: "array", items: { type: "object", properties: { amount } } },
          },
        },
      },
      transfer: { policy: "single", destination: "website", display: paymentDisplay },
      deploy: {
        policy: "choice",
        destination: "website",
        schema: {
          type: "object",
          properties: { strategy: { enum: ["rolling", "canary", "blue-green"] } },
        },
      },
    },
  });
  await admin.putPrincipal("bo", { kind: "human", roles: ["facts", "copy"] });
  await admin.putPrincipal("lee", { kind: "human", name: "Lee", roles: ["legal"] });
}

/** Registers the hooks for one test file. `context.fixture` is set before the first test. */
export function setUpReviewPage() {
  const context = {} as { fixture: InboxFixture };
  beforeAll(async () => {
    context.fixture = await startInboxFixture();
    await configureReviewOperations(context.fixture);
  });
  afterEach(async () => expect(await context.fixture.closePages()).toEqual([]));
  afterAll(() => context.fixture.close());
  return {
    context,
    propose: (id: string, operation: string, payload, overrides = {}) =>
      context.fixture.agent.propose({ id, operation, target: id, payload, ...overrides }),
    /** Opens the review with its timeline loaded, and the decision buttons expanded. */
    async openReview(principalId: string, id: string, options?: BrowserContextOptions) {
      const page = await context.fixture.openPage(principalId, `/reviews/${id}`, options);
      await getCard(page, "Timeline").getByText("proposed this").waitFor();
      if (await getButton(page, "Decide…").isVisible()) await getButton(page, "Decide…").click();
      return page;
    },
    /** Every recorded decision, counted or not, as "principal verdict role". */
    async listDecisions(id: string): Promise<string[]> {
      const { events } = await context.fixture.agent.timeline(id);
      return events
        .map(({ event }) => event)
        .filter(({ type }) => type === "decided")
        .map(({ principal, verdict, role }) => `${principal} ${verdict} ${role}`);
    },
  };
}

/** The label and viewport rectangle of each button inside `selector`. */
export function getButtonRects(page: Page, selector = ".decision-buttons") {
  return page.locator(`${selector} button:visible`).evaluateAll((buttons) =>
    buttons.map((button) => ({
      label: button.textContent,
      ...button.getBoundingClientRect().toJSON(),
    })),
  );
}

export async function assertAccessible(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  expect(violations.map(({ id, nodes }) => [id, nodes[0].html])).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(
    page.viewportSize()?.width,
  );
}
