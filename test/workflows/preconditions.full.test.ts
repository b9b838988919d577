import { expect, onTestFinished, test } from "vitest";
import { startDestination } from "../support/destination.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { startStack } from "../support/stack.ts";

const preconditions = (context: string) => [{ context, expression: "!facts.freeze.active" }];

test("a worker sends a held action when its context is pushed, or its source changes", async () => {
  let isFrozen = true;
  const sourceUrl = await startTestHttpServer((_, response) =>
    response.end(JSON.stringify({ active: isFrozen })),
  );
  const site = await startDestination();
  const operation = { policy: "unreviewed", destination: "site" };
  const stack = await startStack({
    sources: { "freeze:pulled": { type: "http", url: `${sourceUrl}/{id}`, every: "1s" } },
    policies: { unreviewed: { rule: "none" } },
    destinations: { site: JSON.parse(JSON.stringify(site.definition)) },
    operations: {
      pushed: { ...operation, preconditions: preconditions("freeze:pushed") },
      pulled: { ...operation, preconditions: preconditions("freeze:pulled") },
    },
  });
  onTestFinished(async () => {
    await stack.stop();
    await site.stop();
  });
  const bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["*"] });
  const calendar = await stack.createPrincipal("calendar", {
    kind: "service",
    writesContexts: ["*"],
  });
  await calendar.putContext("freeze:pushed", { active: true });
  const releases = {
    pushed: () => calendar.putContext("freeze:pushed", { active: false }),
    pulled: () => (isFrozen = false),
  };
  for (const [id, release] of Object.entries(releases)) {
    const review = await bot.propose({ id, operation: id, target: id, payload: {} });
    expect(review.execution.waitingFor).toContain("`!facts.freeze.active` is false");
    const workflow = stack.getWorkflowHandle(id);
    await expect
      .poll(() => workflow.query("review"), { timeout: 30_000 })
      .toMatchObject({ next: { step: "wait" } });
    const { summary } = await workflow.query("review");
    expect(summary).toBe(`Approved. Waiting for a precondition on freeze:${id}: \`…\` is false.`);
    expect(site.listEffects(id)).toEqual([]);
    await release();
    await expect.poll(() => site.listEffects(id), { timeout: 30_000 }).toHaveLength(1);
    expect((await bot.get(id)).round).toBe(1);
  }
});
