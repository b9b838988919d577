import { expect, onTestFinished, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { openLedger } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";
import { setUpLedger } from "../support/ledger.ts";

const { clients, clock, configure, createDraft, getServices, resources } = setUpLedger();

/** Starts a server with a connection pool of its own, and returns a client that never retries. */
async function startServer(token: string) {
  const ledger = await openLedger(resources.url, { now: clock.now });
  const server = await createServer({ ...getServices(), ledger });
  const url = await server.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(async () => {
    await server.close();
    await ledger.close();
  });
  return new Countersign({ url, token, retries: 0 });
}

test.each([
  [{ sum: "payload.amount", limit: 1000 }, 20],
  [{ limit: 7 }, 7],
  [{ limit: 3, groupBy: "payload.customer" }, 15],
])("50 concurrent proposals through two servers fill %j exactly", async (budget, expectedCount) => {
  expect(resources.ledger.engine).toBe("postgres");
  const routes = [{ budget: { ...budget, period: "24h" }, use: "unreviewed" }, { use: "listing" }];
  await configure({
    operation: { policy: routes },
    more: { policies: { unreviewed: { rule: "none" } } },
  });
  const { token } = await clients.admin.admin.issueToken("bot");
  const servers = [await startServer(token), await startServer(token)];

  const reviews = Array.from({ length: 50 }, () => createDraft());
  const proposed = await Promise.all(
    reviews.map(({ id, action }, index) =>
      servers[index % 2].propose({ id, ...action, payload: { amount: 50, customer: index % 5 } }),
    ),
  );
  expect(proposed.filter(({ status }) => status === "approved")).toHaveLength(expectedCount);
  for (const review of reviews) await review.runWorkflow();
  expect(reviews.flatMap((review) => review.listEffects())).toHaveLength(expectedCount);
});
