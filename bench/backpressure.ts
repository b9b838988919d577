import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type CountersignInstance, startCountersign, startWorker } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { createLimitedDestination, destinationConcurrency } from "./limited-destination.ts";
import {
  computeMedian,
  formatNumber,
  formatRatio,
  printTable,
  runConcurrently,
} from "./statistics.ts";

export interface BackpressureOptions {
  actions: number;
  /** In seconds. */
  outage: number;
  /** The destination's mean, in milliseconds. */
  responseTime: number;
}

const actionsPerTarget = 10;
const sampleIntervalMs = 250;
const idleSampleCount = 30;
/** So many samples directly follow the burst, and the outage lasts until they are taken. */
const burstSampleCount = 15;
/** The run fails if no action takes effect for this long while the destination is up. */
const stallTimeoutMs = 400_000;

/**
 * Approves `actions` while their destination refuses connections, keeps it down for `outage` more
 * seconds, and lets two workers empty the queue. Meanwhile it times sends to another destination.
 */
export async function runBackpressureSuite(
  harness: Harness,
  { actions, outage, responseTime }: BackpressureOptions,
): Promise<void> {
  const instance = await startCountersign(harness, { worker: false });
  const { admin } = instance;
  await Promise.all([startWorker(harness, instance), startWorker(harness, instance)]);
  const destination = await createLimitedDestination(responseTime);
  await admin.admin.applyConfiguration({
    policies: { single: { rule: "first", roles: ["facts"] } },
    destinations: {
      limited: { type: "http", url: `${destination.url}/{target}`, retryableStatuses: [429] },
      healthy: { type: "http", url: `${harness.destinationUrl}/{target}` },
    },
    operations: {
      limited: { policy: "single", destination: "limited" },
      healthy: { policy: "single", destination: "healthy" },
    },
  });
  /** The times from approval to effect at the healthy destination, until `isDone`. */
  const sampleLatencies = async (isDone: (sampleCount: number) => boolean): Promise<number[]> => {
    const samples: number[] = [];
    do {
      const target = randomUUID();
      const approveAction = await proposeAction(instance, "healthy", target, 1);
      await sleep(sampleIntervalMs);
      const startedAt = performance.now();
      const [arrivedAt] = await Promise.all([harness.waitForEffect(target), approveAction()]);
      samples.push(arrivedAt - startedAt);
    } while (!isDone(samples.length));
    return samples;
  };
  await sampleLatencies((sampleCount) => sampleCount === idleSampleCount);
  const idleSamples = await sampleLatencies((sampleCount) => sampleCount === idleSampleCount);

  const targetCount = Math.ceil(actions / actionsPerTarget);
  await runConcurrently(8, targetCount, async (index) => {
    // Proposed in reverse, so that only the order of approval gives ascending versions.
    const versionCount = Math.min(actionsPerTarget, actions - index * actionsPerTarget);
    const approvals = await Array.fromAsync({ length: versionCount }, (_, offset) =>
      proposeAction(instance, "limited", `target-${index}`, versionCount - offset),
    );
    for (const approveAction of approvals.reverse()) await approveAction();
  });
  const outageEndsAt = Date.now() + outage * 1000;
  const outageSamples = await sampleLatencies(
    (sampleCount) => sampleCount >= burstSampleCount && Date.now() >= outageEndsAt,
  );

  await destination.startListening();
  harness.registerCleanup(destination.stopListening);
  const { counts, versionsByTarget } = destination;
  const recoveredAt = Date.now();
  let progress = { effects: 0, at: recoveredAt };
  const drainSamples: number[] = [];
  while (counts.effects < actions && Date.now() < progress.at + stallTimeoutMs) {
    const samples = await sampleLatencies(() => true);
    // While the breaker's delay lasts, the workers are idle.
    if (counts.effects === progress.effects) continue;
    drainSamples.push(...samples);
    progress = { effects: counts.effects, at: Date.now() };
  }
  const drainSeconds = (Date.now() - recoveredAt) / 1000;

  await sleep(2000);
  const reviews = await Array.fromAsync(admin.listAll({ operation: "limited", brief: true }));
  const succeededCount = reviews.filter(({ execution }) => execution.status === "succeeded").length;
  const sendCount = reviews.reduce((sum, { execution }) => sum + (execution.sends ?? 0), 0);
  const misorderedCount = [...versionsByTarget.values()].filter((versions) =>
    versions.some((version, index) => version !== index + 1),
  ).length;
  const idleMs = computeMedian(idleSamples);
  const formatLatency = (samples: number[]): string =>
    `${formatNumber(computeMedian(samples))} ms, ${formatRatio(computeMedian(samples) / idleMs, "at most", 2)}; worst of ${samples.length}: ${formatNumber(Math.max(...samples))} ms`;
  printTable(
    ["Measure", "Result"],
    [
      ["Succeeded, with no operator", `${succeededCount} of ${actions}`],
      ["Effects", `${counts.effects}`],
      ["Targets with an effect repeated or out of order", `${misorderedCount} of ${targetCount}`],
      ["Sends, with probes and throttled ones", `${sendCount}`],
      ["429 for throttling; for too many at once", `${counts.throttled}; ${counts.overloaded}`],
      ["Most requests at once", `${counts.peakConcurrency} of ${destinationConcurrency}`],
      ["From the outage's end to the last effect", `${formatNumber(drainSeconds)} s`],
      ["Another destination, idle", `${formatNumber(idleMs)} ms`],
      [
        "Another destination, just after the burst",
        formatLatency(outageSamples.slice(0, burstSampleCount)),
      ],
      ["Another destination, during the outage", formatLatency(outageSamples)],
      ["Another destination, while the queue empties", formatLatency(drainSamples)],
    ],
  );
  if (succeededCount !== actions || counts.effects !== actions || misorderedCount > 0)
    throw new Error(`Expected ${actions} successes, with one effect each, in approval order.`);
}

/** Returns the function that approves the review. */
async function proposeAction(
  { proposer, facts }: CountersignInstance,
  operation: string,
  target: string,
  version: number,
): Promise<() => Promise<unknown>> {
  const id = randomUUID();
  const { digest } = await proposer.propose({ id, operation, target, payload: { version } });
  return () => facts.decide(id, { digest, role: "facts", verdict: "approve" });
}
