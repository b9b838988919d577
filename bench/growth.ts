import { randomUUID } from "node:crypto";
import type { Countersign, ReviewFilter } from "countersign";
import {
  type CountersignInstance,
  createCountersignImplementation,
  startCountersign,
} from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload } from "./implementation.ts";
import { copyReviews, seedLedger, seedReviewCount } from "./large-ledger.ts";
import { formatNumber, formatRatio, measureMediansMs, printTable } from "./statistics.ts";

const header = ["", "Small, ms", "Large, ms", "Ratio"];

/** Returns a table row that compares a small and a large operation. */
async function compareSizes(
  name: string,
  maxRatio: number,
  sampleCount: number,
  ...operations: (() => Promise<unknown>)[]
): Promise<string[]> {
  const [smallMs = 0, largeMs = 0] = await measureMediansMs(sampleCount, ...operations);
  const ratio = formatRatio(largeMs / smallMs, "at most", maxRatio);
  return [name, formatNumber(smallMs), formatNumber(largeMs), ratio];
}

/** Measures whether the costs of lists and searches stay constant as the ledger grows. */
export async function runListsSuite(
  harness: Harness,
  { stored }: { stored: number },
): Promise<void> {
  const since = new Date().toISOString();
  // These requests only read, and the copied reviews have no workflows, so no worker runs.
  const small = await startCountersign(harness, { worker: false });
  const large = await startCountersign(harness, { worker: false });
  for (const instance of [small, large]) await seedLedger(instance);
  const until = new Date().toISOString();
  await copyReviews(large.database, stored / seedReviewCount - 1);

  const filters: Record<string, ReviewFilter> = {
    "Waiting for me": { waitingForMe: true },
    "All reviews": {},
    "A filter with no hit": { execution: ["unknown", "failed"] },
    "Decided by one person": { decidedBy: "facts" },
    "Decided by one person, in the oldest period": { decidedBy: "facts", since, until },
    // The small ledger has 16 matches, and both pages must have the same size.
    "Search, 1 review in 63": { search: "garden 2026-11-12", limit: 15 },
    "Search, one hit": { search: "talk e500" },
    "Search, no hit": { search: "talk absent" },
    "Search, a word of every review": { search: "talk" },
    "Search, common words": { search: "talk garden" },
    "Search, common beginnings of words": { search: "tal gard" },
    "Search, a common date": { search: "2026-11-12" },
    "Search, common words that never meet": { search: "east west" },
    "Search, with a common filter": { search: "talk", status: "pending" },
    "Search, with a filter with no hit": { search: "talk", execution: "failed" },
    "Search, in the oldest period": { search: "garden", since, until },
  };
  const reads: Record<string, Read> = {
    ...Object.fromEntries(
      Object.entries(filters).map(([name, filter]) => [name, createPageRead(filter)]),
    ),
    "Your turn, a tenth of the reviews": (client) => client.queue({ limit: 100 }),
    "One review": (client) => client.get("e500"),
  };
  const rows: string[][] = [];
  for (const [name, read] of Object.entries(reads))
    rows.push(
      await compareSizes(
        name,
        2,
        60,
        () => read(small.copy),
        () => read(large.copy),
      ),
    );
  console.log(`\n1,000 → ${stored.toLocaleString("en")} reviews`);
  printTable(header, rows);
}

type Read = (client: Countersign) => Promise<unknown>;

/** Follows short pages, so that the time is that of a full page or of the complete result. */
function createPageRead(filter: ReviewFilter): Read {
  return async (client) => {
    let reviewCount = 0;
    for await (const _ of client.listAll({ ...filter, brief: true }))
      if (++reviewCount === (filter.limit ?? 50)) return;
  };
}

/** Measures whether costs stay constant as the ledger, a record and a payload grow. */
export async function runGrowthSuite(harness: Harness, options: { stored: number }): Promise<void> {
  await runListsSuite(harness, options);
  const instance = await startCountersign(harness);
  const decisionRow = await compareSizes(
    "A decision: 10 → 1,000 events",
    2,
    30,
    await prepareDecisionOperation(instance, 10),
    await prepareDecisionOperation(instance, 1000),
  );

  const implementation = createCountersignImplementation(harness, instance);
  const createReviewOperation = (sizeBytes: number): (() => Promise<void>) => {
    const payload = generatePayload(sizeBytes);
    return async () => {
      const id = randomUUID();
      const effect = harness.waitForEffect(id);
      const approveAs = await implementation.propose(id, payload);
      await approveAs("facts");
      await approveAs("copy");
      await effect;
    };
  };
  // The body limit of 1 MiB includes the proposal's other fields.
  const payloadRow = await compareSizes(
    "Proposal to effect: 100 KiB → 1 MiB",
    12,
    20,
    createReviewOperation(100 * 1024),
    createReviewOperation(1023 * 1024),
  );
  printTable(header, [decisionRow, payloadRow]);
}

/** Returns a function that decides on a review whose record starts with `eventCount` events. */
async function prepareDecisionOperation(
  { proposer, facts }: CountersignInstance,
  eventCount: number,
): Promise<() => Promise<unknown>> {
  const reviews: { id: string; digest: string }[] = [];
  // Each sample of the short record uses another review, so that its event count stays constant.
  for (let count = eventCount < 100 ? 40 : 1; count > 0; count -= 1) {
    const id = randomUUID();
    const { digest } = await proposer.propose({
      id,
      operation: "publish",
      target: id,
      payload: generatePayload(1024),
    });
    for (let writtenCount = 2; writtenCount < eventCount; writtenCount += 2) {
      await facts.decide(id, {
        digest,
        role: "facts",
        verdict: "ask",
        reason: "Where is this from?",
      });
      await proposer.comment(id, { text: "From the schedule." });
    }
    // With this approval, every measured decision is a renewal, for both values of `eventCount`.
    await facts.decide(id, { digest, role: "facts", verdict: "approve" });
    reviews.push({ id, digest });
  }
  let callCount = 0;
  return () => {
    const { id, digest } = reviews[callCount++ % reviews.length] as (typeof reviews)[number];
    return facts.decide(id, { digest, role: "facts", verdict: "approve" });
  };
}
