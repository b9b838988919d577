import type { Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { getButton, getCard, getTextbox, type InboxFixture, startInboxFixture } from "./fixture.ts";
import { assertAccessible } from "./review-fixture.ts";

let fixture: InboxFixture;
const getTimeAfter = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

const proposeRefund = (id: string, fields = {}, proposer = fixture.agent) =>
  proposer.propose({ id, operation: "refund", target: id, title: id, payload: {}, ...fields });

beforeAll(async () => {
  fixture = await startInboxFixture();
  await proposeRefund("urgent", { notAfter: getTimeAfter(2), target: "x".repeat(200) });
  await proposeRefund("soon", {
    notAfter: getTimeAfter(36.5),
    payload: { name: "Søren Lindqvist" },
  });
  for (let index = 0; index < 58; index += 1) await proposeRefund(`r${index}`);
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

const listRowIds = (page: Page) =>
  page.locator("[data-row]:visible").evaluateAll((rows) => rows.map((row) => row.dataset.row));
const getFocusedRowId = (page: Page) =>
  page.evaluate(() => (document.activeElement as HTMLElement).dataset.row);
const getRow = (page: Page, id: string) => page.locator(`[data-row="${id}"]`);

async function openQueue(principalId = "fay", options = {}) {
  const page = await fixture.openPage(principalId, "/", options);
  await getRow(page, "r57").waitFor();
  return page;
}

async function pressKeys(page: Page, ...keys: string[]) {
  for (const key of keys) await page.keyboard.press(key);
}

test("the queue shows the most urgent first, the true count, and never more time than there is", async () => {
  const page = await openQueue("fay", { viewport: { width: 360, height: 800 } });
  expect((await listRowIds(page)).slice(0, 3)).toEqual(["urgent", "soon", "r0"]);
  expect(await page.locator("nav .count").innerText()).toBe("60");
  expect(await getRow(page, "soon").innerText()).toContain("expires in 36 hours");
  const heights = await page
    .locator("[data-row]")
    .evaluateAll((rows) => rows.map((row) => row.clientHeight));
  expect(new Set(heights).size).toBe(1);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test("the keyboard keeps its position through a review, Back, and a row that leaves", async () => {
  const page = await openQueue();
  await pressKeys(page, ...Array(31).fill("j"), "ArrowUp");
  expect(await getFocusedRowId(page)).toBe("r27");
  const box = await getRow(page, "r27").boundingBox();
  await pressKeys(page, "Enter");
  await getCard(page, "Your decision").waitFor();
  await page.goBack();
  await expect.poll(() => getFocusedRowId(page)).toBe("r27");
  expect(await getRow(page, "r27").boundingBox()).toEqual(box);

  await pressKeys(page, "Enter");
  await getCard(page, "Your decision").waitFor();
  await pressKeys(page, "j");
  await page.waitForURL("/reviews/r28");
  await pressKeys(page, "u");
  await expect.poll(() => getFocusedRowId(page)).toBe("r28");
  await fixture.agent.withdraw("r28");
  await expect.poll(() => getFocusedRowId(page)).toBe("r29");
});

test("no row moves under the pointer", async () => {
  const page = await openQueue();
  await getRow(page, "r2").hover();
  const box = await getRow(page, "r2").boundingBox();
  await fixture.agent.withdraw("r0");
  await fixture.agent.withdraw("r1");
  await proposeRefund("sooner", { notAfter: getTimeAfter(1) });
  await getRow(page, "sooner").waitFor();
  await expect.poll(() => page.getByText("This review has left the list.").count()).toBe(2);
  expect(await getRow(page, "r2").boundingBox()).toEqual(box);

  await page.mouse.move(0, 0);
  await expect
    .poll(async () => (await listRowIds(page)).slice(0, 4))
    .toEqual(["sooner", "urgent", "soon", "r2"]);
  await fixture.agent.withdraw("sooner");
});

test("questions go through the queue, and each side sees whose turn it is", async () => {
  const pat = await fixture.stack.createPrincipal("pat", {
    kind: "human",
    name: "Pat",
    proposes: ["*"],
  });
  const ids = ["q1", "q2", "q3"];
  for (const [index, id] of ids.entries())
    await proposeRefund(id, { notAfter: getTimeAfter(1 + index / 10) }, pat);
  const page = await openQueue();
  await getRow(page, "q1").click();
  for (const id of ids) {
    await page.waitForURL(`/reviews/${id}`);
    await getTextbox(page, "Note").fill("Which order?");
    await getButton(page, "Ask for evidence").click();
    await page.getByText("Next for you").waitFor();
    if (id === "q1") await pat.comment(id, { text: "Order 7." });
    await page.locator(".next-review a").click();
  }
  await page.waitForURL("/reviews/urgent");
  await page.goto("/");
  await expect.poll(() => getRow(page, "q1").innerText()).toContain("Replied: your turn");
  expect((await listRowIds(page)).slice(-2)).toEqual(["q2", "q3"]);
  expect(await getRow(page, "q2").innerText()).toMatch(/Waiting for a reply.*Waiting for Pat/s);

  const patPage = await fixture.openPage("pat");
  await expect.poll(() => listRowIds(patPage)).toEqual(["q2", "q3"]);
  expect(await getRow(patPage, "q2").innerText()).toMatch(/Your turn to reply.*question from Fay/s);
});

test("a role that is granted or removed changes the queue, and a failed refresh says so", async () => {
  const setRoles = (roles) =>
    fixture.stack.admin.admin.putPrincipal("gus", { kind: "human", roles });
  await setRoles(["legal"]);
  const page = await fixture.openPage("gus");
  await page.getByText("Nothing is waiting for you").waitFor();
  await setRoles(["facts"]);
  await getRow(page, "urgent").waitFor();
  await page.route("**/v1/queue*", (route) => route.abort());
  await page.getByText("out of date").waitFor();
  await setRoles(["legal"]);
  await page.unroute("**/v1/queue*");
  await page.getByText("Nothing is waiting for you").waitFor();
});

test("a search is reached from any page, and Escape keeps it", async () => {
  const page = await openQueue();
  await pressKeys(page, "/");
  await page.keyboard.type("soren lindq");
  await expect.poll(() => listRowIds(page)).toEqual(["soon"]);
  await pressKeys(page, "Escape", "j");
  expect(await page.getByRole("searchbox").inputValue()).toBe("soren lindq");
  expect(await getFocusedRowId(page)).toBe("soon");
});

test("each filter in the address is applied, or named with a way to clear it", async () => {
  await fixture.approveAs("fay", "r5");
  await fixture.agent.withdraw("r6");
  const page = await fixture.openPage(
    "fay",
    "/all?status=Approved&status=withdrawn&approver=sam&execution=bogus",
    { colorScheme: "dark", timezoneId: "Pacific/Auckland" },
  );
  await expect.poll(() => listRowIds(page)).toEqual(expect.arrayContaining(["r5", "r6"]));
  expect(await listRowIds(page)).not.toContain("r7");
  await assertAccessible(page);
  for (const name of [/Not applied: approver=sam/, /Not applied: execution=bogus/, /Withdrawn/])
    await page.getByRole("button", { name }).click();
  expect(new URL(page.url()).search).toBe("?status=Approved");

  await page.goto("/all?decidedBy=fay");
  await expect.poll(() => listRowIds(page)).toEqual(["r5"]);
  const today = Temporal.Now.plainDateISO("Pacific/Auckland");
  await page.getByLabel("From", { exact: true }).fill(today.add({ days: 1 }).toString());
  await page.getByText("No review matches").waitFor();
  await page.goto(`/all?decidedBy=fay&until=${today}`);
  await expect.poll(() => listRowIds(page)).toEqual(["r5"]);
  await page.goto("/all?proposer=not%20an%20id");
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await getRow(page, "r57").waitFor();
});
