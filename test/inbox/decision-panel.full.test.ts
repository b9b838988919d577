import { setTimeout as sleep } from "node:timers/promises";
import type { Locator, Page, Request } from "playwright-core";
import { describe, expect, test } from "vitest";
import { getBadgeTexts, getButton, getCard, getTextbox, listing } from "./fixture.ts";
import { devices, getButtonRects, setUpReviewPage } from "./review-fixture.ts";

const { context, propose, openReview, listDecisions } = setUpReviewPage();

type Point = { x: number; y: number };

async function getCenter(locator: Locator): Promise<Point> {
  const { x, y, width, height } = (await locator.boundingBox())!;
  return { x: x + width / 2, y: y + height / 2 };
}

const waitForPaint = (page: Page) =>
  page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );

describe.each(devices)("on a $device", ({ device, viewport, hasTouch }) => {
  const openPanel = (principalId: string, id: string) =>
    openReview(principalId, id, { viewport, hasTouch, isMobile: hasTouch });

  let doubleTapTimeout: Promise<void> | undefined;

  /** A single click or tap at `point`. Returns once any command that it sent has been answered. */
  async function clickAt(page: Page, { x, y }: Point): Promise<void> {
    await doubleTapTimeout;
    const requests: Request[] = [];
    const addRequest = (request: Request) => request.method() !== "GET" && requests.push(request);
    page.on("request", addRequest);
    await (hasTouch ? page.touchscreen.tap(x, y) : page.mouse.click(x, y));
    if (hasTouch) doubleTapTimeout = sleep(700);
    await waitForPaint(page);
    await Promise.all(requests.map(async (request) => (await request.response())?.finished()));
    await waitForPaint(page);
    page.off("request", addRequest);
  }

  test("Reject, a long reason and a click at the same point reject the review", async () => {
    const id = `reason-${device}`;
    await context.fixture.proposeRefund(id);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Reject"));
    await clickAt(page, point);
    await getTextbox(page, "Note").fill("This was refunded in May. ".repeat(5));
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual(["fay reject facts"]);
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual(["fay reject facts"]);
    expect(context.fixture.destination.listEffects(id)).toEqual([]);
  });

  test("Reject twice without the required note decides nothing", async () => {
    const id = `no-note-${device}`;
    await context.fixture.proposeRefund(id);
    const page = await openPanel("fay", id);
    const rects = await getButtonRects(page);
    const center = await getCenter(getButton(page, "Reject"));
    for (let count = 0; count < 2; count += 1) await clickAt(page, { ...center, y: center.y - 10 });
    expect(await listDecisions(id)).toEqual([]);
    expect(await getButtonRects(page)).toEqual(rects);
    await page.getByText("This needs a note that says why.").waitFor();
  });

  test("Approve twice records one approval", async () => {
    const id = `twice-${device}`;
    await context.fixture.proposeListing(id);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Approve"));
    await clickAt(page, point);
    await page.getByText("Your approval is recorded.").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual(["fay approve facts"]);

    const retractPoint = await getCenter(getButton(page, "Take back my approval"));
    await clickAt(page, retractPoint);
    await page.getByText("Your approval is taken back.").waitFor();
    await clickAt(page, retractPoint);
    expect(await listDecisions(id)).toEqual(["fay approve facts", "fay retract facts"]);
  });

  test("Approve twice does not approve in a second role until that role is selected", async () => {
    const id = `roles-${device}`;
    await propose(id, "post", listing);
    const page = await openPanel("bo", id);
    const role = await page.getByLabel("Role").inputValue();
    const point = await getCenter(getButton(page, "Approve"));
    await clickAt(page, point);
    await page.getByText("Your approval is recorded.").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual([`bo approve ${role}`]);
    expect(context.fixture.destination.listEffects(id)).toEqual([]);

    await page.getByLabel("Role").selectOption(role === "facts" ? "copy" : "facts");
    await clickAt(page, point);
    await expect.poll(() => context.fixture.destination.listEffects(id)).toHaveLength(1);
  });

  test("an approval that becomes the final one is disabled until the user continues", async () => {
    const id = `final-${device}`;
    await context.fixture.proposeListing(id);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Approve"));
    await context.fixture.approveAs("cal", id);
    await getButton(page, "Approve and publish").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual(["cal approve copy"]);

    await getButton(page, "Continue").click();
    await clickAt(page, point);
    await expect.poll(() => context.fixture.destination.listEffects(id)).toHaveLength(1);
  });

  test("an approval is refused if a colleague's makes it the final one while it is in flight", async () => {
    const id = `race-${device}`;
    await context.fixture.proposeListing(id);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Approve"));
    await page.route(
      "**/decisions",
      (route) => context.fixture.approveAs("cal", id).then(() => route.continue()),
      { times: 1 },
    );
    await clickAt(page, point);
    await page.getByText("someone else approved just before you").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual(["cal approve copy"]);

    await getButton(page, "Continue").click();
    await clickAt(page, point);
    await expect.poll(() => context.fixture.destination.listEffects(id)).toHaveLength(1);
  });

  test("the editor's buttons do not move, and a second click on Save approves nothing", async () => {
    const id = `editor-${device}`;
    await propose(id, "deploy", { strategy: "rolling", replicas: 3 });
    const page = await openPanel("fay", id);
    await getButton(page, "canary").click();
    const rects = await getButtonRects(page, ".editor-buttons");
    expect(rects).toHaveLength(3);
    const assertUnmoved = async () =>
      expect(await getButtonRects(page, ".editor-buttons")).toEqual(rects);

    await getTextbox(page, "Note").fill("A line.\n".repeat(20));
    await getTextbox(page, "Content › replicas").fill("x");
    await page.getByText("Write a number").waitFor();
    await assertUnmoved();
    await getTextbox(page, "Content › replicas").fill("5");
    await context.fixture.revisePayload(id, { strategy: "rolling", replicas: 4 });
    await getButton(page, "Continue with round 2").waitFor();
    await assertUnmoved();
    await getButton(page, "Continue with round 2").click();
    await page.getByText("Someone else also changed").waitFor();
    await page.getByText("sets off the edited action").waitFor();
    await assertUnmoved();

    const save = getButton(page, "Save edit for review");
    await expect.poll(() => save.isEnabled()).toBe(true);
    const point = await getCenter(save);
    await clickAt(page, point);
    await page.getByText("Your edit is saved.").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual([]);
  });

  test("a dialog's buttons do not move for typing or an error", async () => {
    const id = `dialog-${device}`;
    await context.fixture.proposeRefund(id);
    const page = await openPanel("oli", id);
    await page.route("**/withdrawal", (route) =>
      route.fulfill({ status: 409, json: { code: "conflict", detail: "Refused. ".repeat(30) } }),
    );
    await getButton(page, "Withdraw…").click();
    const rects = await getButtonRects(page, "dialog");
    await page.getByRole("dialog").getByRole("textbox").fill("A line.\n".repeat(30));
    await getButton(page, "Withdraw for good").click();
    await page.getByRole("dialog").getByText("Refused.").waitFor();
    expect(await getButtonRects(page, "dialog")).toEqual(rects);
  });

  test("a second click on a dialog's Cancel does not reach the button behind it", async () => {
    const id = `behind-${device}`;
    await propose(id, "run", listing);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Approve and run"));
    await getButton(page, "Answer instead").click();
    // Positions Cancel where a shorter viewport would have it: at the coordinates of Approve.
    await getButton(page, "Cancel").evaluate((button, { x, y }) => {
      Object.assign(button.style, { position: "fixed", left: `${x - 20}px`, top: `${y - 15}px` });
    }, point);
    await (hasTouch ? page.touchscreen.tap(point.x, point.y) : page.mouse.click(point.x, point.y));
    await clickAt(page, point);
    expect(await page.getByRole("dialog").count()).toBe(0);
    expect(await listDecisions(id)).toEqual([]);
  });

  test("no button moves for a note, a notice, a new round or a result", async () => {
    const id = `stable-${device}`;
    await context.fixture.proposeListing(id);
    const page = await openPanel("fay", id);
    const rects = await getButtonRects(page);
    const assertUnmoved = async () => expect(await getButtonRects(page)).toEqual(rects);

    await getTextbox(page, "Note").fill("A line.\n".repeat(60));
    await assertUnmoved();
    await page.context().setOffline(true);
    await page.getByText("No connection.").waitFor();
    await assertUnmoved();
    await page.context().setOffline(false);
    await context.fixture.revisePayload(id, { ...listing, body: "Long\u200b text. ".repeat(500) });
    await page.getByText("There is a newer round.").waitFor();
    await assertUnmoved();
    await getButton(page, "Continue with round 2").click();
    await page.getByText("covers all of it").waitFor();
    await assertUnmoved();
    await context.fixture.agent.withdraw(id);
    await expect.poll(() => getBadgeTexts(page)).toContain("Decision: Withdrawn");
    await assertUnmoved();
  });

  test("a second click on a link to a review does not decide it", async () => {
    const id = `link-${device}`;
    await context.fixture.proposeRefund(id);
    const page = await openPanel("fay", id);
    const point = await getCenter(getButton(page, "Approve and refund"));
    await page.goto(`/all?search=${id}`);
    // Positions the row where a longer list would have one: at the coordinates of Approve.
    await page.locator(".row").evaluate((row, { x, y }) => {
      Object.assign(row.style, { position: "fixed", left: `${x - 50}px`, top: `${y - 20}px` });
    }, point);
    await clickAt(page, point);
    await getCard(page, "The exact action").waitFor();
    await clickAt(page, point);
    expect(await listDecisions(id)).toEqual([]);
  });
});
