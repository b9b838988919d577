import { expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, listingPolicy } from "../support/scenario.ts";

const { clients, clock, configureAndPropose } = setUpLedger();

const endings = {
  rejected: (review) => review.decide("fay", "reject"),
  expired: () => clock.advance("2h"),
  async failed(review) {
    await review.approve();
    const { operationId } = await review.claim();
    await clients.bot.report(review.id, { operationId, status: "failed" });
  },
};

function proposeAwaitedReview() {
  return configureAndPropose({
    policy: { ...listingPolicy, decideWithin: "1h" },
    destination: callerDestination,
    operation: { replyTo: ["order-*"] },
    proposal: { replyTo: { workflowId: "order-1" } },
  });
}

test.each(Object.keys(endings))("an awaited review that is %s cannot reopen", async (ending) => {
  const review = await proposeAwaitedReview();
  await review.revise({ title: "Revised while open" });
  await endings[ending](review);

  for (const principal of ["bot", "cal"] as const)
    await expectRefusal(review.revise({ title: "Retitled" }, principal), "conflict", "new ID");
  if (ending === "failed") await expectRefusal(clients.olga.retry(review.id), "conflict", "new ID");
  const { you, explanation } = await clients.bot.get(review.id);
  expect(you.may).not.toContain("revise");
  expect(explanation.summary).not.toContain("revision");
  expect((await clients.bot.withdraw(review.id)).status).toBe("withdrawn");
});
