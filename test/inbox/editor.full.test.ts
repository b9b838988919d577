import { expect, test } from "vitest";
import { getButton, getCard, getTextbox, listing } from "./fixture.ts";
import { assertAccessible, payments, phone, setUpReviewPage } from "./review-fixture.ts";

const { context, propose, openReview } = setUpReviewPage();

const waitForRound = (id: string, expectedRound: number) =>
  context.fixture.agent.wait(id, { until: ({ round }) => round === expectedRound });

test("a named choice is approved in one transaction, and only editable fields have a box", async () => {
  const payload = { service: "api", strategy: "rolling", replicas: 3 };
  await propose("choice", "deploy", payload);
  const page = await openReview("fay", "choice", { ...phone, colorScheme: "dark" });
  await assertAccessible(page);
  await getButton(page, "canary").tap();
  await page.getByText("sets off the edited action").waitFor();
  const inputs = getCard(page, "Your edit").locator("input, select, textarea");
  const labels = await inputs.evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel));
  expect(labels.toSorted()).toEqual(["Content › replicas", "Content › strategy", "Note"]);
  await assertAccessible(page);
  await getButton(page, "Save and approve").tap();
  await getCard(page, "Your decision").getByText("Approved and carried out").waitFor();
  await getCard(page, "Reviewers").getByText("You edited and approved as facts").waitFor();
  expect(context.fixture.destination.listEffects("choice")).toMatchObject([
    { payload: { ...payload, strategy: "canary" } },
  ]);
});

test("the first box is one that is sent, and a note explains the edit and no later decision", async () => {
  await context.fixture.proposeListing("noted", { payload: { headline: "Bokbinding" } });
  const page = await openReview("fay", "noted");
  await getTextbox(page, "Note").fill("Fixes a typo.");
  await getButton(page, "Edit").click();
  expect(await getCard(page, "Your edit").innerText()).toMatch(
    /What is sent.*Target.*headline.*Not sent.*Title.*Description/s,
  );
  await page.keyboard.press("Control+A");
  await page.keyboard.type("Bookbinding");
  await getButton(page, "Save edit for review").click();
  const revisionItem = getCard(page, "Timeline")
    .getByRole("listitem")
    .filter({ hasText: "You made revision 2" });
  await revisionItem.getByText("Fixes a typo.").waitFor();
  expect(await getTextbox(page, "Note").inputValue()).toBe("");
  expect((await waitForRound("noted", 2)).packet?.action.payload).toEqual({
    headline: "Bookbinding",
  });
});

test("typing adds no line break to the target, changes no other line, and leaves marks visible", async () => {
  await propose("typing", "refund", { letter: "a\r\nb\nc\r\nd", to: "pay\u200bpal" });
  const page = await openReview("fay", "typing");
  await getButton(page, "Edit").click();
  await getCard(page, "Your edit").locator("mark", { hasText: "U+200B" }).waitFor();
  await getTextbox(page, "Target").press("End");
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("-\n2");
  await getTextbox(page, "Content › letter").press("Control+Home");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.type("XY");
  await getButton(page, "Save edit for review").click();
  expect((await waitForRound("typing", 2)).packet?.action).toMatchObject({
    target: "typing-2",
    payload: { letter: "a\r\nXYb\nc\r\nd", to: "pay\u200bpal" },
  });
});

test("a field that the schema refuses is marked until it is mended, and a conflict outlasts a third round", async () => {
  const [alice, bob, carol] = payments;
  await propose("rows", "pay", { isAbroad: false, payments });
  const page = await openReview("fay", "rows");
  await getButton(page, "Edit").click();
  const amount = getTextbox(page, "Content › payments › #3 › amount");
  await amount.fill("5000");
  await getCard(page, "Your edit").getByText("Must be at most 1000.").waitFor();
  await getButton(page, "Save edit for review").click();
  expect(await page.locator("[aria-invalid=true]:focus").getAttribute("aria-label")).toContain(
    "#3",
  );
  await assertAccessible(page);
  await amount.fill("500");
  await page.locator("[aria-invalid=true]").waitFor({ state: "detached" });

  const rounds = [
    [alice, bob, { ...carol, amount: 7 }],
    [
      { ...bob, amount: 9 },
      { ...carol, amount: 7 },
    ],
  ];
  for (const [index, rows] of rounds.entries()) {
    await context.fixture.revisePayload("rows", { isAbroad: false, payments: rows });
    await getButton(page, `Continue with round ${index + 2}`).click();
    await page
      .getByText(`Someone else also changed Content › payments › #${rows.length} › amount`)
      .waitFor();
    await getTextbox(page, "Title").fill(`Typed in round ${index + 2}`);
  }
  await getButton(page, "Save edit for review").click();
  expect((await waitForRound("rows", 4)).packet?.action.payload).toMatchObject({
    payments: [
      { ...bob, amount: 9 },
      { ...carol, amount: 500 },
    ],
  });
});

test("a round that nobody could approve is announced before Save and after it", async () => {
  await propose("alone", "sign", { amount: 1 });
  const page = await openReview("lee", "alone");
  await getButton(page, "Edit").click();
  await getTextbox(page, "Content › amount").fill("2");
  await page.getByText("If you save: Nobody who holds legal can approve this round.").waitFor();
  await getButton(page, "Save edit for review").click();
  await getCard(page, "Your decision").getByText("Nobody who holds legal can approve").waitFor();
});

test("an edit that goes to other reviewers is announced before Save and after it", async () => {
  await propose("rerouted", "pay", { isAbroad: false, payments });
  const page = await openReview("fay", "rerouted");
  await getButton(page, "Edit").click();
  await page.getByLabel("Content › isAbroad").selectOption("true");
  await page.getByText("This edit sends the review to other reviewers (legal).").waitFor();
  await getButton(page, "Save edit for review").click();
  await page.getByText("The review went to other reviewers").waitFor();
  await page.getByRole("heading", { name: "Your edit is saved" }).waitFor();
});

test("an expired review gets a new end time, in the reviewer's time zone", async () => {
  await propose("expired", "refund", listing, {
    notAfter: new Date(Date.now() + 2000).toISOString(),
  });
  const page = await openReview("fay", "expired", { timezoneId: "Asia/Tokyo" });
  await page.getByText("the action's time has passed").first().waitFor();
  await getButton(page, "Edit").click();
  await getCard(page, "Your edit").getByText("Has already passed.").waitFor();
  await page.getByLabel("Not after").fill("2099-05-17T14:00");
  await getButton(page, "Save edit for review").click();
  const { status, packet } = await waitForRound("expired", 2);
  expect([status, packet?.action.notAfter]).toEqual(["pending", "2099-05-17T05:00:00.000Z"]);
});

test("a review that is rejected while the editor is open can be put up again, and keeps the reason", async () => {
  const { digest } = await context.fixture.proposeListing("rejected");
  const page = await openReview("fay", "rejected");
  await getButton(page, "Edit").click();
  const reason = "The room is taken.";
  await context.fixture.users.cal.decide("rejected", {
    digest,
    role: "copy",
    verdict: "reject",
    reason,
  });
  await page.locator(".review-content").getByText(reason).waitFor();
  await getButton(page, "Save edit for review").click();
  await page.getByRole("list", { name: "Not counted" }).getByText(reason).waitFor();
  expect((await waitForRound("rejected", 2)).status).toBe("pending");
});

test("an amount in minor units has its reading below its input, updated on each change", async () => {
  await propose("minor", "transfer", { currency: "EUR", payments });
  const page = await openReview("fay", "minor");
  await getButton(page, "Edit").click();
  const input = getTextbox(page, "Content › payments › #2 › amount");
  await input.fill("300");
  expect(await page.locator(".editor-field", { has: input }).innerText()).toContain("= EUR 3.00");
});
