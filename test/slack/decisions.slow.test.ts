import { expect, test } from "vitest";
import { putDelegation, writeContext } from "../../ledger/index.ts";
import { getVisibleText, listButtons } from "../support/slack.ts";
import { createSlackFixture, waitUntil } from "./support.ts";

async function proposeInSlack(policy?: object) {
  const fixture = await createSlackFixture(policy);
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  const listener = await fixture.startListener();
  const waitForRefusal = () => waitUntil(() => getVisibleText(fixture.slack.ephemerals[0]!));
  const waitForModal = () =>
    waitUntil(() => {
      expect(fixture.slack.modals).not.toEqual([]);
      return fixture.slack.modals.pop()!;
    });
  return { ...fixture, listener, waitForRefusal, waitForModal };
}

test("a double click that reaches two workers is one decision, recorded as through Slack", async () => {
  const fixture = await proposeInSlack();
  const secondListener = await fixture.startListener();
  await Promise.all([1, 2].map(() => fixture.pressButton("UFAY", "approve")));
  await Promise.all([fixture.listener.stop(), secondListener.stop()]);

  const { digest, flags } = await fixture.readReview();
  expect(await fixture.listDecisions()).toMatchObject([
    { principal: "fay", verdict: "approve", provenance: "human", channel: "slack", digest },
  ]);
  expect([flags, fixture.slack.ephemerals]).toEqual([["relayed"], []]);
  await fixture.deliverAll();
  expect(listButtons(fixture.getMessage("UFAY"))).toEqual([]);
});

test.for([
  ["an unmapped user", "USAM", undefined, "Nobody has the alias slack:USAM"],
  ["a person without the role", "USAM", { roles: ["copy"] }, "does not hold the role facts"],
  ["a service", "USAM", { kind: "service", roles: ["facts"] }, "is not a person"],
] as const)("%s who presses another's button is refused", async ([, user, grants, expected]) => {
  const fixture = await proposeInSlack();
  if (grants) await fixture.updateGrants("sam", { ...grants, aliases: [`slack:${user}`] });
  await fixture.pressButton(user, "approve", fixture.getMessage("UFAY"));
  expect(await fixture.waitForRefusal()).toContain(expected);
  expect(await fixture.listDecisions()).toEqual([]);
});

test("the proposer cannot approve in Slack", async () => {
  const fixture = await proposeInSlack();
  await fixture.updateGrants("pat", { proposes: ["*"], roles: ["facts"], aliases: ["slack:UPAT"] });
  await fixture.pressButton("UPAT", "approve", fixture.getMessage("UFAY"));
  expect(await fixture.waitForRefusal()).toMatch(/not counted.*propos/);
  expect(await fixture.listDecisions()).toEqual([]);
});

test("a stale button does not approve the new round", async () => {
  const fixture = await proposeInSlack({ roles: ["facts"] });
  await fixture.reviseReview("E17");
  await fixture.pressButton("UFAY", "approve");
  expect(await fixture.waitForRefusal()).toMatch(/not counted.*round 2/is);
  expect(await fixture.readReview()).toMatchObject({ status: "pending", round: 2 });
  expect(await fixture.listDecisions()).toMatchObject([
    { round: 1, notCounted: { code: "after-new-round" } },
  ]);
});

test("a button is refused as soon as slackDecisions is off", async () => {
  const fixture = await proposeInSlack();
  await fixture.configurePolicy({ slackDecisions: false });
  await fixture.pressButton("UFAY", "approve");
  expect(await fixture.waitForRefusal()).toContain("takes no decisions in Slack");
  expect(await fixture.listDecisions()).toEqual([]);
});

test("an approval that has become the last one needs a confirmation", async () => {
  const fixture = await proposeInSlack();
  const { blocks } = fixture.getMessage("UFAY");
  await fixture.submitDecision("E17", "cal");
  await fixture.deliverAll();
  expect(fixture.getMessage("UFAY").blocks).toEqual(blocks);

  await fixture.pressButton("UFAY", "approve");
  const modal = await fixture.waitForModal();
  expect(getVisibleText(modal.view)).toContain("last approval");
  expect((await fixture.readReview()).status).toBe("pending");
  expect(await fixture.slack.submitModal(modal, null)).toEqual({});
  expect((await fixture.readReview()).status).toBe("approved");
});

test("a required reason comes from a modal, which stays open on a refusal", async () => {
  const fixture = await proposeInSlack({ requireReason: ["approve"] });
  const { slack } = fixture;
  await fixture.pressButton("UFAY", "approve");
  const modal = await fixture.waitForModal();
  expect(modal.view.blocks[1].optional).toBe(false);
  expect(await slack.submitModal(modal, " ")).toEqual({
    response_action: "errors",
    errors: { reason: expect.stringContaining("requires one to approve") },
  });

  await fixture.submitDecision("E17", "cal", "ask");
  const { digest } = await fixture.readReview();
  const approval = { digest, role: "copy", verdict: "approve", reason: "Reads well." };
  await fixture.runCommand("E17", "cal", "decide", approval);
  const { response_action, view } = await slack.submitModal(modal, "Checked.");
  expect(response_action).toBe("update");
  await slack.submitModal({ user: "UFAY", view }, "Checked.");
  expect((await fixture.listDecisions()).at(-1)).toMatchObject({
    principal: "fay",
    content: { reason: "Checked." },
  });
});

test("a rejection takes an optional reason", async () => {
  const fixture = await proposeInSlack();
  await fixture.pressButton("UCAL", "reject");
  const modal = await fixture.waitForModal();
  expect(modal.view.blocks[1].optional).toBe(true);
  await fixture.slack.submitModal(modal, "Wrong room.");
  expect(await fixture.readReview()).toMatchObject({
    status: "rejected",
    explanation: { counted: [{ principal: "cal", channel: "slack", reason: "Wrong room." }] },
  });
});

test("a reviewer who retracts can approve again", async () => {
  const fixture = await proposeInSlack();
  for (const expectedCount of [1, 3]) {
    await fixture.pressButton("UFAY", "approve");
    await waitUntil(async () => expect(await fixture.listDecisions()).toHaveLength(expectedCount));
    await fixture.submitDecision("E17", "fay", "retract");
    await fixture.deliverAll();
  }
});

test("an assignee's delegate is asked, and decides for the assignee", async () => {
  const policy = { rule: "first", roles: ["owner"], delegateRoles: ["copy"] };
  const fixture = await proposeInSlack({ ...policy, assignees: { owner: '"fay"' } });
  expect(fixture.slack.messages.map(({ user }) => user)).toEqual(["UFAY"]);
  const delegation = { delegator: "fay", delegate: "cal", until: "2030-05-20T00:00:00Z" };
  await putDelegation(fixture.ledger, fixture.admin, "leave", delegation);
  await fixture.deliverAll();
  expect(getVisibleText(fixture.getMessage("UCAL"))).toContain("as owner for fay");

  await fixture.pressButton("UCAL", "approve");
  await waitUntil(async () => expect((await fixture.readReview()).status).toBe("approved"));
  expect(await fixture.listDecisions()).toMatchObject([
    { principal: "cal", role: "owner", channel: "slack", delegation: { delegator: "fay" } },
  ]);
});

test("a press that was refused as stale counts once the facts are restored", async () => {
  const fixture = await proposeInSlack({ roles: ["facts"] });
  const writeFacts = (facts) => writeContext(fixture.ledger, fixture.admin, "room", { facts });
  await writeFacts("East");
  await fixture.proposeReview("E18", {
    target: "E18",
    contexts: [{ key: "room", reason: "Where." }],
  });
  await fixture.deliverAll();
  await writeFacts("West");
  await fixture.pressButton("UFAY", "approve");
  expect(await fixture.waitForRefusal()).toContain("not counted");
  await writeFacts("East");
  await fixture.runCommand("E18", "pat", "advance");
  await fixture.deliverAll();
  await fixture.pressButton("UFAY", "approve");
  await waitUntil(async () => expect((await fixture.readReview("E18")).status).toBe("approved"));
});

test("the listener reconnects after Slack's disconnect and a failed attempt", async () => {
  const fixture = await proposeInSlack({ roles: ["facts"] });
  const { slack } = fixture;
  const [firstSocket] = slack.sockets;
  slack.overrides.set("apps.connections.open", (response) => response.destroy());
  firstSocket!.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  await waitUntil(() => expect(slack.sockets.map((s) => s === firstSocket)).toEqual([false]));
  expect(slack.calls.filter((method) => method === "apps.connections.open")).toHaveLength(3);
  await fixture.pressButton("UFAY", "approve");
  await waitUntil(async () => expect((await fixture.readReview()).status).toBe("approved"));
});
