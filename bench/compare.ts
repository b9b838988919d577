import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type WorkflowHandle, WorkflowNotFoundError } from "@temporalio/client";
import { createTemporalBaselines } from "./baselines/temporal.ts";
import { createCountersignImplementation, startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload, type Implementation } from "./implementation.ts";
import {
  type Bound,
  computeMedian,
  formatMedianAndRange,
  formatRatio,
  measureDurationMs,
  printTable,
  runConcurrently,
} from "./statistics.ts";

const concurrency = 32;
const latencySampleCount = 9;
/** Delay before each approval, long enough for the workflow to become idle. */
const thinkTimeMs = 120;

type Latency = Record<"acknowledgedMs" | "toEffectMs", number>;
/** One value per metric per round. */
type Results = Record<"throughput" | "staged" | keyof Latency, number[]>;

const targets: [name: string, baseline: string, metric: keyof Results, Bound, limit: number][] = [
  ["Reviews a second", "audited", "throughput", "at least", 2],
  ["The same, in stages", "audited", "staged", "at least", 2],
  ["The same, in stages", "bare", "staged", "at least", 0.85],
  ["Last approval to effect", "audited", "toEffectMs", "at most", 0.5],
  ["Decision acknowledged", "audited", "acknowledgedMs", "at most", 0.15],
];

/** Measures Countersign and the baselines, interleaved within each round. */
export async function runCompareSuite(
  harness: Harness,
  options: { rounds: number; reviews: number; only?: string[] },
): Promise<void> {
  const allImplementations = [
    createCountersignImplementation(harness, await startCountersign(harness)),
    ...(await createTemporalBaselines(harness)),
  ];
  if (harness.engine === "postgres")
    allImplementations.push(
      await (await import("./baselines/langgraph.ts")).createLangGraphBaseline(harness),
    );
  const implementations = allImplementations.filter(
    ({ name }) => options.only?.includes(name) ?? true,
  );
  const results = new Map(
    implementations.map(({ name }): [string, Results] => [
      name,
      { throughput: [], staged: [], acknowledgedMs: [], toEffectMs: [] },
    ]),
  );

  console.error("Warming up");
  for (const implementation of implementations)
    await measureThroughput(harness, implementation, 2 * options.reviews);
  for (let round = 0; round < options.rounds; round += 1) {
    console.error(`Round ${round + 1} of ${options.rounds}`);
    // The machine's speed drifts, so the implementations are measured back to back.
    const order = round % 2 === 0 ? implementations : implementations.toReversed();
    const completeImplementations = order.filter(({ isUpperBound }) => !isUpperBound);
    const recordResult = (
      { name }: Implementation,
      metric: keyof Results,
      value: number,
    ): unknown => results.get(name)?.[metric].push(value);
    for (const implementation of order)
      recordResult(
        implementation,
        "throughput",
        await measureThroughput(harness, implementation, options.reviews),
      );
    for (const implementation of completeImplementations)
      recordResult(
        implementation,
        "staged",
        await measureStagedThroughput(harness, implementation, options.reviews),
      );
    await sleep(1000);
    const samples = new Map(
      completeImplementations.map((implementation): [Implementation, Latency[]] => [
        implementation,
        [],
      ]),
    );
    for (let sample = 0; sample < latencySampleCount; sample += 1)
      for (const [implementation, latencies] of samples)
        latencies.push(await measureLatency(harness, implementation));
    for (const [implementation, latencies] of samples)
      for (const metric of ["acknowledgedMs", "toEffectMs"] as const)
        recordResult(
          implementation,
          metric,
          computeMedian(latencies.map((latency) => latency[metric])),
        );
  }
  printReport(results);
}

async function measureThroughput(
  harness: Harness,
  implementation: Implementation,
  reviewCount: number,
): Promise<number> {
  const ids = Array.from({ length: reviewCount }, () => randomUUID());
  const durationMs = await measureDurationMs(async () => {
    await runConcurrently(concurrency, reviewCount, async (index) => {
      const id = ids[index] as string;
      const effect = implementation.isUpperBound || harness.waitForEffect(id);
      const approveAs = await implementation.propose(id, generatePayload(1024));
      await approveAs("facts");
      await approveAs("copy");
      await effect;
    });
    // Timing includes closing the last workflows, so that no work spills into the next measurement.
    await Promise.all(
      ids.slice(-2 * concurrency).map((id) => implementation.getWorkflowHandle?.(id).result()),
    );
  });
  return reviewCount / (durationMs / 1000);
}

/** Models human reviewers: each workflow is idle again before its next approval arrives. */
async function measureStagedThroughput(
  harness: Harness,
  implementation: Implementation,
  reviewCount: number,
): Promise<number> {
  const ids = Array.from({ length: reviewCount }, () => randomUUID());
  const effects = ids.map((id) => harness.waitForEffect(id));
  const lastWorkflows = ids.slice(-8).flatMap((id) => implementation.getWorkflowHandle?.(id) ?? []);
  const historyLengths = lastWorkflows.map(() => 0);
  const runStage = async (step: (index: number) => Promise<unknown>): Promise<void> => {
    await runConcurrently(concurrency, ids.length, step);
    for (const [index, workflow] of lastWorkflows.entries())
      historyLengths[index] = await waitUntilIdle(workflow, historyLengths[index] ?? 0);
  };
  const approvers: Awaited<ReturnType<Implementation["propose"]>>[] = [];
  const durationMs = await measureDurationMs(async () => {
    await runStage(async (index) => {
      approvers[index] = await implementation.propose(ids[index] as string, generatePayload(1024));
    });
    await runStage(async (index) => approvers[index]?.("facts"));
    await runConcurrently(concurrency, ids.length, async (index) => approvers[index]?.("copy"));
    await Promise.all([
      ...effects,
      ...ids.slice(-2 * concurrency).map((id) => implementation.getWorkflowHandle?.(id).result()),
    ]);
  });
  return ids.length / (durationMs / 1000);
}

/**
 * Waits until the history exceeds `previousHistoryLength` and no task is pending. Returns the new
 * length.
 */
async function waitUntilIdle(
  workflow: WorkflowHandle,
  previousHistoryLength: number,
): Promise<number> {
  for (;;) {
    const description = await workflow
      .describe()
      .catch((error) =>
        error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error),
      );
    if (
      description &&
      description.historyLength > previousHistoryLength &&
      !description.raw.pendingWorkflowTask &&
      !description.raw.pendingActivities?.length
    )
      return description.historyLength;
    await sleep(25);
  }
}

async function measureLatency(harness: Harness, implementation: Implementation): Promise<Latency> {
  const id = randomUUID();
  const effect = harness.waitForEffect(id);
  const approveAs = await implementation.propose(id, generatePayload(1024));
  await sleep(thinkTimeMs);
  const acknowledgedMs = await measureDurationMs(() => approveAs("facts"));
  await sleep(thinkTimeMs);
  const lastApprovalAt = performance.now();
  await approveAs("copy");
  const toEffectMs = (await effect) - lastApprovalAt;
  await implementation.getWorkflowHandle?.(id).result();
  return { acknowledgedMs, toEffectMs };
}

function printReport(results: Map<string, Results>): void {
  const formatCell = (rounds: number[]): string =>
    rounds.length > 0 ? formatMedianAndRange(rounds) : "";
  const rows = [...results].map(([name, result]) => [
    name,
    formatCell(result.throughput),
    formatCell(result.staged),
    formatCell(result.toEffectMs),
    formatCell(result.acknowledgedMs),
  ]);
  printTable(
    [
      "",
      `Reviews a second, ${concurrency} at a time`,
      "The same, in stages",
      "Last approval to effect, ms",
      "Decision acknowledged, ms",
    ],
    rows,
  );

  const countersign = results.get("Countersign");
  const ratioRows = targets.flatMap(([name, baselineName, metric, bound, limit]) => {
    const baseline = results.get(baselineName);
    if (!countersign || !baseline) return [];
    const ratios = countersign[metric].map(
      (value, round) => value / (baseline[metric][round] as number),
    );
    const verdict = formatRatio(computeMedian(ratios), bound, limit);
    return [[name, baselineName, formatMedianAndRange(ratios), verdict]];
  });
  if (ratioRows.length > 0) printTable(["Countersign", "Against", "Round by round", ""], ratioRows);
}
