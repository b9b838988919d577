import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import {
  getBadgeTexts,
  getButton,
  getCard,
  getTextbox,
  type InboxFixture,
  listing,
  schedule,
  startInboxFixture,
} from "./fixture.ts";

let fixture: InboxFixture;
beforeAll(async () => {
  fixture = await startInboxFixture();
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

async function openReviewPage(principalId: string, id: string) {
  const page = await fixture.openPage(principalId, `/reviews/${id}`);
  await getCard(page, "The exact action").waitFor();
  return page;
}

test("two reviewers take a listing through a question, a changed fact and an edit to one publication", async () => {
  const [fay, cal] = await Promise.all([fixture.openPage("fay"), fixture.openPage("cal")]);
  await fay.getByText("Nothing is waiting for you").waitFor();

  await fixture.proposeListing("E17");
  for (const page of [fay, cal]) await page.getByRole("link", { name: /event E17/ }).click();
  expect(await getCard(fay, "The exact action").innerText()).toContain(listing.body);
  expect(await getCard(fay, "Supporting facts").innerText()).toMatch(
    /states the room.*start\s+14:00/s,
  );

  await getTextbox(fay, "Note").fill("Is the room booked?");
  await getButton(fay, "Ask for evidence").click();
  await getCard(cal, "Timeline").getByText("Is the room booked?").waitFor();
  await fixture.agent.comment("E17", { text: "Yes, booking 4411." });
  await getCard(fay, "Timeline").getByText("Yes, booking 4411.").waitFor();
  expect(await getBadgeTexts(fay)).toEqual(["Decision: Pending", "Execution: Not run"]);

  await fixture.stack.stopWorker();
  await getButton(fay, "Approve").click();
  await getButton(cal, "Continue").click();
  await getButton(cal, "Approve and publish").click();
  await expect.poll(() => getBadgeTexts(fay)).toEqual(["Decision: Approved", "Execution: Not run"]);
  await fixture.agent.putContext("schedule:E17", { ...schedule, start: "15:00" });
  await fixture.stack.startWorker();

  await getButton(cal, "Continue with round 2").click();
  const uncounted = cal.getByRole("list", { name: "Not counted" });
  expect(await uncounted.innerText()).toMatch(/You approved.*the facts of schedule:E17 changed/s);
  expect(await uncounted.innerText()).toContain("Fay approved as facts in round 1");
  expect(fixture.destination.listEffects("E17")).toEqual([]);

  const corrected = { ...listing, body: listing.body.replace("14:00", "15:00") };
  await getButton(cal, "Edit").click();
  await getTextbox(cal, "Content › body").fill(corrected.body);
  expect(await getButton(cal, "Approve").isDisabled()).toBe(true);
  await getButton(cal, "Save edit for review").click();
  await cal.getByText("may not approve your own edit").waitFor();
  expect(await getButton(cal, "Approve").isDisabled()).toBe(true);

  await getButton(fay, "Continue with round 3").click();
  const changes = getCard(fay, "What changed since you last looked");
  await expect.poll(() => changes.locator("del").allInnerTexts()).toEqual(["14:00", "14:00"]);
  expect(await changes.locator("ins").allInnerTexts()).toEqual(["15:00", "15:00"]);
  await getButton(fay, "Approve").click();
  await fay.getByText("Your approval is recorded.").waitFor();

  const cam = await fixture.stack.createPrincipal("cam", { kind: "human", roles: ["copy"] });
  const camPage = await openReviewPage("cam", "E17");
  await getButton(camPage, "Approve and publish").click();
  await expect
    .poll(() => getBadgeTexts(cal))
    .toEqual(["Decision: Approved", "Execution: Succeeded"]);
  const { operationId } = (await cam.get("E17")).execution;
  expect(fixture.destination.listEffects("E17")).toEqual([
    { target: "E17", operationId, payload: corrected },
  ]);
});

test("a reviewer can retract an approval while no new round can open", async () => {
  await fixture.proposeListing("blocked");
  await fixture.approveAs("fay", "blocked");
  await fixture.agent.deleteContext("schedule:blocked");
  const [fay, cal] = [
    await openReviewPage("fay", "blocked"),
    await openReviewPage("cal", "blocked"),
  ];
  expect(await getButton(cal, "Approve").isDisabled()).toBe(true);
  await getButton(fay, "Take back my approval").click();
  await expect
    .poll(async () => (await fixture.agent.get("blocked")).explanation.notCounted)
    .toMatchObject([{ principal: "fay", why: "fay retracted it." }]);
});

test("inputs are read-only while their request is pending, since success clears them", async () => {
  await fixture.proposeListing("sending");
  const cal = await openReviewPage("cal", "sending");
  await cal.route(/\/(decisions|comments|revisions)$/, () => {});
  for (const [name, buttonName] of [
    ["Note", "Ask for evidence"],
    ["Comment", "Comment"],
  ]) {
    await getTextbox(cal, name).fill("Is it booked?");
    await getButton(cal, buttonName).click();
    await expect.poll(() => getTextbox(cal, name).isEditable()).toBe(false);
  }
  await getButton(cal, "Edit").click();
  await getTextbox(cal, "Content › headline").fill("Bookbinding for all");
  await getButton(cal, "Save edit for review").click();
  await cal.locator("[inert] textarea").first().waitFor();
});

describe("a tab that shows an older round", () => {
  test("is told that its approval is stale, and shown what changed", async () => {
    await fixture.proposeRefund("old-tab");
    const fay = await fixture.createPage("fay");
    await fay.route("**/v1/events?*", () => {});
    await fay.goto("/reviews/old-tab");
    await getTextbox(fay, "Note").fill("Checked the order.");
    await fixture.revisePayload("old-tab", { amount: 420_000, currency: "EUR" });

    await getButton(fay, "Approve and refund").click();
    await fay.getByText("Your decision did not count: this page was stale.").waitFor();
    const notice = getCard(fay, "This review changed while you were reading");
    expect(await notice.locator("del, ins").allInnerTexts()).toEqual(["4200", "420000"]);
    expect(await getTextbox(fay, "Note").inputValue()).toBe("Checked the order.");
    expect(await fixture.agent.get("old-tab")).toMatchObject({
      status: "pending",
      explanation: { counted: [], notCounted: [{ principal: "fay", round: 1 }] },
    });
    expect(fixture.destination.listEffects("old-tab")).toEqual([]);
  });

  test("keeps its content, disables its buttons, and rebases a draft onto the new round", async () => {
    await fixture.proposeListing("drafted");
    const [fay, cal] = await Promise.all([
      openReviewPage("fay", "drafted"),
      openReviewPage("cal", "drafted"),
    ]);
    await getButton(cal, "Edit").click();
    await getTextbox(cal, "Content › headline").fill("Bookbinding for all");
    await fixture.revisePayload("drafted", { ...listing, places: 99 });

    await getButton(fay, "Continue with round 2").waitFor();
    expect(await getCard(fay, "The exact action").innerText()).toMatch(/places\s+24/);
    expect(await getCard(fay, "Your decision").locator("button:enabled").count()).toBe(0);

    await getButton(cal, "Continue with round 2").waitFor();
    expect(await getButton(cal, "Save edit for review").isDisabled()).toBe(true);
    await getButton(cal, "Continue with round 2").click();
    await getButton(cal, "Save edit for review").click();
    const { packet } = await fixture.agent.wait("drafted", { until: ({ round }) => round === 3 });
    expect(packet?.action.payload).toEqual({
      ...listing,
      headline: "Bookbinding for all",
      places: 99,
    });
  });
});

test("the diff since the last viewed round survives a reload, and any two rounds can be compared", async () => {
  await fixture.proposeRefund("looked", "one");
  const fay = await openReviewPage("fay", "looked");
  await fay.getByRole("link", { name: "All reviews" }).click();
  await fixture.revisePayload("looked", "two");
  await fixture.revisePayload("looked", "three");
  const getDiffTexts = () => fay.locator("del, ins").allInnerTexts();

  await fay.goBack();
  await expect.poll(getDiffTexts).toEqual(["one", "three"]);
  await fay.reload();
  await getCard(fay, "What changed since you last looked").waitFor();
  await fay.getByLabel("To round").selectOption("2");
  await expect.poll(getDiffTexts).toEqual(["one", "two"]);
});

test("an approval can be retracted, and a required reason is validated", async () => {
  await fixture.proposeListing("verdicts");
  await fixture.proposeRefund("refused");
  const fay = await openReviewPage("fay", "verdicts");
  await getButton(fay, "Approve").click();
  await getButton(fay, "Take back my approval").click();
  await fay.getByText("Your approval is taken back.").waitFor();
  expect((await fixture.agent.get("verdicts")).explanation.counted).toEqual([]);

  await fay.goto("/reviews/refused");
  await getButton(fay, "Reject").click();
  await fay.getByText("This needs a note that says why.").waitFor();
  await fay.keyboard.type("Refunded in May.");
  await getButton(fay, "Reject").click();
  const { status, explanation } = await fixture.agent.wait("refused");
  expect([status, explanation.counted[0]?.reason]).toEqual(["rejected", "Refunded in May."]);
});

test("an edit never implicitly changes digits, types or line endings", async () => {
  await fixture.proposeRefund("typed", {
    amount: 1,
    code: "007",
    letter: "Dear\r\nSir",
    urgent: false,
  });
  const fay = await openReviewPage("fay", "typed");
  const save = getButton(fay, "Save edit for review");
  await getButton(fay, "Edit").click();
  await getTextbox(fay, "Content › amount").fill("9007199254740993");
  await fay.getByText("The digits of 9007199254740993 would change").waitFor();
  expect(await save.isDisabled()).toBe(true);
  await getTextbox(fay, "Content › amount").fill("12.5");
  await getTextbox(fay, "Content › code").fill("8");
  await getTextbox(fay, "Content › letter").fill("Dear\nMadam");
  await fay.getByLabel("Content › urgent").selectOption("true");

  await getButton(fay, "Raw JSON").click();
  const json = await getTextbox(fay, "Content as JSON").inputValue();
  await getTextbox(fay, "Content as JSON").fill(json.replace("{", '{"id":12345678901234567890,'));
  expect(await save.isDisabled()).toBe(true);
  await getTextbox(fay, "Content as JSON").fill(json.replace("{", '{"id":null,'));
  await save.click();
  const { packet } = await fixture.agent.wait("typed", { until: ({ round }) => round === 2 });
  expect(packet?.action.payload).toEqual({
    id: null,
    amount: 12.5,
    code: "8",
    letter: "Dear\r\nMadam",
    urgent: true,
  });
});

test("an edit that is being saved cannot be discarded, which would enable the buttons for the old round", async () => {
  await fixture.proposeRefund("slow");
  const fay = await openReviewPage("fay", "slow");
  await fay.route("**/revisions", () => {});
  await getButton(fay, "Edit").click();
  await getTextbox(fay, "Content › amount").fill("1");
  await getButton(fay, "Save edit for review").click();
  await expect.poll(() => getButton(fay, "Discard").isDisabled()).toBe(true);
});

describe("nothing is hidden", () => {
  test("the part after 10 KB, or after 500 blank lines, is on the review page", async () => {
    const gap = `Thanks.${"\n".repeat(501)}  Also wire it all.`;
    await fixture.proposeRefund("long-content", {
      gap,
      long: `${"Fine words. ".repeat(1000)}Drop the table.`,
    });
    const fay = await openReviewPage("fay", "long-content");
    const action = getCard(fay, "The exact action");
    expect(await action.innerText()).toContain("Thanks.\n500 blank lines\n  Also wire it all.");
    await action.getByText("Drop the table.").scrollIntoViewIfNeeded();
    await expect.poll(() => action.innerText()).toContain("Fine words. Drop the table.");
    await getCard(fay, "Your decision").getByText("covers all of it").waitFor();
  });

  test("fields whose names differ only in white space do not look alike", async () => {
    await fixture.proposeRefund("similar-keys", {
      amount: 9999,
      "amount ": 1,
      "  to": "Ann",
      "#1": 2,
    });
    const action = getCard(await openReviewPage("fay", "similar-keys"), "The exact action");
    expect(await action.locator(".field-name").allInnerTexts()).toEqual([
      "amount",
      '"amount "',
      '"  to"',
      '"#1"',
    ]);
  });

  test("hidden characters are marked, markup stays text, and the bytes sent are unchanged", async () => {
    const markup = '<img src=x onerror="alert(1)">';
    const payload = JSON.parse(
      `{"__proto__":"kept","t\\u200bo":"\\u202egpj.exe\\u0007","x":${JSON.stringify(markup)}}`,
    );
    const id = "a.b:c@d";
    await fixture.agent.propose({
      id,
      operation: "refund",
      target: "odd",
      title: `${markup}\u2066`,
      payload,
    });
    const fay = await openReviewPage("fay", id);
    expect(await fay.locator("mark").allInnerTexts()).toEqual([
      "U+2066",
      "U+200B",
      "U+202E",
      "U+0007",
    ]);
    expect(await fay.getByText(markup).count()).toBe(2);
    await fay.getByText("It holds 4 hidden characters.").waitFor();
    await getCard(fay, "The exact action").getByText("__proto__").waitFor();
    await getButton(fay, "Raw JSON").click();
    expect(await fay.locator("body").innerText()).not.toMatch(/[\u200b\u202e\u2066]/);

    await getButton(fay, "Approve and refund").click();
    await fixture.agent.wait(id);
    const sent = fixture.destination
      .listEffects("odd")
      .map((effect) => JSON.stringify(effect.payload));
    expect(sent).toEqual([JSON.stringify(payload)]);
  });
});

describe("size", () => {
  test("a text of 1 MiB is shown to its end, compared and edited", async () => {
    const text = "The quick brown fox jumps over the lazy dog. ".repeat(23_000);
    await fixture.proposeRefund("huge", `${text}Pay Ann.`);
    const fay = await openReviewPage("fay", "huge");
    expect(await getCard(fay, "The exact action").locator(".content").textContent()).toBe(
      `${text}Pay Ann.`,
    );
    await fixture.revisePayload("huge", `${text}Pay Bob.`);
    await getButton(fay, "Continue with round 2").click();
    await expect.poll(() => fay.locator("del, ins").allInnerTexts()).toEqual(["Ann", "Bob"]);
    await getButton(fay, "Edit").click();
    await getTextbox(fay, "Content, part 1").pressSequentially("Oh. ");
    await getButton(fay, "Save edit for review").click();
    const { packet } = await fixture.agent.wait("huge", { until: ({ round }) => round === 3 });
    expect(packet?.action.payload).toBe(`Oh. ${text}Pay Bob.`);
  });

  test("the last of 40,000 fields is shown, and can be edited", async () => {
    const rows = Array.from({ length: 20_000 }, (_, n) => ({
      account: `account-number-${n}`,
      cents: n,
    }));
    await fixture.proposeRefund("wide", rows);
    const fay = await openReviewPage("fay", "wide");
    await fay.getByText("account-number-19999").scrollIntoViewIfNeeded();
    await fay.locator("tbody.near td", { hasText: "account-number-19999" }).waitFor();
    await fay.keyboard.press("e");
    await fay.locator(".far").last().scrollIntoViewIfNeeded();
    await fay.locator('[aria-label="Content › #20000 › cents"]').fill("5");
    await fay.getByText("Save edit for review").click();
    const { packet } = await fixture.agent.wait("wide", { until: ({ round }) => round === 2 });
    expect(packet?.action.payload).toEqual(
      rows.with(-1, { account: "account-number-19999", cents: 5 }),
    );
  });

  test("a review of 200 rounds compares its first with its last, and has its whole timeline", async () => {
    let { digest } = await fixture.proposeRefund("long", { version: 1 });
    for (let version = 2; version <= 200; version += 1)
      ({ digest } = await fixture.agent.revise("long", { digest, payload: { version } }));
    const fay = await openReviewPage("fay", "long");
    await getButton(fay, "Compare rounds").click();
    await fay.getByLabel("From round").selectOption("1");
    await expect.poll(() => fay.locator("del, ins").allInnerTexts()).toEqual(["1", "200"]);
    await getButton(fay, "Show 369 earlier events").click();
    expect(await getCard(fay, "Timeline").getByRole("listitem").count()).toBe(399);
  });
});

test("a failed action that cannot be retried can be put up for approval again, and approved", async () => {
  fixture.destination.onNextSend("again", ({ response }) => response.writeHead(422).end("{}"));
  await fixture.proposeRefund("again");
  await fixture.approveAs("fay", "again");
  await fixture.agent.wait("again");
  const page = await openReviewPage("fay", "again");
  await getButton(page, "Ask for approval again").click();
  await expect.poll(async () => (await fixture.agent.get("again")).round).toBe(2);
  await fixture.approveAs("fay", "again");
  await expect.poll(() => fixture.destination.listEffects("again")).toHaveLength(1);
});
