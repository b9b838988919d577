import { afterAll, beforeAll, expect, test } from "vitest";
import { startDestination } from "../support/destination.ts";
import { type Mailpit, startMailpit } from "../support/mailpit.ts";
import { startStack } from "../support/stack.ts";
import { signingSecret, startReceiver } from "./support.ts";

let bot;
let fay;
let mailpit: Mailpit;
let site: Awaited<ReturnType<typeof startDestination>>;
let stack: Awaited<ReturnType<typeof startStack>>;

const buildConfiguration = (channels) => ({
  policies: { listing: { rule: "first" as const, roles: ["facts"] } },
  destinations: { site: site.definition },
  operations: { publish: { policy: "listing", destination: "site" } },
  notifications: { channels },
});
const buildWebhookChannel = ({ url }) => ({
  type: "webhook",
  url,
  signingSecret: "${SECRET}",
  timeout: "30s",
});
const buildMailChannel = () => ({
  type: "smtp",
  host: mailpit.host,
  port: mailpit.port,
  tls: "none",
  from: "a@example.com",
});
const proposeReview = (id) =>
  bot.propose({ id, operation: "publish", target: id, payload: "text", title: `Private ${id}` });
const waitForMail = async (subject) => {
  const findMail = async () =>
    (await mailpit.messages()).find(({ Subject }) => Subject === subject);
  await expect.poll(findMail).toBeDefined();
  return mailpit.message((await findMail()).ID);
};
const getChannelStatus = async (name) =>
  (await stack.admin.admin.listChannels()).channels.find((channel) => channel.name === name);

beforeAll(async () => {
  [site, mailpit] = await Promise.all([startDestination(), startMailpit()]);
  stack = await startStack(buildConfiguration({ mail: buildMailChannel() }), {
    environment: { SECRET: signingSecret },
  });
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  fay = await stack.createPrincipal("fay", {
    kind: "human",
    roles: ["facts"],
    email: "fay@example.com",
  });
});
afterAll(() => Promise.all([stack.stop(), site.stop(), mailpit.stop()]));

test("a scanner that fetches every link in a mail changes nothing", async () => {
  await proposeReview("scanned");
  const links = (await waitForMail("Your turn: Private scanned")).Text.match(/http\S+/g);
  const { next } = await stack.admin.events();
  expect(links).toEqual([`${stack.url}/reviews/scanned`]);
  const page = await fetch(links[0]);
  expect(await page.text()).not.toContain("Private");
  expect([page.status, page.headers.has("set-cookie")]).toEqual([200, false]);
  expect((await stack.admin.events({ after: next })).events).toEqual([]);
});

test("an undelivered notification leaves the review pending, and the failure in the channel status", async () => {
  const broken = await startReceiver();
  broken.respond = (response) => response.writeHead(500).end("Private trouble");
  await stack.admin.admin.applyConfiguration(
    buildConfiguration({ broken: buildWebhookChannel(broken) }),
    { dropEvents: true },
  );
  await proposeReview("undelivered");

  await expect
    .poll(() => getChannelStatus("broken"))
    .toMatchObject({
      waiting: 2,
      failing: 2,
      lastFailure: { reason: "HTTP 500 Private trouble" },
    });
  expect(await bot.get("undelivered")).toMatchObject({
    status: "pending",
    explanation: { counted: [] },
  });
  await expect(fay.admin.listChannels()).rejects.toMatchObject({ code: "forbidden" });
  const { workflow } = stack.services.temporal;
  const { runId } = await workflow.getHandle("notify/broken").describe();
  const run = workflow.getHandle("notify/broken", runId);
  await expect(run.result()).rejects.toMatchObject({ cause: { cause: { type: "Undelivered" } } });
  const history = JSON.stringify(await run.fetchHistory());
  expect(history).toContain("The channel broken could not deliver");
  expect(history).not.toMatch(/Private|whsec/);

  broken.respond = (response) => response.end();
  await expect.poll(() => getChannelStatus("broken")).toMatchObject({ unread: 0, waiting: 0 });
});

test("a hanging channel delays neither the review nor another channel", async () => {
  const hanging = await startReceiver();
  hanging.respond = () => {};
  await stack.admin.admin.applyConfiguration(
    buildConfiguration({ hanging: buildWebhookChannel(hanging), mail: buildMailChannel() }),
    { dropEvents: true },
  );
  const { digest } = await proposeReview("prompt");
  await expect.poll(() => hanging.requests).toHaveLength(1);

  await fay.decide("prompt", { digest, role: "facts", verdict: "approve" });
  await waitForMail("Finished (succeeded): Private prompt");
  expect(site.listEffects("prompt")).toHaveLength(1);
  expect(hanging.requests).toHaveLength(1);
  expect((await getChannelStatus("hanging")).lastFailure).toBeUndefined();

  // The workflow is terminated during a send, and a new one resumes from the ledger.
  hanging.respond = (response) => response.end();
  await stack.services.temporal.workflow.getHandle("notify/hanging").terminate();
  await expect.poll(() => getChannelStatus("hanging")).toMatchObject({ unread: 0, waiting: 0 });
  const [firstId, retryId] = hanging.requests.map(({ headers }) => headers["webhook-id"]);
  expect(retryId).toBe(firstId);
});

test("events from while no worker runs are notified when one starts", async () => {
  await stack.stopWorker();
  await stack.admin.admin.applyConfiguration(
    buildConfiguration({ later: { ...buildMailChannel(), operations: ["*"] } }),
    {
      dropEvents: true,
    },
  );
  await proposeReview("meanwhile");
  expect((await getChannelStatus("later")).unread).toBe(2);
  await stack.startWorker();
  await waitForMail("Your turn: Private meanwhile");
});
