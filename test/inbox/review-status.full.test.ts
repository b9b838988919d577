import { expect, test } from "vitest";
import { getBadgeTexts, getButton, getCard, getTextbox, listing } from "./fixture.ts";
import { assertAccessible, phone, setUpReviewPage } from "./review-fixture.ts";

const { context, propose, openReview, listDecisions } = setUpReviewPage();

const feedUrl = "**/v1/events?*";

test("a reply is a comment, posted once even if its response is lost", async () => {
  const { fixture } = context;
  const { digest } = await fixture.proposeListing("reply");
  await fixture.users.cal.decide("reply", {
    digest,
    role: "copy",
    verdict: "ask",
    reason: "Booked?",
  });
  const page = await openReview("fay", "reply");
  expect(await getButton(page, "Answer instead").count()).toBe(0);
  await page.route("**/comments", (route) => route.fetch().then(() => route.abort()));
  await getButton(page, "Reply").click();
  await page.keyboard.type("Yes.");
  await getButton(page, "Comment").click();
  await page.getByText("No reply came").waitFor();
  await page.unroute("**/comments");
  await getButton(page, "Comment").click();
  await expect.poll(() => getTextbox(page, "Comment").inputValue()).toBe("");
  const { events } = await fixture.agent.timeline("reply");
  expect(events.filter(({ event }) => event.type === "commented")).toHaveLength(1);
  expect((await fixture.agent.get("reply")).status).toBe("pending");
});

test("an answer is offered to a waiting caller, and says that it is final before it is sent", async () => {
  await propose("answer", "run", listing);
  const page = await openReview("fay", "answer");
  await getTextbox(page, "Note").fill("It is listed already.");
  await getButton(page, "Answer instead").click();
  await page.getByRole("dialog").getByText("This is final.").waitFor();
  expect(await listDecisions("answer")).toEqual([]);
  await assertAccessible(page);
  await getButton(page, "Send final answer").click();
  await expect
    .poll(() => getBadgeTexts(page))
    .toEqual(["Decision: Answered", "Execution: Not run"]);
  const { explanation } = await context.fixture.agent.get("answer");
  expect(explanation.counted[0]?.reason).toBe("It is listed already.");
});

test("a page without its feed or its timeline says that it is out of date, and recovers", async () => {
  await context.fixture.proposeListing("lost");
  const page = await openReview("fay", "lost");
  const notice = getCard(page, "Your decision").getByText("This page is out of date");
  for (const url of [feedUrl, "**/lost/events?*"]) {
    const text = `Please do not approve yet (${url}).`;
    await page.route(url, (route) => route.abort());
    await context.fixture.users.cal.comment("lost", { text });
    await notice.waitFor();
    await page.unroute(url);
    await getCard(page, "Timeline").getByText(text).waitFor();
    await notice.waitFor({ state: "detached" });
  }
});

test("on a phone, a failed send is reported beside the buttons", async () => {
  const { fixture } = context;
  fixture.destination.onNextSend("fails", ({ response }) => response.writeHead(422).end("{}"));
  await fixture.proposeRefund("fails");
  const page = await openReview("fay", "fails", phone);
  await getButton(page, "Approve and refund").tap();
  await getCard(page, "Your decision").locator(".error", { hasText: "not carried out" }).waitFor();
});

test("a question that publication follows, and a late rejection, each say what happened", async () => {
  const { fixture } = context;
  await fixture.proposeListing("late");
  const [fay, bo] = await Promise.all([openReview("fay", "late"), openReview("bo", "late")]);
  await getTextbox(fay, "Note").fill("Booked?");
  await getButton(fay, "Ask for evidence").click();
  await fay.getByText("Your question is recorded.").waitFor();
  // The rejection is in flight while the others approve.
  await bo.route("**/decisions", async (route) => {
    for (const principalId of ["cal", "fay"] as const) await fixture.approveAs(principalId, "late");
    await fixture.agent.wait("late");
    await route.continue();
  });
  await getButton(bo, "Reject").click();
  await getCard(fay, "Your decision").getByText("Approved and carried out").waitFor();
  await bo.getByText("Your rejection did not count.").waitFor();
  expect(await getCard(bo, "Your decision").innerText()).toMatch(/had been used.*carried out/s);
});

test("people are named, the reader is you, and times are local dates", async () => {
  const { stack } = context.fixture;
  const maria = await stack.createPrincipal("u1042", {
    kind: "human",
    name: "Maria",
    roles: ["facts"],
  });
  const pat = await stack.createPrincipal("pat", { kind: "human", name: "Pat", proposes: ["*"] });
  const { digest, proposedAt } = await pat.propose({
    id: "named",
    operation: "refund",
    target: "a",
    payload: 1,
  });
  await maria.decide("named", { digest, role: "facts", verdict: "reject", reason: "No." });
  const page = await openReview("pat", "named", { ...phone, timezoneId: "Asia/Tokyo" });
  const localTime = new Date(proposedAt).toLocaleString("en-GB", {
    ...{ day: "numeric", month: "short", hour: "numeric", minute: "2-digit" },
    timeZone: "Asia/Tokyo",
  });
  const text = await page.locator("main").innerText();
  expect(text).toContain("Rejected by Maria (facts).");
  expect(text).toContain(`You proposed this · ${localTime}`);
  expect(text).not.toMatch(/u1042|\bpat\b|\d\dT\d\d/i);
});

test("with two roles, an approval can be taken back after a reload", async () => {
  await propose("two-roles", "post", listing);
  const page = await openReview("bo", "two-roles");
  await getButton(page, "Approve").click();
  await page.getByText("Your approval is recorded.").waitFor();
  await page.reload();
  await getButton(page, "Take back my approval").click();
  await page.getByText("Your approval is taken back.").waitFor();
  expect(await listDecisions("two-roles")).toEqual(["bo approve facts", "bo retract facts"]);
});

test("an approval that lapses, or whose context is deleted, is no longer shown as recorded", async () => {
  await Promise.all([
    propose("lapses", "notify", listing),
    context.fixture.proposeListing("deleted"),
  ]);
  const pages = await Promise.all([openReview("fay", "lapses"), openReview("fay", "deleted")]);
  for (const page of pages) await getButton(page, "Approve").click();
  await pages[1].getByText("Your approval is recorded.").waitFor();
  await context.fixture.agent.deleteContext("schedule:deleted");
  await pages[0].getByText("Your approval no longer counts. It lapsed after 4s.").waitFor();
  await pages[1].getByText(/Your approval no longer counts.*was deleted/).waitFor();
});

test("by keyboard, the focus goes to the result, and then to the next review", async () => {
  await context.fixture.proposeRefund("keyboard");
  await context.fixture.proposeRefund("keyboard-next");
  const page = await openReview("fay", "keyboard");
  for (const key of ["d", "Tab", "Enter"]) await page.keyboard.press(key);
  await page
    .locator(":focus", { hasText: "Your approval is recorded." })
    .getByText("Next for you")
    .waitFor();
  expect(await page.locator(":focus").getAttribute("class")).toBe("decision-result");
  await page.keyboard.press("n");
  await page.waitForURL((url) => !url.pathname.endsWith("/keyboard"));
});

test("a mistyped address shows a page to a browser, and a problem to a program", async () => {
  const page = await context.fixture.createPage("fay");
  expect((await page.goto("/review/E17"))?.status()).toBe(404);
  await page.getByRole("heading", { name: "There is no such page" }).waitFor();
  await page.goto("/reviews/order%3");
  await page.getByRole("heading", { name: "There is no such page" }).waitFor();
  const getProblem = async (path) => (await fetch(context.fixture.stack.url + path)).json();
  expect(await getProblem("/review/E17")).toMatchObject({ code: "not-found" });
  expect(await getProblem("/reviews/order%3")).toMatchObject({ code: "invalid" });
});
