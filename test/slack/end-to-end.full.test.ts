import { writeFileSync } from "node:fs";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startNode } from "../support/cli.ts";
import { startDestination } from "../support/destination.ts";
import { appToken, botToken, listButtons, startSlack } from "../support/slack.ts";
import { startStack } from "../support/stack.ts";
import { slackApp, waitUntil } from "./support.ts";

test("a button in Slack runs the action once, and the record verifies", async () => {
  const [slack, site] = await Promise.all([startSlack(), startDestination()]);
  const stack = await startStack(
    {
      policies: { listing: { rule: "first", roles: ["facts"], slackDecisions: true } },
      destinations: { site: site.definition },
      operations: { publish: { policy: "listing", destination: "site" } },
      notifications: { channels: { reviewers: slackApp } },
    },
    {
      engine: "postgres",
      environment: {
        SLACK_BOT_TOKEN: botToken,
        SLACK_APP_TOKEN: appToken,
        SLACK_API_URL: slack.apiUrl,
      },
    },
  );
  onTestFinished(async () => {
    await stack.stop();
    slack.stop();
    await site.stop();
  });
  const bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["*"] });
  await stack.createPrincipal("fay", { kind: "human", roles: ["facts"], aliases: ["slack:UFAY"] });
  await bot.propose({ id: "E17", operation: "publish", target: "E17", payload: { seats: 24 } });
  await waitUntil(() => {
    expect(slack.sockets).toHaveLength(1);
    expect(slack.messages.flatMap(listButtons)).toHaveLength(2);
  });

  const [message] = slack.messages as [any];
  const [approveButton] = listButtons(message);
  await Promise.all([1, 2].map(() => slack.pressButton("UFAY", message, approveButton)));
  await waitUntil(() => expect(message.text).toBe("Review E17: succeeded"));
  expect(site.listEffects("E17")).toHaveLength(1);
  expect(slack.ephemerals).toEqual([]);

  await using directory = await mkdtempDisposable(join(tmpdir(), "countersign-"));
  const path = join(directory.path, "E17.json");
  writeFileSync(path, JSON.stringify(await stack.admin.record("E17")));
  const { code, stdout, stderr } = await startNode(["dist/cli/main.js", "verify", "--report", path])
    .ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("fay, through Slack, approved");
});
