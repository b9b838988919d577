import { expect, onTestFinished, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { Grants } from "../../domain/principal.ts";
import {
  applyConfiguration,
  executeCommand,
  openLedger,
  putPrincipal,
} from "../../ledger/index.ts";
import { Random } from "./random.ts";

const approvalLastsMs = 60_000;
const skewMs = 5000;

test("an approval lapses by elapsed time, under skewed machines and a clock correction", async () => {
  const random = new Random("clocks");
  const clock = { elapsedMs: 0, errorMs: 0, skewMs: 0 };
  const ledger = await openLedger("sqlite::memory:", {
    now: () => Date.UTC(2030, 0) + clock.elapsedMs + clock.errorMs + clock.skewMs,
  });
  onTestFinished(ledger.close);
  const configuration = Configuration.parse({
    policies: { single: { rule: "first", roles: ["copy"], approvalLasts: "60s" } },
    destinations: { agent: { type: "caller" } },
    operations: { publish: { policy: "single", destination: "agent" } },
  });
  await applyConfiguration(ledger, "admin", configuration);
  await putPrincipal(ledger, "admin", "bot", Grants.parse({ kind: "agent", proposes: ["*"] }));
  await putPrincipal(ledger, "admin", "cat", Grants.parse({ kind: "human", roles: ["copy"] }));

  const claimCounts = { accepted: 0, refused: 0 };
  for (let index = 0; index < 100; index += 1) {
    const id = `E${index}`;
    const action = { operation: "publish", target: id, payload: null };
    let requestCount = 0;
    /** Each request goes to one of two machines, whose clocks differ by `skewMs`. */
    const sendRequest = (type, sender: string, body: object) => {
      clock.skewMs = random.pickOne([0, skewMs]);
      return executeCommand(ledger, id, {
        type,
        sender,
        body: { id: `r${requestCount++}`, ...body } as never,
      });
    };
    const passTime = async (stepCount: number) => {
      for (let step = 0; step < stepCount; step += 1) {
        await sendRequest("comment", "bot", { text: "Before." });
        // At most one correction, between two requests.
        if (random.nextBoolean(0.15)) clock.errorMs = 0;
        await sendRequest("comment", "bot", { text: "After." });
        clock.elapsedMs += random.pickOne([1000, 5000, 30_000]);
      }
    };
    clock.errorMs = random.pickOne([0, 120_000, 3_600_000]);
    const { state } = await sendRequest("propose", "bot", { id, ...action });
    await passTime(random.pickOne([0, 3]));
    await sendRequest("decide", "cat", {
      digest: state.round.digest,
      role: "copy",
      verdict: "approve",
    });
    const approvedAt = clock.elapsedMs;
    await passTime(random.pickOne([2, 8]));

    const ageMs = clock.elapsedMs - approvedAt;
    const result = await sendRequest("claim", "bot", action).then(
      () => "accepted",
      ({ code }) => code,
    );
    // Skew can move a deadline by twice its size: once directly, once through the measured offset.
    if (Math.abs(ageMs - approvalLastsMs) <= 2 * skewMs) continue;
    expect(result, `${id}, at an age of ${ageMs} ms`).toBe(
      ageMs < approvalLastsMs ? "accepted" : "expired",
    );
    claimCounts[result === "accepted" ? "accepted" : "refused"] += 1;
  }
  expect(Math.min(claimCounts.accepted, claimCounts.refused)).toBeGreaterThan(10);
});
