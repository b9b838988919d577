import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration } from "../../ledger/index.ts";
import { createSlackFixture } from "../slack/support.ts";
import { createNotificationFixture, startReceiver } from "./support.ts";

test("40 proposals, 0.2 s apart, give five messages and one for the rest", async () => {
  const fixture = await createSlackFixture({ roles: ["facts"] });
  for (let index = 0; index < 40; index += 1) {
    await fixture.proposeReview(`r${index}`);
    await fixture.deliverAll();
    fixture.advanceClock("200ms");
  }
  expect(fixture.slack.messages).toHaveLength(5);
  fixture.advanceClock("23s");
  await fixture.deliverAll();
  expect(fixture.slack.messages.slice(5).map(({ text }) => text)).toEqual([
    "It is your turn on 35 reviews.",
  ]);

  fixture.advanceClock("30s");
  await fixture.proposeReview("later");
  await fixture.deliverAll();
  expect(fixture.getMessage("UFAY").text).toBe("Your turn: publish later");
});

test("of unreviewed actions, only a failure is announced", async () => {
  const receiver = await startReceiver();
  const fixture = await createNotificationFixture({}, { SLACK_URL: receiver.url });
  const configuration = Configuration.parse({
    policies: { unreviewed: { rule: "none" } },
    destinations: { agent: { type: "caller" } },
    operations: { publish: { policy: "unreviewed", destination: "agent" } },
    notifications: { channels: { team: { type: "slack", url: "${SLACK_URL}" } } },
  });
  await applyConfiguration(fixture.ledger, "admin", configuration);
  for (const status of ["succeeded", "failed"]) {
    const action = { ...fixture.action, target: status };
    await fixture.proposeReview(status, action);
    const { lease } = await fixture.runCommand(status, "pat", "claim", action);
    await fixture.runCommand(status, "pat", "report", { operationId: lease!.operationId, status });
  }
  await fixture.deliverAll();
  expect(receiver.requests.map(({ json }) => json.text)).toEqual(["Finished (failed): failed"]);
});
