import { expect, onTestFinished, test } from "vitest";
import { startDestination } from "../support/destination.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { startStack } from "../support/stack.ts";

test("a worker retries a read that failed just before the send", async () => {
  let readCount = 0;
  const sourceUrl = await startTestHttpServer((_, response) => {
    readCount += 1;
    response.writeHead(readCount === 2 ? 502 : 200).end('{"status":"open"}');
  });
  const site = await startDestination();
  const stack = await startStack({
    sources: { "order:*": { type: "http", url: `${sourceUrl}/{id}`, every: "6h" } },
    policies: { unreviewed: { rule: "none" } },
    destinations: { site: JSON.parse(JSON.stringify(site.definition)) },
    operations: {
      refund: { policy: "unreviewed", destination: "site", requires: ["order:{target}"] },
    },
  });
  onTestFinished(async () => {
    await stack.stop();
    await site.stop();
  });
  const bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["*"] });
  await bot.propose({ id: "R1", operation: "refund", target: "R1", payload: { amount: 5 } });
  await expect.poll(() => site.listEffects("R1"), { timeout: 30_000 }).toHaveLength(1);
  // The proposal, the failure, its retry, and the send.
  expect(readCount).toBe(4);
});
