import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration, writeContext } from "../../ledger/index.ts";
import { createNotificationFixture, startReceiver } from "./support.ts";

test.each([
  [true, ["Approved, and held: E17"]],
  [false, []],
])("an approval while the freeze is %s sends %j", async (active, subjects) => {
  const slack = await startReceiver();
  const channels = { team: { type: "slack", url: "${SLACK_URL}" } };
  const fixture = await createNotificationFixture(channels, { SLACK_URL: `${slack.url}/hook` });
  const precondition = {
    context: "freeze",
    expression: "!facts.freeze.active",
    message: "A freeze is active.",
  };
  const configuration = Configuration.parse({
    policies: { listing: { rule: "first", roles: ["facts"] } },
    destinations: { agent: { type: "caller" } },
    operations: {
      publish: { policy: "listing", destination: "agent", preconditions: [precondition] },
    },
    notifications: { channels },
  });
  await applyConfiguration(fixture.ledger, "admin", configuration);
  const writer = await fixture.updateGrants("calendar", { writesContexts: ["*"] });
  await writeContext(fixture.ledger, writer, "freeze", { facts: { active } });
  await fixture.proposeReview("E17");
  await fixture.submitDecision("E17", "fay");
  await fixture.deliverAll();

  expect(slack.requests.map(({ json }) => json.text)).toEqual(subjects);
  expect(slack.requests.every(({ body }) => body.includes("A freeze is active"))).toBe(true);
});
