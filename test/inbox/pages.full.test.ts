import type { Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import {
  getBadgeTexts,
  getButton,
  getCard,
  getTextbox,
  type InboxFixture,
  listing,
  startInboxFixture,
} from "./fixture.ts";
import { assertAccessible } from "./review-fixture.ts";

let fixture: InboxFixture;
beforeAll(async () => {
  const environment = { HOOK_SECRET: `whsec_${Buffer.alloc(32, 1).toString("base64")}` };
  fixture = await startInboxFixture({ ui: true, environment });
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

const getRowTitles = (page: Page) => page.locator(".row-title").allInnerTexts();

async function executeRefund(id: string, status: number, expectedOutcome: string) {
  await fixture.proposeRefund(id);
  fixture.destination.onNextSend(id, ({ response }) =>
    response.writeHead(status).end(`the bank said ${status}`),
  );
  await fixture.approveAs("fay", id);
  await fixture.agent.wait(id, { until: ({ execution }) => execution.status === expectedOutcome });
}

test("the lists update live, and can be searched and filtered", async () => {
  const cal = await fixture.openPage("cal");
  await fixture.proposeListing("pottery", {
    labels: { team: "crafts", "countersign.request": "1j2h" },
  });
  await fixture.proposeListing("weaving");
  await expect.poll(() => getRowTitles(cal)).toHaveLength(2);
  expect(await cal.locator(".row").first().innerText()).toMatch(
    /Needs you as copy.*Opened.*expires in 6 days/s,
  );
  await fixture.approveAs("cal", "weaving");
  await expect.poll(() => getRowTitles(cal)).toEqual(["Publish the listing for event pottery"]);

  await cal.getByRole("link", { name: /pottery/ }).click();
  await expect
    .poll(() => cal.locator(".review-metadata .tag").allInnerTexts())
    .toEqual(["team: crafts"]);
  await cal.getByRole("link", { name: "team: crafts" }).click();
  await expect.poll(() => getRowTitles(cal)).toEqual(["Publish the listing for event pottery"]);
  await cal.getByLabel("Decision", { exact: true }).selectOption("rejected");
  await cal.getByRole("link", { name: "Clear the filters" }).click();
  await cal.getByRole("searchbox").fill("weaving");
  await expect.poll(() => getRowTitles(cal)).toEqual(["Publish the listing for event weaving"]);
});

test("a review is found, read and approved by keyboard alone", async () => {
  await fixture.proposeRefund("keys");
  const fay = await fixture.openPage("fay");
  await fay.getByText("Refund order keys").waitFor();
  for (const key of ["j", "End", "Enter"]) await fay.keyboard.press(key);
  await getCard(fay, "Your decision").waitFor();
  await fay.keyboard.press("d");
  await fay.keyboard.type("jed 1");
  for (const key of ["Tab", "Enter"]) await fay.keyboard.press(key);
  expect((await fixture.agent.wait("keys")).explanation.counted).toMatchObject([
    { verdict: "approve", reason: "jed 1" },
  ]);
  expect(fixture.destination.listEffects("keys")).toHaveLength(1);
});

test("an administrator sees that a notification cannot be delivered, and the review stays pending", async () => {
  const { admin } = fixture.stack.admin;
  const configuration = await admin.getConfiguration();
  const respondUnavailable = ({ response }) => response.writeHead(503).end();
  fixture.destination.onNextSend("audit", ...Array(100).fill(respondUnavailable));
  const audit = {
    type: "webhook",
    url: `${fixture.destination.url}/hooks/audit`,
    signingSecret: "${HOOK_SECRET}",
  } as const;
  await admin.applyConfiguration({ ...configuration, notifications: { channels: { audit } } });
  await fixture.proposeListing("undelivered");
  await admin.putPrincipal("ada", { kind: "human", administrator: true });
  const ada = await fixture.openPage("ada", "/operations");
  await getCard(ada, "Notifications through audit")
    .getByText(/notifications not delivered/)
    .waitFor();
  await getCard(ada, "Notifications through audit").getByText("HTTP 503").waitFor();
  expect((await fixture.agent.get("undelivered")).status).toBe("pending");
  await admin.applyConfiguration(configuration, { dropEvents: true });
});

test("an offline page shows a banner, queues no decision, and refreshes on reconnection", async () => {
  await fixture.proposeListing("offline");
  const fay = await fixture.openPage("fay", "/reviews/offline");
  await getTextbox(fay, "Note").fill("Looks right.");
  await fay.context().setOffline(true);
  await fay.getByText("No connection.").waitFor();
  await getButton(fay, "Approve").click();
  await fay.getByText("this may not have arrived").waitFor();
  await fixture.approveAs("cal", "offline");

  await fay.context().setOffline(false);
  await getButton(fay, "Approve and publish").waitFor();
  await fay.getByText("No connection.").waitFor({ state: "hidden" });
  expect(await getTextbox(fay, "Note").inputValue()).toBe("Looks right.");
  expect((await fixture.agent.get("offline")).explanation.counted).toMatchObject([
    { principal: "cal" },
  ]);
});

test("more tabs than the browser has connections all stay live", async () => {
  await fixture.proposeRefund("tabs");
  const context = (await fixture.openPage("fay")).context();
  const tabs = await Promise.all(Array.from({ length: 7 }, () => context.newPage()));
  for (const tab of tabs) await tab.goto("/reviews/tabs");
  await getButton(tabs[6]!, "Approve and refund").click();
  for (const tab of tabs)
    await expect.poll(() => getBadgeTexts(tab)).toContain("Execution: Succeeded");
});

test("a tab switches identity when another user signs in from a second tab", async () => {
  const first = await fixture.openPage("fay");
  const second = await first.context().newPage();
  await second.goto((await fixture.stack.admin.admin.signInLink("cal")).url);
  await getButton(second, "Sign in").click();
  await expect.poll(() => first.locator(".account bdi").innerText()).toBe("Cal");
});

test("a missing or erased review shows a message, and an ended session shows the sign-in page", async () => {
  await fixture.proposeRefund("private", "a secret");
  const fay = await fixture.openPage("fay", "/reviews/absent");
  await fay.getByText("There is no such review").waitFor();
  await fay.goto("/reviews/private");
  await fay.getByText("a secret").waitFor();
  await fixture.agent.withdraw("private");
  await fixture.stack.admin.erase("private");
  await fay.getByText("The content was erased").waitFor();
  expect(await fay.locator("body").innerText()).not.toContain("a secret");

  await fay.context().clearCookies();
  await fay.getByRole("heading", { name: "Sign in to review" }).waitFor();
});

test.each([
  ["light", 1280],
  ["dark", 360],
] as const)(
  "in %s at %d pixels, no page has an axe violation or horizontal overflow",
  async (colorScheme, width) => {
    const id = `axe-${colorScheme}`;
    await fixture.stack.admin.admin.putPrincipal("max", {
      kind: "human",
      roles: ["facts"],
      operates: ["*"],
    });
    await executeRefund(`${id}-unknown`, 500, "unknown");
    await fixture.proposeListing(id, { target: "x".repeat(200), labels: { team: "events" } });
    await fixture.approveAs("cal", id);
    const page = await fixture.openPage("max", "/", {
      colorScheme,
      viewport: { width, height: 800 },
    });
    const assertAccessibleWith = async (readyText: string) => {
      await page.getByText(readyText).first().waitFor();
      await page.locator(".loading").first().waitFor({ state: "detached" });
      await assertAccessible(page);
    };

    await assertAccessibleWith("Needs you as");
    await page.goto("/all");
    await assertAccessibleWith("Refund order");
    await page.goto("/operations");
    await assertAccessibleWith("the bank said");
    await page.goto(`/reviews/${id}`);
    await getButton(page, "Edit").click();
    await fixture.revisePayload(id, { ...listing, headline: "New\u200b", tags: ["craft"] });
    await assertAccessibleWith("while you were reading");
    await getButton(page, "Continue with round 2").click();
    await getButton(page, "Discard").click();
    await assertAccessibleWith("since you last looked");
    await getButton(page, "Sign out").click();
    await assertAccessibleWith("Open the sign-in link");
  },
);
