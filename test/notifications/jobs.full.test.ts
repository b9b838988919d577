import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { pollJob } from "../../activities/poll.ts";
import { publishAction } from "../../activities/publish.ts";
import { createDestinationPool } from "../../connectors/destination-pool.ts";
import { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration, executeCommand } from "../../ledger/index.ts";
import { createMetrics } from "../../server/metrics.ts";
import { startJobService } from "../support/job-service.ts";
import { type Mailpit, startMailpit } from "../support/mailpit.ts";
import { createNotificationFixture, startReceiver } from "./support.ts";

let mailpit: Mailpit;
beforeAll(async () => {
  mailpit = await startMailpit();
});
afterAll(() => mailpit.stop());

/** Runs a job that succeeds after three minutes. Returns what the channels and metrics showed. */
async function runJob(deadline: string) {
  const [service, webhook] = [await startJobService(), await startReceiver()];
  const channels = {
    mail: {
      type: "smtp",
      host: mailpit.host,
      port: mailpit.port,
      tls: "none",
      from: "a@example.com",
    },
    audit: { type: "webhook", url: webhook.url, signingSecret: "${SIGNING_SECRET}" },
  };
  const fixture = await createNotificationFixture(channels);
  const { ledger } = fixture;
  const configuration = Configuration.parse({
    policies: { listing: { rule: "first", roles: ["facts"] } },
    destinations: { site: service.define({ deadline }) },
    operations: { publish: { policy: "listing", destination: "site" } },
    notifications: { channels },
  });
  await applyConfiguration(ledger, "admin", configuration);
  const services = { ...fixture.services, destinations: createDestinationPool({}) };
  onTestFinished(() => services.destinations.close());
  const { registry } = createMetrics(ledger);
  const raisedMetrics = new Set<string>();

  await fixture.proposeReview(deadline);
  await fixture.submitDecision(deadline, "fay");
  await publishAction(services, deadline);
  for (let minute = 1; minute <= 5; minute += 1) {
    fixture.advanceClock("1m");
    if (minute === 4) service.jobs[0]!.status = "succeeded";
    await executeCommand(ledger, deadline, { type: "advance" });
    await pollJob(services, deadline);
    await executeCommand(ledger, deadline, { type: "advance" });
    fixture.advanceClock("5s");
    await fixture.deliverAll();
    for (const [, name] of (await registry.metrics()).matchAll(/^countersign_(\w+).* [1-9].*$/gm))
      raisedMetrics.add(name!);
  }
  const mails = await mailpit.messages();
  await fetch(`${mailpit.url}/api/v1/messages`, { method: "DELETE" });
  return {
    mails: mails.map(({ To, Subject }) => `${To[0].Address.split("@")[0]} ${Subject}`).sort(),
    webhookAlerts: webhook.requests
      .filter(({ json, body }) => json.type === "review.blocked" || body.includes('"unknown"'))
      .map(({ json }) => json.type),
    raisedMetrics: [...raisedMetrics],
  };
}

test("a job that answers 202 and succeeds alerts nobody", async () => {
  expect(await runJob("1h")).toEqual({
    mails: ["fay Finished (succeeded): 1h", "pat Finished (succeeded): 1h"],
    webhookAlerts: [],
    raisedMetrics: ["running_operations"],
  });
});

test("a job that passes its deadline alerts by mail, webhook and metric", async () => {
  expect(await runJob("1m")).toEqual({
    mails: expect.arrayContaining(["opal Outcome unknown: 1m"]),
    webhookAlerts: ["review.outcome_changed"],
    raisedMetrics: ["unknown_outcomes"],
  });
});
