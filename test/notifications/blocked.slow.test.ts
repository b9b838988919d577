import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration, executeCommand, writeContext } from "../../ledger/index.ts";
import { createNotificationFixture, startReceiver } from "./support.ts";

test.each([
  ["lasts a minute", {}, ["Blocked: E17"]],
  ["ends within a minute", { active: true }, []],
])("a block that %s sends %j", async (_, laterFacts, subjects) => {
  const slack = await startReceiver();
  const channels = { team: { type: "slack", url: "${SLACK_URL}" } };
  const fixture = await createNotificationFixture(channels, { SLACK_URL: `${slack.url}/hook` });
  const { ledger } = fixture;
  const preconditions = [{ context: "freeze", expression: "!facts.freeze.active" }];
  const configuration = Configuration.parse({
    policies: { listing: { rule: "first", roles: ["facts"] } },
    destinations: { agent: { type: "caller" } },
    operations: { publish: { policy: "listing", destination: "agent", preconditions } },
    notifications: { channels },
  });
  await applyConfiguration(ledger, "admin", configuration);
  const writer = await fixture.updateGrants("calendar", { writesContexts: ["*"] });
  const writeFreeze = async (facts) => {
    await writeContext(ledger, writer, "freeze", { facts });
    await executeCommand(ledger, "E17", { type: "advance" });
    await fixture.deliverAll();
  };
  await fixture.proposeReview("E17");
  await writeFreeze({ active: true });
  await fixture.submitDecision("E17", "fay");
  await writeFreeze({});
  await writeFreeze(laterFacts);
  for (let minute = 0; minute < 2; minute += 1) {
    fixture.advanceClock("1m");
    await writeFreeze(laterFacts);
  }

  const requests = slack.requests.filter(({ json }) => json.text.startsWith("Blocked"));
  expect(requests.map(({ json }) => json.text)).toEqual(subjects);
  expect(requests.every(({ body }) => body.includes("the field active is missing"))).toBe(true);
});
