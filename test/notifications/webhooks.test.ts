import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { collectNotifications } from "../../activities/notifications/collection.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { Notifications } from "../../domain/config/notifications.ts";
import {
  countNotifications,
  discardAbandonedNotifications,
  getFeedEndPosition,
  listAbandonedNotifications,
  listCurrentChannels,
  resendNotifications,
} from "../../ledger/index.ts";
import { createNotificationFixture, publicUrl, signingSecret, startReceiver } from "./support.ts";

async function createWebhookFixture(overrides = {}) {
  const receiver = await startReceiver();
  const audit = {
    type: "webhook",
    url: receiver.url,
    signingSecret: "${SIGNING_SECRET}",
    ...overrides,
  };
  const fixture = await createNotificationFixture({ audit });
  const listEventTypes = () => receiver.requests.map(({ json }) => json.type);
  const getChannelStatus = async () => (await listCurrentChannels(fixture.ledger))[0];
  return { receiver, audit, fixture, listEventTypes, getChannelStatus };
}

test("every event since the channel was added is sent once, in order, signed, without content", async () => {
  const { receiver, fixture, listEventTypes } = await createWebhookFixture();
  await fixture.proposeReview("a:1");
  await fixture.submitDecision("a:1", "fay");
  await fixture.updateGrants("new", {});
  await Promise.all([collectNotifications(fixture.ledger), collectNotifications(fixture.ledger)]);
  await fixture.deliverAll();

  expect(listEventTypes()).toEqual([
    "review.proposed",
    "review.round_opened",
    "review.decided",
    "principal.grants_changed",
  ]);
  for (const { body, headers, json } of receiver.requests) {
    expect(new Webhook(signingSecret).verify(body, headers)).toEqual(json);
    expect(body).not.toContain("the payload");
  }
  expect(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(4);
  expect(receiver.requests[0]!.json.data.link).toBe(`${publicUrl}/reviews/a%3A1`);
  expect(await collectNotifications(fixture.ledger)).toEqual([]);
});

test("a channel keeps its feed position across configuration changes, and skips events from while it was removed", async () => {
  const { receiver, audit, fixture } = await createWebhookFixture({ operations: ["publish"] });
  const listReviewIds = () => [
    ...new Set(receiver.requests.map(({ json }) => json.data.review.id)),
  ];
  await fixture.proposeReview("first");
  await fixture.configureChannels({ audit }, "1h");
  await collectNotifications(fixture.ledger);
  await fixture.proposeReview("other-operation", { operation: "refund" });
  await fixture.proposeReview("second");
  await fixture.configureChannels({ audit }, "2h");
  await fixture.deliverAll();
  expect(listReviewIds()).toEqual(["first", "second"]);

  await fixture.configureChannels({});
  await fixture.proposeReview("unwatched");
  await fixture.configureChannels({ audit });
  await fixture.proposeReview("third");
  await fixture.deliverAll();
  expect(listReviewIds()).toEqual(["first", "second", "third"]);
});

test("a 24-hour outage causes few delivery attempts, and loses no event", async () => {
  const { receiver, fixture, getChannelStatus } = await createWebhookFixture();
  receiver.respond = (response) => response.writeHead(503).end("down\0");
  for (let index = 0; index < 30; index += 1) await fixture.proposeReview(`r${index}`);
  for (let hours = 0; hours < 24; hours += 1) {
    await fixture.deliverAll();
    fixture.advanceClock("1h");
  }
  expect(receiver.requests.length).toBeLessThan(30);
  expect((await getChannelStatus())?.failure).toBe("HTTP 503 down ");

  const [failedRequest] = receiver.requests.splice(0);
  receiver.respond = (response) => response.end();
  await fixture.deliverAll();
  const endPosition = await getFeedEndPosition(fixture.ledger);
  expect(
    receiver.requests.map(({ json }) => endPosition - json.data.position).sort((a, b) => a - b),
  ).toEqual([...Array(60).keys()]);
  const retriedRequest = receiver.requests.find(({ body }) => body === failedRequest!.body);
  expect(retriedRequest?.headers["webhook-id"]).toBe(failedRequest!.headers["webhook-id"]);
});

test("an event that the receiver always fails on blocks no other, and is abandoned after a week", async () => {
  const { receiver, fixture, listEventTypes, getChannelStatus } = await createWebhookFixture();
  receiver.respond = (response, { json }) =>
    response.writeHead(json.type === "review.proposed" ? 500 : 200).end();
  await fixture.proposeReview("a");
  for (let days = 0; days < 7; days += 1) {
    expect(await fixture.deliverAll()).toBe(1);
    fixture.advanceClock("1d");
  }
  expect(listEventTypes()[1]).toBe("review.round_opened");
  expect(await getChannelStatus()).toMatchObject({ abandoned: 0, paused_until: 0 });
  await fixture.deliverAll();
  fixture.advanceClock("1d");
  expect([await fixture.deliverAll(), (await getChannelStatus())?.abandoned]).toEqual([0, 1]);
});

test.each([
  ["resent", resendNotifications, ["review.proposed", "review.round_opened"]],
  ["discarded", discardAbandonedNotifications, []],
])(
  "abandoned events are listed after a recovery, until they are %s",
  async (_, handleAbandoned, expectedTypes) => {
    const { receiver, fixture, listEventTypes, getChannelStatus } = await createWebhookFixture();
    const { ledger } = fixture;
    receiver.respond = (response) => response.writeHead(500).end();
    await fixture.proposeReview("a");
    await fixture.deliverAll();
    const failingSince = ledger.now();
    expect(await countNotifications(ledger, { name: "audit" })).toEqual({
      waiting: 2,
      failing: 2,
      failingSince,
    });
    fixture.advanceClock("7d");
    await fixture.deliverAll();

    receiver.respond = (response) => response.end();
    receiver.requests.length = 0;
    await fixture.deliverAll();
    expect(await countNotifications(ledger, { name: "audit" })).toMatchObject({ waiting: 0 });
    expect(await listAbandonedNotifications(ledger, "audit")).toMatchObject([
      { about: "proposed", review: "a" },
      { about: "round-opened", review: "a" },
    ]);

    await handleAbandoned(ledger, "audit");
    await fixture.deliverAll();
    expect(listEventTypes()).toEqual(expectedTypes);
    expect([
      (await getChannelStatus())?.abandoned,
      await listAbandonedNotifications(ledger, "audit"),
    ]).toEqual([0, []]);
  },
);

test("a redirect is a failure, and a corrected configuration is retried immediately", async () => {
  const { receiver, audit, fixture } = await createWebhookFixture();
  receiver.respond = (response, { path }) =>
    response.writeHead(path === "/new" ? 200 : 308, { location: "/new" }).end();
  await fixture.proposeReview("a");
  expect(await fixture.deliverAll()).toBe(2);
  await fixture.configureChannels({ audit: { ...audit, url: `${receiver.url}/new` } });
  await fixture.deliverAll();
  expect(receiver.requests.map(({ path }) => path)).toEqual(["/", "/", "/new", "/new", "/new"]);
});

test("a missing variable is named as the channel's failure", async () => {
  const { fixture, getChannelStatus } = await createWebhookFixture({ signingSecret: "${UNSET}" });
  await fixture.proposeReview("a");
  await fixture.deliverAll();
  expect((await getChannelStatus())?.failure).toBe("The environment variable UNSET is not set.");
});

test.each([
  [{ type: "slack", url: "https://hooks.example/services/T/B/x" }, "url: is a secret"],
  [{ type: "webhook", url: "https://a.example" }, "signingSecret: is required"],
  [
    { type: "webhook", url: "https://a.example?token=x", signingSecret: "${S}" },
    "contains a secret",
  ],
  [{ type: "smtp", host: "mail", from: "nobody" }, "from: must be one address"],
  [{ type: "smtp", from: "a@example.com" }, "host: is required"],
  [{ type: "smtp", host: "mail", from: "a@example.com", user: "a", password: "b" }, "is a secret"],
  [{ type: "slack", url: "${URL}", timeout: "5m" }, "must be at most 30s"],
])("the channel %j is rejected", (channel, expectedMessage) => {
  expect(() => validateInput(Notifications, { channels: { one: channel } })).toThrow(
    expectedMessage,
  );
});
