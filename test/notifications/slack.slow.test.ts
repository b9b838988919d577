import { expect, test } from "vitest";
import { listCurrentChannels } from "../../ledger/index.ts";
import { createNotificationFixture, publicUrl, startReceiver } from "./support.ts";

const secret = "Zq8x3kP0vLw9Tn5RbY2mHc7D";
const teamChannel = { type: "slack", url: "${SLACK_URL}" };

async function createSlackFixture() {
  const slack = await startReceiver();
  const SLACK_URL = `${slack.url}/services/T01/B01/${secret}`;
  return {
    slack,
    fixture: await createNotificationFixture({ team: teamChannel }, { SLACK_URL }),
  };
}

test("the only markup in a message is its link to the review", async () => {
  const { slack, fixture } = await createSlackFixture();
  await fixture.proposeReview("E17", {
    title: "<!channel> *now* <https://other.example|Open> &lt;",
  });
  await fixture.deliverAll();

  const [{ body, json }] = slack.requests as [any];
  expect(slack.requests).toHaveLength(1);
  expect(json.text).toBe(
    "Review needed: &lt;!channel&gt; *now* &lt;https://other.example|Open&gt; &amp;lt;",
  );
  const link = `<${publicUrl}/reviews/E17|Open the review>`;
  expect(body.match(/<.*?>/g)).toEqual([link]);
  expect(json.blocks.filter(({ text }) => text.type !== "plain_text")).toEqual([
    { type: "section", text: { type: "mrkdwn", text: link } },
  ]);
});

test("a large batch makes one message within Slack's limits, and a failure does not show the URL", async () => {
  const { slack, fixture } = await createSlackFixture();
  slack.respond = (response, { path }) => response.writeHead(404).end(`Cannot POST ${path}`);
  for (let index = 0; index < 30; index += 1)
    await fixture.proposeReview(`r${index}`, { title: "&".repeat(1000), target: "&".repeat(2000) });
  await fixture.deliverAll();

  const { text, blocks } = slack.requests[0]!.json;
  expect([slack.requests.length, text]).toEqual([1, "Review needed: 30 reviews"]);
  expect(blocks.length).toBeLessThanOrEqual(50);
  expect(Math.max(...blocks.map(({ text }) => text.text.length))).toBeLessThanOrEqual(3000);
  expect(JSON.stringify(blocks).length).toBeLessThan(12_000);
  expect(blocks[1].text.text).toMatch(/^Title: (&amp;)+…$/);
  expect((await listCurrentChannels(fixture.ledger))[0]?.failure).toBe(
    "HTTP 404 Cannot POST /services/T01/B01/[secret]",
  );
});

test("after a 429, the channel sends nothing for a minute", async () => {
  const { slack, fixture } = await createSlackFixture();
  slack.respond = (response) => response.writeHead(429, { "retry-after": 30 }).end();
  await fixture.proposeReview("first");
  await fixture.deliverAll();
  slack.respond = (response) => response.end("ok");
  fixture.advanceClock("59s");
  await fixture.deliverAll();
  expect(slack.requests).toHaveLength(1);
  fixture.advanceClock("1s");
  await fixture.deliverAll();
  expect(slack.requests).toHaveLength(2);
});

test("a channel gets no reminder for an operation that was removed from its filter", async () => {
  const { slack, fixture } = await createSlackFixture();
  await fixture.proposeReview("private", { operation: "refund" });
  await fixture.deliverAll();
  await fixture.configureChannels({ team: { ...teamChannel, operations: ["publish"] } });
  fixture.advanceClock("4h");
  await fixture.deliverAll();
  expect(slack.requests.map(({ json }) => json.text)).toEqual(["Review needed: private"]);
});

test("a stale approval is notified, even if its author also decided in another role", async () => {
  const { slack, fixture } = await createSlackFixture();
  await fixture.updateGrants("fay", { roles: ["facts", "copy"] });
  const { digest } = (await fixture.proposeReview("E17")).state.round;
  await fixture.runCommand("E17", "fay", "decide", { digest, role: "copy", verdict: "ask" });
  await fixture.submitDecision("E17", "fay");
  await fixture.deliverAll();
  await fixture.reviseReview("E17");
  await fixture.deliverAll();
  expect(slack.requests.at(-1)?.json.text).toMatch(/stale/i);
});
