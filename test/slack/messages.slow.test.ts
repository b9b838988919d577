import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { listCurrentChannels, writeContext } from "../../ledger/index.ts";
import { publicUrl } from "../notifications/support.ts";
import { getVisibleText, listButtons } from "../support/slack.ts";
import { createSlackFixture, slackApp } from "./support.ts";

const listLabels = (message) => listButtons(message).map(({ text }) => text.text);
const contexts = [{ key: "schedule:E17", reason: "It has the time." }];

test("each reviewer whose turn it is gets the whole action and its facts, once", async () => {
  const fixture = await createSlackFixture();
  const { slack, ledger, admin } = fixture;
  await fixture.updateGrants("pat", { proposes: ["*"], aliases: ["slack:UPAT"] });
  await fixture.updateGrants("cleo", { roles: ["copy"], aliases: ["slack:C0GENERAL"] });
  await writeContext(ledger, admin, "schedule:E17", { facts: { room: "East Room" } });
  await fixture.proposeReview("E17", {
    title: "Open day",
    description: "For the spring.",
    payload: { price: "5", seats: [{ row: 1 }, { row: 2 }], note: "one\ntwo" },
    attachments: [{ name: "plan.txt", text: "step 1" }],
    contexts,
  });
  await fixture.deliverAll();
  await fixture.runCommand("E17", "pat", "comment", { text: "Any news?" });
  await fixture.deliverAll();

  expect(slack.messages.map(({ user }) => user).sort()).toEqual(["UCAL", "UFAY"]);
  expect(slack.calls.filter((method) => method === "chat.update")).toHaveLength(2);
  const message = fixture.getMessage("UFAY");
  const expectedTexts = ["Open day", "For the spring.", 'price: "5"', "│ two", "step 1"];
  for (const text of [...expectedTexts, 'room: "East Room"', "It has the time.", "Proposed by pat"])
    expect(getVisibleText(message)).toContain(text);
  expect(listLabels(message)).toEqual(["Approve as facts", "Reject as facts"]);
});

test("users' text is never markup, and hidden characters are marked", async () => {
  const fixture = await createSlackFixture();
  const markup = "<!channel> <https://other.example|Open> ```*now* &lt;";
  await fixture.proposeReview("E17", { title: markup, payload: { [markup]: "a\u202Eb" } });
  await fixture.deliverAll();

  const message = fixture.getMessage("UFAY");
  const withoutLiterals = JSON.stringify(message, (_, node) => (node?.type === "text" ? 0 : node));
  expect(withoutLiterals).not.toMatch(/channel>|other\.example|mrkdwn/);
  expect(getVisibleText(message)).toContain(`"${markup}": "a⟦U+202E⟧b"`);
  expect(getVisibleText(message)).toContain("It holds 1 hidden character.");
});

test.for([
  ["the action", { payload: "x".repeat(12_000) }, 13_000],
  ["a fact", { contexts }, 13_000],
  ["Slack's own limit", { payload: "x".repeat(5000) }, 4000],
] as const)("too long for %s: a link, and no Approve", async ([, proposal, maxBlocksLength]) => {
  const fixture = await createSlackFixture();
  fixture.slack.maxBlocksLength = maxBlocksLength;
  await writeContext(fixture.ledger, fixture.admin, "schedule:E17", { facts: "x".repeat(200_000) });
  await fixture.proposeReview("E17", proposal);
  expect(await fixture.deliverAll()).toBe(0);

  const message = fixture.getMessage("UFAY");
  expect(getVisibleText(message)).toContain("too long to show here");
  expect(JSON.stringify(message.blocks)).toContain(`${publicUrl}/reviews/E17`);
  expect(listLabels(message)).toEqual(["Reject as facts"]);
});

test("a message loses its buttons when the round goes stale or ends, and its content on erasure", async () => {
  const fixture = await createSlackFixture();
  const { slack, ledger, admin } = fixture;
  await writeContext(ledger, admin, "schedule:E17", { facts: "secret at 14:00" });
  await fixture.proposeReview("E17", { title: "A secret title", contexts });
  await fixture.deliverAll();
  const first = fixture.getMessage("UFAY");

  await writeContext(ledger, admin, "schedule:E17", { facts: "secret at 15:00" });
  await fixture.deliverAll();
  expect([first.text, listLabels(first)]).toEqual(["Review E17: stale", []]);

  await fixture.reviseReview("E17");
  await fixture.deliverAll();
  const second = fixture.getMessage("UFAY");
  expect(first.text).toMatch(/Round 1 is out of date|newer message/);
  expect(getVisibleText(second)).toContain("secret at 15:00");

  await fixture.submitDecision("E17", "cal", "reject");
  await fixture.deliverAll();
  expect([second.text, listLabels(second)]).toEqual(["Review E17: rejected", []]);
  expect(getVisibleText(second)).toContain("A secret title");

  await fixture.runCommand("E17", "admin", "erase");
  await fixture.deliverAll();
  expect(second.text).toBe("Review E17: Its content has been erased.");
  expect(JSON.stringify(slack.messages)).not.toContain("secret");
  expect(await ledger.db.selectFrom("slack_messages").selectAll().execute()).toEqual([]);
});

test.for([
  ["role", { aliases: ["slack:UFAY"] }],
  ["alias", { roles: ["facts"], aliases: ["slack:UOTHER"] }],
] as const)("a message is emptied when its recipient loses the %s", async ([, grants]) => {
  const fixture = await createSlackFixture();
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  await fixture.updateGrants("fay", grants);
  await fixture.deliverAll();
  expect(JSON.stringify(fixture.getMessage("UFAY"))).not.toMatch(/the payload|button/);
  expect(getVisibleText(fixture.getMessage("UCAL"))).toContain("the payload");
});

test("slackDecisions is off by default, and switching it reopens no round", async () => {
  const fixture = await createSlackFixture({ slackDecisions: undefined });
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  expect(fixture.slack.calls).toEqual([]);

  await fixture.configurePolicy({});
  await fixture.proposeReview("E18", { target: "E18" });
  await fixture.deliverAll();
  expect(await fixture.readReview("E17")).toMatchObject({ status: "pending", round: 1 });
  expect(listLabels(fixture.getMessage("UFAY"))).toHaveLength(2);

  await fixture.configurePolicy({ slackDecisions: false });
  await fixture.deliverAll();
  expect(await fixture.readReview("E18")).toMatchObject({ status: "pending", round: 1 });
  expect(JSON.stringify(fixture.slack.messages)).not.toMatch(/the payload|button/);
});

test("a reminder replaces the first message", async () => {
  const fixture = await createSlackFixture();
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  fixture.advanceClock("24h");
  await fixture.deliverAll();
  const buttonCounts = fixture.slack.listMessages("UFAY").map((m) => listButtons(m).length);
  expect(buttonCounts).toEqual([0, 2]);
});

test("more than 10 turns at once are one link", async () => {
  const fixture = await createSlackFixture();
  for (let index = 0; index < 11; index += 1) await fixture.proposeReview(`r${index}`);
  await fixture.deliverAll();
  expect(fixture.slack.listMessages("UFAY").map(({ text }) => text)).toEqual([
    "It is your turn on 11 reviews.",
  ]);
});

test.for(["chat.postMessage", "chat.update"])(
  "ok: false from %s is a failure, and the retry leaves one message",
  async (method) => {
    const fixture = await createSlackFixture({ roles: ["facts"] });
    fixture.slack.overrides.set(method, (response) =>
      response.end('{"ok":false,"error":"internal_error"}'),
    );
    await fixture.proposeReview("E17");
    expect(await fixture.deliverAll()).toBe(1);
    expect((await listCurrentChannels(fixture.ledger))[0]?.failure).toContain("internal_error");
    fixture.advanceClock("1s");
    expect(await fixture.deliverAll()).toBe(0);
    expect(fixture.slack.messages.map(listLabels)).toEqual([
      ["Approve as facts", "Reject as facts"],
    ]);
  },
);

test("a post whose response is lost holds no content", async () => {
  const fixture = await createSlackFixture({ roles: ["facts"] });
  fixture.slack.overrides.set("chat.postMessage", (response, apply) => {
    apply();
    response.destroy();
  });
  await fixture.proposeReview("E17", { title: "the title" });
  await fixture.deliverAll();
  fixture.advanceClock("1s");
  await fixture.deliverAll();
  const texts = fixture.slack.messages.map(getVisibleText);
  expect(texts.map((text) => /the (payload|title)/.test(text))).toEqual([false, true]);
});

test("after a 429, nothing is sent until Retry-After has passed", async () => {
  const fixture = await createSlackFixture();
  fixture.slack.overrides.set("chat.postMessage", (response) =>
    response.writeHead(429, { "retry-after": 90 }).end('{"ok":false,"error":"ratelimited"}'),
  );
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  fixture.advanceClock("89s");
  await fixture.deliverAll();
  expect(fixture.slack.calls).toHaveLength(1);
  fixture.advanceClock("1s");
  await fixture.deliverAll();
  expect(fixture.slack.messages.map((message) => listButtons(message).length)).toEqual([2, 2]);
});

test("a message that Slack has deleted blocks no later one", async () => {
  const fixture = await createSlackFixture({ roles: ["facts"] });
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  fixture.getMessage("UFAY").ts = "deleted";
  await fixture.reviseReview("E17");
  expect(await fixture.deliverAll()).toBe(0);
  expect(getVisibleText(fixture.getMessage("UFAY"))).toContain("This is round 2");
});

test("a configuration has at most one Slack app, whose tokens are references", () => {
  const parse = (channels) =>
    Configuration.parse({
      policies: {},
      destinations: {},
      operations: {},
      notifications: { channels },
    });
  expect(() => parse({ a: slackApp, b: slackApp })).toThrow("only one of type slack-app");
  expect(() => parse({ a: { ...slackApp, botToken: "xoxb-1" } })).toThrow("botToken");
});
