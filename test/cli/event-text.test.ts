import { expect, test } from "vitest";
import { formatEvent } from "../../cli/output/review-details.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal, rewordedPayload } from "../support/scenario.ts";

const { configureAndPropose, clients } = setUpLedger();

test("an event's line has its reasons as text, and no fingerprint", async () => {
  const review = await configureAndPropose();
  await review.revise({ payload: rewordedPayload });
  await expectRefusal(review.decide("fay", "approve", { digest: review.first.digest }), "stale");

  const lines = (await clients.rita.timeline(review.id)).events.map(formatEvent);
  expect(lines[3]).toMatch(/ round-opened {2}digest=\w{12} why="bot [^"]+"$/);
  expect(lines[4]).toMatch(/ decided .* notCounted="[^"]+round[^"]+"$/i);
});
