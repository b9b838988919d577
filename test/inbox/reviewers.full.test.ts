import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import {
  getBadgeTexts,
  getButton,
  getCard,
  type InboxFixture,
  startInboxFixture,
} from "./fixture.ts";

let fixture: InboxFixture;
let catalog;

beforeAll(async () => {
  fixture = await startInboxFixture();
  const { admin } = fixture.stack.admin;
  const configuration = await admin.getConfiguration();
  await admin.applyConfiguration({
    ...configuration,
    principals: {
      dana: { kind: "human", name: "Dana Wu", email: "dana@example.com" },
      eli: { kind: "human", name: "Eli Park", email: "eli@example.com", roles: ["engineer"] },
      omar: { kind: "human", name: "Omar Haddad", roles: ["oncall"] },
    },
    destinations: { ...configuration.destinations, agent: { type: "caller" } },
    policies: {
      unreviewed: { rule: "none" },
      finance: { rule: "first", roles: ["facts"] },
      change: {
        rule: "first",
        roles: ["owner"],
        assignees: { owner: "facts.service.owners" },
        delegateRoles: ["engineer"],
        override: { roles: ["oncall"] },
      },
    },
    operations: {
      refund: {
        destination: "agent",
        policy: [
          { budget: { sum: "payload.amount", limit: 100, period: "24h" }, use: "unreviewed" },
          { use: "finance" },
        ],
        preconditions: [
          {
            context: "freeze:payments",
            expression: "!facts.freeze.active",
            message: "A <b>freeze</b> is active.",
          },
        ],
      },
      deploy: { policy: "change", destination: "website", requires: ["service:{target}"] },
    },
  });
  catalog = fixture.stack.admin;
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

async function proposeDeployment(id, owners = ["dana@example.com"]) {
  await catalog.putContext(`service:${id}`, { owners });
  const title = `Deploy ${id}`;
  return fixture.agent.propose({
    id,
    operation: "deploy",
    target: id,
    title,
    payload: { tag: "v2" },
  });
}

const waitForSuccess = (id) =>
  fixture.agent.wait(id, { until: ({ execution }) => execution.status === "succeeded" });

test("an assignee delegates one review, and the delegate approves it from their list", async () => {
  await proposeDeployment("billing");
  const dana = await fixture.openPage("dana");
  await dana.getByRole("link", { name: /Deploy billing/ }).click();
  await getButton(dana, "Delegate…").click();
  const dialog = dana.getByRole("dialog", { name: "Delegate this review" });
  await dialog.getByLabel("Who decides").fill("omar");
  await getButton(dialog, "Delegate").click();
  await dialog.getByText("omar holds none of the policy's delegateRoles").waitFor();
  await dialog.getByLabel("Who decides").fill("eli@example.com");
  await getButton(dialog, "Delegate").click();
  await dialog.getByRole("list", { name: "Your delegations" }).getByText("Eli Park").waitFor();

  const eli = await fixture.openPage("eli");
  await eli.getByRole("link", { name: /Deploy billing/ }).click();
  await getCard(eli, "Your decision").getByText("Dana Wu").waitFor();
  await eli.getByRole("button", { name: /^Approve/ }).click();
  await getCard(eli, "Reviewers").getByText("approved as owner, for Dana Wu").waitFor();
  await waitForSuccess("billing");
  expect(fixture.destination.listEffects("billing")).toHaveLength(1);
});

test("a person delegates for a period on a phone, and revokes it", async () => {
  await proposeDeployment("search");
  const readAsDelegate = async () => {
    const { token } = await catalog.admin.issueToken("eli");
    const headers = { authorization: `Bearer ${token}` };
    return (await fetch(`${fixture.stack.url}/v1/reviews/search`, { headers })).status;
  };
  const dana = await fixture.openPage("dana", "/", { viewport: { width: 375, height: 760 } });
  await getButton(dana, "Delegate…").click();
  const dialog = dana.getByRole("dialog", { name: "Delegations" });
  await dialog.getByLabel("Who decides").fill("eli");
  await getButton(dialog, "Delegate").click();
  const item = dialog.getByRole("listitem").filter({ hasNotText: "billing" });
  await item.waitFor();
  expect(await readAsDelegate()).toBe(200);
  await getButton(item, "Revoke").click();
  await item.waitFor({ state: "detached" });
  expect(await readAsDelegate()).toBe(404);
});

test("an override runs the action, and stays in the owner's list until their follow-up", async () => {
  await proposeDeployment("checkout");
  const omar = await fixture.openPage("omar", "/reviews/checkout");
  await getButton(omar, "Override…").click();
  await omar.getByRole("dialog").getByRole("textbox").fill("Checkout is down.");
  await getButton(omar, "Override and go ahead").click();
  await waitForSuccess("checkout");
  await getCard(omar, "Emergency override").getByText("Checkout is down.").waitFor();
  expect(await getBadgeTexts(omar)).toContain("Decision: Overridden");

  const dana = await fixture.openPage("dana");
  const row = dana.getByRole("link", { name: /Deploy checkout/ });
  await row.waitFor();
  await row.click();
  await getButton(dana, "I would have rejected…").click();
  await dana.getByRole("dialog").getByRole("textbox").fill("A rollback was safer.");
  await getButton(dana.getByRole("dialog"), "Record my follow-up").click();
  await getCard(dana, "Emergency override").getByText("as a follow-up").waitFor();
  await dana.goto("/");
  await dana.getByRole("link", { name: /Deploy search/ }).waitFor();
  expect(await row.count()).toBe(0);
  expect(fixture.destination.listEffects("checkout")).toHaveLength(1);
});

test("the workflow reports an owner who does not exist, and clears that once they do", async () => {
  await proposeDeployment("legacy", ["nia@example.com"]);
  const listWorkItemIds = async () =>
    (await fixture.users.oli.getWorkList()).items.map(({ review }) => review.id);
  await expect.poll(listWorkItemIds).toEqual(["legacy"]);
  await catalog.admin.putPrincipal("nia", { kind: "human", email: "nia@example.com" });
  const listEvents = async () =>
    (await catalog.timeline("legacy")).events.flatMap(({ event }) =>
      event.type === "unfillable-roles-changed" ? [event.roles] : [],
    );
  await expect.poll(listEvents).toEqual([["owner"], []]);
});

test("a reviewer sees the route, why review is needed, and the preconditions' state", async () => {
  await catalog.putContext("freeze:payments", { active: true });
  await fixture.proposeRefund("R1", { amount: 120 });
  const page = await fixture.openPage("fay", "/reviews/R1");
  const conditions = getCard(page, "Conditions for running");
  expect(await conditions.innerText()).toMatch(
    /Not met: freeze:payments\s+A <b>freeze<\/b> is active/,
  );
  expect(await getCard(page, "Reviewers").innerText()).toMatch(
    /Route 2: the default.*budget of route 1 is exceeded/s,
  );

  await fixture.approveAs("fay", "R1");
  await page.getByText("Waiting for a precondition").first().waitFor();
  await catalog.putContext("freeze:payments", { active: false });
  await conditions.getByText("Met", { exact: true }).waitFor();
});
