import { describe, expect, test } from "vitest";
import { collectNotifications } from "../../activities/notifications/collection.ts";
import { createNotificationFixture, startReceiver } from "../notifications/support.ts";
import { setUpLedger } from "../support/ledger.ts";
import { listingPolicy } from "../support/scenario.ts";

const { clients, resources, buildConfiguration, configure, configureAndPropose } = setUpLedger();

const previewConfiguration = (configuration) =>
  clients.admin.admin.applyConfiguration(configuration, { dryRun: true });

describe("a dry run", () => {
  const buildOptions = (atMost: number, roles = listingPolicy.roles) => ({
    policy: { ...listingPolicy, roles },
    operation: { policy: [{ when: { "/amount": { atMost } }, use: "auto" }, { use: "listing" }] },
    more: { policies: { auto: { rule: "none" } } },
  });

  test("lists the differences, and warns of a wider exemption and a role with no holder", async () => {
    await configure(buildOptions(50));
    const roles = [...listingPolicy.roles, "fiance"];
    const preview = await previewConfiguration(buildConfiguration(buildOptions(5000, roles)));
    expect(preview.differences).toEqual([
      { pointer: "/operations/publish/policy/0/when/~1amount/atMost", before: 50, after: 5000 },
      { pointer: "/policies/listing/roles", before: listingPolicy.roles, after: roles },
    ]);
    expect(preview.warnings).toEqual([
      "This changes which actions of publish run without review.",
      "Nobody holds the role fiance.",
    ]);
    expect(await previewConfiguration(buildConfiguration(buildOptions(50)))).toMatchObject({
      changed: false,
      differences: [],
      warnings: [],
    });
  });

  test("warns of open reviews that it would block", async () => {
    await configureAndPropose();
    const { warnings } = await previewConfiguration({ ...buildConfiguration(), operations: {} });
    expect(warnings).toEqual([expect.stringMatching(/^This blocks 1 open review of publish/)]);
  });

  test("does not repeat a token from a stored URL", async () => {
    await configure({ destination: { url: "http://127.0.0.1:1/hooks/Zq81xK4mTT0pLw93bVc7" } });
    const { differences } = await previewConfiguration(buildConfiguration());
    expect(differences).toMatchObject([{ before: "http://127.0.0.1:1/hooks/[secret]" }]);
  });
});

describe("a channel with unsent events", () => {
  const buildChannel = (url: string) => ({
    type: "webhook",
    url,
    signingSecret: "${SIGNING_SECRET}",
    operations: ["publish"],
  });

  test("sends each of them once after it is renamed", async () => {
    const receiver = await startReceiver();
    const channel = buildChannel(receiver.url);
    const url = await resources.databases.create();
    const fixture = await createNotificationFixture({ audit: channel }, {}, url);
    await fixture.proposeReview("delivered");
    await fixture.deliverAll();
    const eventsPerReview = receiver.requests.length;
    await fixture.proposeReview("collected");
    await collectNotifications(fixture.ledger);
    await fixture.proposeReview("unread");

    await fixture.configureChannels({ archive: channel });
    await fixture.configureChannels({ compliance: channel });
    await fixture.deliverAll();
    expect(receiver.requests.map(({ json }) => json.data.review.id)).toEqual(
      ["delivered", "collected", "unread"].flatMap((id) => Array(eventsPerReview).fill(id)),
    );
  });

  test.each(["unread", "collected"])("is removed only on request (%s)", async (state) => {
    const { admin } = clients.admin;
    const receiver = await startReceiver();
    const withoutChannel = buildConfiguration();
    const channels = { audit: buildChannel(receiver.url) };
    await admin.applyConfiguration({ ...withoutChannel, notifications: { channels } });
    await clients.bot.propose({ id: state, operation: "publish", target: state, payload: {} });
    if (state === "collected") await collectNotifications(resources.ledger);

    const preview = await previewConfiguration(withoutChannel);
    expect(preview.dropsEvents).toBeGreaterThan(0);
    expect(preview.warnings).toEqual([expect.stringContaining("audit drops its unsent events")]);
    await expect(admin.applyConfiguration(withoutChannel)).rejects.toMatchObject({
      code: "conflict",
    });
    expect((await admin.listChannels()).channels).toHaveLength(1);
    await admin.applyConfiguration(withoutChannel, { dropEvents: true });
    expect((await admin.listChannels()).channels).toEqual([]);
  });
});
