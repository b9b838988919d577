import { expect, onTestFinished, test } from "vitest";
import { Grants } from "../../domain/principal.ts";
import {
  applyConfiguration,
  executeCommand,
  openLedger,
  putPrincipal,
} from "../../ledger/index.ts";

// Cases that only a long simulation reaches, written out so that the short test run covers them
// too.

test("a mistaken settlement does not hide the late success of an identical action", async () => {
  let now = Date.UTC(2030, 0);
  const ledger = await openLedger("sqlite::memory:", { now: () => now });
  onTestFinished(() => ledger.close());
  await applyConfiguration(ledger, "admin", {
    policies: { unreviewed: { rule: "none" } },
    destinations: { agent: { type: "caller", lease: "1m" } },
    operations: { refund: { policy: "unreviewed", destination: "agent" } },
  });
  await putPrincipal(ledger, "admin", "bot", Grants.parse({ kind: "agent", proposes: ["*"] }));
  const action = { operation: "refund", target: "order-1", payload: 10 };
  const sendCommand = (review, sender, type, body) =>
    executeCommand(ledger, review, { type, sender, body: { id: `at-${++now}`, ...body } });
  const settleOutcome = (review, status) =>
    sendCommand(review, "admin", "settle", { status, evidence: "Seen." });
  const proposeAndClaim = async (id) => {
    await sendCommand(id, "bot", "propose", { id, ...action });
    return (await sendCommand(id, "bot", "claim", action)).lease!.operationId;
  };

  await proposeAndClaim("first");
  now += 60_000;
  await settleOutcome("first", "failed");
  const operationId = await proposeAndClaim("second");
  await settleOutcome("first", "succeeded");
  now += 60_000;
  await settleOutcome("second", "succeeded");
  await sendCommand("second", "bot", "report", { operationId, status: "failed" });

  await expect(sendCommand("second", "admin", "retry", {})).rejects.toMatchObject({
    code: "stale",
  });
});
