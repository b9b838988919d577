import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type CountersignInstance, restartServer, startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { copyReviews, seedLedger, seedReviewCount } from "./large-ledger.ts";
import type { ProcessUsage } from "./process-usage.ts";
import {
  computeMedian,
  formatNumber,
  formatRatio,
  measureDurationMs,
  printTable,
} from "./statistics.ts";

const decisionCount = 200;
const decisionIntervalMs = 10;
/** A server that kept the reviews of a large export would exceed this heap. */
const nodeOptions = "--max-old-space-size=128";

/** Measures the server's memory during a CSV export, and the export's effect on decisions. */
export async function runCsvSuite(harness: Harness, { stored }: { stored: number }): Promise<void> {
  // The copied reviews have no workflows, so no worker runs.
  const instance = await startCountersign(harness, { worker: false });
  await seedLedger(instance);
  await copyReviews(instance.database, stored / seedReviewCount - 1);

  const rows: string[][] = [];
  let smallPeakMegabytes: number | undefined;
  for (const reviewCount of [Math.ceil(stored / 10), stored]) {
    instance.process = await restartServer(harness, instance, nodeOptions);
    const durationMs = await measureDurationMs(() => exportReviews(instance, reviewCount));
    instance.process.send("peak-usage");
    const [{ peakMegabytes }] = (await once(instance.process, "message")) as [ProcessUsage];
    smallPeakMegabytes ??= peakMegabytes;
    rows.push([
      reviewCount.toLocaleString("en"),
      formatNumber(durationMs / 1000),
      String(peakMegabytes),
      formatRatio(peakMegabytes / smallPeakMegabytes, "at most", 1.25),
    ]);
  }
  printTable(["Reviews exported", "Seconds", "Server's peak, MB", "Ratio"], rows);

  const idleMs = await measureDecisionsMs(instance, await proposeReviews(instance));
  const reviews = await proposeReviews(instance);
  const abortController = new AbortController();
  const { signal } = abortController;
  const exportLoop = (async () => {
    while (!signal.aborted) await exportReviews(instance, stored, signal);
  })().catch((error) => signal.aborted || Promise.reject(error));
  const busyMs = await measureDecisionsMs(instance, reviews);
  abortController.abort();
  await exportLoop;
  const formatDurations = (name: string, durationsMs: number[]): string[] => [
    name,
    ...[computeMedian(durationsMs), Math.max(...durationsMs)].map(formatNumber),
  ];
  printTable(
    ["A decision", "Median, ms", "Slowest, ms"],
    [formatDurations("Idle server", idleMs), formatDurations("During an export", busyMs)],
  );
}

async function exportReviews(
  { admin }: CountersignInstance,
  limit: number,
  signal?: AbortSignal,
): Promise<void> {
  let rowCount = -1;
  for await (const chunk of admin.exportCsv({ limit }, { signal }))
    for (const byte of chunk) if (byte === 0x0a) rowCount += 1;
  if (rowCount !== limit) throw new Error(`The export has ${rowCount} rows; expected ${limit}.`);
}

type ProposedReview = { id: string; digest: string };

function proposeReviews({ proposer }: CountersignInstance): Promise<ProposedReview[]> {
  return Array.fromAsync({ length: decisionCount }, () => {
    const id = randomUUID();
    return proposer.propose({ id, operation: "publish", target: id, payload: {} });
  });
}

function measureDecisionsMs(
  { facts }: CountersignInstance,
  reviews: ProposedReview[],
): Promise<number[]> {
  return Array.fromAsync(reviews, async ({ id, digest }) => {
    await sleep(decisionIntervalMs);
    return measureDurationMs(() => facts.decide(id, { digest, role: "facts", verdict: "approve" }));
  });
}
