import { expect, onTestFinished, vi } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration, getPrincipal, readReview, readTimeline } from "../../ledger/index.ts";
import { SlackListener } from "../../worker/slack-listener.ts";
import { createNotificationFixture } from "../notifications/support.ts";
import { startDatabases } from "../support/database.ts";
import { appToken, botToken, listButtons, startSlack } from "../support/slack.ts";

export const slackApp = {
  type: "slack-app",
  botToken: "${SLACK_BOT_TOKEN}",
  appToken: "${SLACK_APP_TOKEN}",
  apiUrl: "${SLACK_API_URL}",
};

export function waitUntil<T>(assertion: () => T | Promise<T>) {
  return vi.waitFor(assertion, { timeout: 20_000, interval: 20 });
}

/** A ledger with a fake clock and no Temporal. fay is the Slack user UFAY, and cal is UCAL. */
export async function createSlackFixture(policy: object = {}) {
  const [slack, databases] = await Promise.all([startSlack(), startDatabases()]);
  onTestFinished(async () => {
    slack.stop();
    await databases.stop();
  });
  const fixture = await createNotificationFixture(
    {},
    { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken, SLACK_API_URL: slack.apiUrl },
    await databases.create(),
  );
  const { ledger } = fixture;
  const configurePolicy = (overrides: object) =>
    applyConfiguration(
      ledger,
      "admin",
      Configuration.parse({
        policies: {
          listing: {
            rule: "everyone",
            roles: ["facts", "copy"],
            slackDecisions: true,
            ...overrides,
          },
        },
        destinations: { agent: { type: "caller" } },
        operations: { publish: { policy: "listing", destination: "agent", contexts: ["*"] } },
        notifications: { channels: { reviewers: slackApp } },
      }),
    );
  await fixture.updateGrants("fay", { roles: ["facts"], aliases: ["slack:UFAY"] });
  await fixture.updateGrants("cal", { roles: ["copy"], aliases: ["slack:UCAL"] });
  await configurePolicy(policy);
  const admin = await getPrincipal(ledger, "admin");
  const temporal: any = { withDeadline: () => Promise.reject(new Error("No Temporal here.")) };
  const getMessage = (user: string) => slack.listMessages(user).at(-1)!;

  return {
    ...fixture,
    slack,
    admin,
    configurePolicy,
    getMessage,
    readReview: (id = "E17") => readReview(ledger, admin, id),
    listDecisions: async (id = "E17") =>
      (await readTimeline(ledger, admin, id, 0, 100)).events
        .filter(({ event }) => event.type === "decided")
        .map(({ event, content }) => ({ ...event, content })),
    /** Connects one more worker's listener. */
    async startListener() {
      const expectedCount = slack.sockets.length + 1;
      const listener = new SlackListener({ ...fixture.services, temporal });
      onTestFinished(() => listener.stop());
      await listener.applyConfiguration();
      await waitUntil(() => expect(slack.sockets).toHaveLength(expectedCount));
      return listener;
    },
    /** `message` is by default the user's latest. */
    pressButton: (user: string, actionId: string, message = getMessage(user)) =>
      slack.pressButton(
        user,
        message,
        listButtons(message).find(({ action_id }) => action_id === actionId),
      ),
  };
}
