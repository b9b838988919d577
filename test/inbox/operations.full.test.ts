import type { Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { getButton, getCard, type InboxFixture, startInboxFixture } from "./fixture.ts";

let fixture: InboxFixture;
beforeAll(async () => {
  fixture = await startInboxFixture({ ui: true });
  const { admin } = fixture.stack.admin;
  const configuration = await admin.getConfiguration();
  const bank = {
    type: "http",
    url: `http://127.0.0.1:${await findFreePort()}/`,
    backoff: "1h",
  } as const;
  await admin.applyConfiguration({
    ...configuration,
    destinations: { ...configuration.destinations, bank },
    operations: { ...configuration.operations, pay: { policy: "single", destination: "bank" } },
  });
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

const getTaskCard = (page: Page, id: string) =>
  page.getByRole("article", { name: `Refund order ${id}`, exact: true });
const clickInCard = (page: Page, id: string, name: string) =>
  getTaskCard(page, id).getByRole("button", { name, exact: true }).click();

async function executeRefund(
  id: string,
  status: number,
  expectedOutcome: string,
  body = `the bank said ${status}`,
) {
  if (!(await fixture.agent.get(id).catch(() => undefined))) await fixture.proposeRefund(id);
  fixture.destination.onNextSend(id, ({ response }) => response.writeHead(status).end(body));
  await fixture.approveAs("fay", id);
  await fixture.agent.wait(id, { until: ({ execution }) => execution.status === expectedOutcome });
}

async function openOperations() {
  const page = await fixture.openPage("oli");
  await page.getByRole("link", { name: "Operations" }).click();
  return page;
}

test("an operator settles an unknown outcome, retries a failure and empties the list", async () => {
  const errorPage = `<html><body>${"<p>The bank is closed.</p>\n".repeat(350)}`;
  await Promise.all([
    executeRefund("lost", 500, "unknown"),
    executeRefund("bounced", 422, "failed", errorPage),
  ]);
  const oli = await openOperations();
  await getButton(oli, "2 All").waitFor();
  const { operationId } = (await fixture.agent.get("lost")).execution;
  expect(await getTaskCard(oli, "lost").innerText()).toMatch(
    new RegExp(
      `HTTP 500: the bank said 500.*PUT ${fixture.destination.url}/listings/lost.*${operationId}.*Next: `,
      "s",
    ),
  );
  expect((await getTaskCard(oli, "bounced").boundingBox())?.height).toBeLessThan(400);

  await getButton(oli, "Reconcile now").click();
  await oli.getByText("Reconciliation was requested.").waitFor();
  await getButton(oli, "Settle: it happened…").click();
  expect(await getButton(oli, "Settle as succeeded").isDisabled()).toBe(true);
  await oli.keyboard.type("It is on the statement.");
  await getButton(oli, "Settle as succeeded").click();
  await getTaskCard(oli, "lost").getByText("It no longer needs an operator.").waitFor();
  expect((await fixture.agent.get("lost")).execution).toMatchObject({
    status: "succeeded",
    settledBy: "oli",
    receipt: "It is on the statement.",
  });

  await getButton(oli, "Retry…").click();
  await getButton(oli, "Send it again").click();
  await expect.poll(() => fixture.destination.listEffects("bounced")).toHaveLength(1);
  await getButton(oli, "Clear 2 handled").click();
  await oli.getByText("No review needs an operator").waitFor();
});

test("no button moves when cards arrive or are handled, and a dialog reports a conflict", async () => {
  await fixture.proposeRefund("oldest");
  await executeRefund("above", 500, "unknown");
  await executeRefund("aimed", 500, "unknown");
  const oli = await openOperations();
  const button = getTaskCard(oli, "aimed").getByRole("button", { name: "Settle: it happened…" });
  const initialBox = await button.boundingBox();
  await executeRefund("oldest", 422, "failed");
  await fixture.stack.admin.settle("above", { status: "succeeded", evidence: "Seen." });
  await getTaskCard(oli, "oldest").waitFor();
  await getTaskCard(oli, "above").getByText("It no longer needs an operator.").waitFor();
  expect(await button.boundingBox()).toEqual(initialBox);

  await button.click();
  const dialog = oli.getByRole("dialog");
  await dialog.getByText("Refund order aimed").waitFor();
  await oli.keyboard.type("Line 12 of the statement.");
  await fixture.stack.admin.settle("aimed", { status: "failed", evidence: "Not seen." });
  await dialog.getByText(/changed while the dialog was open.*settled it/).waitFor();
  expect(await dialog.getByRole("textbox").inputValue()).toBe("Line 12 of the statement.");
  expect(await getButton(oli, "Settle as succeeded").isDisabled()).toBe(true);
  await fixture.users.oli.withdraw("oldest");
});

test("a refused withdrawal shows the refusal, and keeps the text", async () => {
  await executeRefund("raced", 422, "failed");
  const oli = await fixture.openPage("oli", "/reviews/raced");
  expect(await oli.getByRole("link", { name: /Temporal UI/ }).getAttribute("href")).toBe(
    `${fixture.stack.temporal.uiUrl}/namespaces/default/workflows/review%2Fraced`,
  );
  await oli.route("**/withdrawal", async (route) => {
    await fixture.stack.admin.retry("raced");
    await fixture.agent.wait("raced");
    await route.continue();
  });
  await getButton(oli, "Withdraw…").click();
  await oli.keyboard.type("The customer was paid by hand.");
  await getButton(oli, "Withdraw for good").click();
  await oli.getByRole("dialog").getByText("The approval has been used").waitFor();
  await getButton(oli, "Withdraw…").waitFor({ state: "detached" });
  expect(await oli.getByRole("dialog").getByRole("textbox").inputValue()).toBe(
    "The customer was paid by hand.",
  );
});

test("settling an accepted request as failed is warned of, and can be corrected", async () => {
  await executeRefund("queued", 202, "unknown");
  const oli = await openOperations();
  await clickInCard(oli, "queued", "Settle: it did not happen…");
  await oli
    .getByRole("dialog")
    .getByText("accepted this request, and may still carry it out")
    .waitFor();
  await oli.keyboard.type("It is not on the statement.");
  await getButton(oli, "Settle as failed").click();
  await getTaskCard(oli, "queued").getByText("You settled it.").waitFor();

  await getTaskCard(oli, "queued").getByRole("link").click();
  await getButton(oli, "Correct: it happened…").click();
  await oli.keyboard.type("It arrived a day later.");
  await getButton(oli, "Settle as succeeded").click();
  await expect
    .poll(async () => (await fixture.agent.get("queued")).execution.status)
    .toBe("succeeded");
});

test("an unreachable destination shows its cause, and can be retried or withdrawn", async () => {
  await fixture.agent.propose({
    id: "rent",
    operation: "pay",
    target: "rent",
    title: "Refund order rent",
    payload: {},
  });
  await fixture.approveAs("fay", "rent");
  const oli = await openOperations();
  await getCard(oli, "bank is not accepting requests").getByText("ECONNREFUSED").waitFor();
  await getTaskCard(oli, "rent").getByText("ECONNREFUSED").waitFor();
  await clickInCard(oli, "rent", "Retry now");
  await getTaskCard(oli, "rent").getByText("2 tries").waitFor();
  await clickInCard(oli, "rent", "Withdraw…");
  await getButton(oli, "Withdraw for good").click();
  await getCard(oli, "bank is not accepting requests").waitFor({ state: "detached" });
  expect((await fixture.agent.get("rent")).status).toBe("withdrawn");
});

test("an operator pauses an operation, and its approved action is sent on resuming", async () => {
  const oli = await openOperations();
  await getButton(oli, "Pause sending…").click();
  await oli.keyboard.type("The bank reports double payments.");
  await oli.getByRole("combobox").selectOption("refund");
  await getButton(oli, "Pause sending").click();
  await getCard(oli, "refund is paused").getByText("The bank reports double payments.").waitFor();

  await fixture.proposeRefund("held");
  await fixture.approveAs("fay", "held");
  const fay = await fixture.openPage("fay", "/reviews/held");
  await fay
    .getByText("Waiting for an operator to resume sending, which Oli paused")
    .first()
    .waitFor();
  expect(fixture.destination.listEffects("held")).toEqual([]);

  await getButton(oli, "Resume…").click();
  await getButton(oli, "Resume sending").click();
  await expect.poll(() => fixture.destination.listEffects("held")).toHaveLength(1);
  await oli.getByText("Nothing is paused").waitFor();
});
