import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { connectDatabase } from "../ledger/index.ts";
import {
  type CountersignInstance,
  createCountersignImplementation,
  startCountersign,
  startWorker,
} from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload } from "./implementation.ts";
import {
  computeMedian,
  formatNumber,
  measureDurationMs,
  measureMediansMs,
  printTable,
  runConcurrently,
} from "./statistics.ts";

const sharedKey = "schedule:shared";
const idleSeconds = 5;
const maxSignalingSeconds = 15;
const probeIntervalMs = 500;

/** Measures many open reviews on one context: their idle cost, and the cost of changing its facts. */
export async function runOpenReviewsSuite(
  harness: Harness,
  { open }: { open: number },
): Promise<void> {
  const instance = await startCountersign(harness, { worker: false });
  const { admin, database } = instance;
  const worker = await startWorker(harness, instance);
  const { db } = await connectDatabase(database);
  harness.registerCleanup(() => db.destroy());
  const countRows = async (from: string): Promise<number> =>
    (await sql<{ count: number }>`select count(*) as count from ${sql.raw(from)}`.execute(db))
      .rows[0]?.count ?? 0;
  const waitForCountBelow = async (limit: number, from: string): Promise<void> => {
    while ((await countRows(from)) >= limit) await sleep(50);
  };
  const dueReviews = (): string =>
    `reviews where sweep_at < ${Date.now() + 3_600_000} and due_at is not null`;

  let start = 0;
  const writeFacts = (key: string): Promise<unknown> => admin.putContext(key, { start: ++start });
  const proposeReview = (key: string): Promise<unknown> =>
    createCountersignImplementation(harness, instance, key).propose(
      randomUUID(),
      generatePayload(1024),
    );
  for (const key of [sharedKey, "schedule:single"]) await writeFacts(key);
  await proposeReview("schedule:single");
  // Each review gets its workflow. The server drops signals if it runs 1,000 ahead of Temporal.
  for (let openedCount = 0; openedCount < open; openedCount += 250) {
    if (openedCount % 1000 === 0) console.error(`Opened ${openedCount} of ${open}`);
    await runConcurrently(16, Math.min(250, open - openedCount), () => proposeReview(sharedKey));
    await waitForCountBelow(250, dueReviews());
  }
  await waitForCountBelow(1, dueReviews());
  await waitForCountBelow(1, "search_backlog");
  const probeUntil = (completion: Promise<unknown>): Promise<string[]> =>
    probeOtherReviews(harness, instance, completion);
  // It waits behind any workflow tasks that remain, and warms up the probe's code.
  await probeUntil(sleep(2000));
  const idleProbe = await probeUntil(sleep(4000));
  const beforeIdle = await getResourceUsage(worker);
  await sleep(idleSeconds * 1000);
  const afterIdle = await getResourceUsage(worker);

  console.error("Changing the facts");
  const openingMs = measureDurationMs(async () => {
    await writeFacts(sharedKey);
    await waitForCountBelow(1, `fan_outs where "after" > 0 or serving < requested`);
  });
  const afterOpening = openingMs.then(() => getResourceUsage(worker));
  const openingProbe = await probeUntil(afterOpening);
  const reopenedCount = await countRows(
    `tags join reviews on number = review where tag = 'context:${sharedKey}' and exists
      (select 1 from events where chain = 'review/' || id and seq > 2 and type = 'round-opened')`,
  );
  if (reopenedCount !== open) throw new Error(`Only ${reopenedCount} of ${open} reviews reopened.`);

  const unsignaledCount = await countRows("fan_out_signals");
  const signalingStart = performance.now();
  const signalRate = (async (): Promise<number> => {
    for (;;) {
      await sleep(250);
      const remainingCount = await countRows("fan_out_signals");
      const seconds = (performance.now() - signalingStart) / 1000;
      if (remainingCount === 0 || seconds > maxSignalingSeconds)
        return (unsignaledCount - remainingCount) / seconds;
    }
  })();
  const signalingProbe = await probeUntil(signalRate);
  const [singleDependentMs = 0, manyDependentsMs = 0] = await measureMediansMs(
    30,
    () => writeFacts("schedule:single"),
    () => writeFacts(sharedKey),
  );

  const idleCpuPercent = (100 * getCpuSeconds(beforeIdle, afterIdle)) / idleSeconds;
  const openingCpuSeconds = getCpuSeconds(afterIdle, await afterOpening);
  printTable(
    [`${open} open reviews`, ""],
    [
      ["Worker memory while they wait", `${formatNumber(afterIdle.rss / 1e6)} MB`],
      ["Worker CPU while they wait", `${formatNumber(idleCpuPercent)}% of one core`],
      [
        "Context write, against one dependent",
        `${formatNumber(manyDependentsMs)} ms against ${formatNumber(singleDependentMs)} ms`,
      ],
      [
        "From the write until all show their new round",
        `${formatNumber((await openingMs) / 1000)} s (${formatNumber(openingCpuSeconds)} s of worker CPU)`,
      ],
      ["Workflows signaled after that", `${formatNumber(await signalRate)} a second`],
    ],
  );
  printTable(
    ["Another review: median (worst), ms", "Decision acknowledged", "Last approval to effect"],
    [
      ["Before the write", ...idleProbe],
      ["While the rounds open", ...openingProbe],
      ["While the workflows restart", ...signalingProbe],
    ],
  );
}

/** Takes reviews of another context from proposal to effect, until `completion` settles. */
async function probeOtherReviews(
  harness: Harness,
  instance: CountersignInstance,
  completion: Promise<unknown>,
): Promise<string[]> {
  const implementation = createCountersignImplementation(harness, instance);
  const decisionsMs: number[] = [];
  const effectsMs: number[] = [];
  const isComplete = completion.then(() => true);
  do {
    const id = randomUUID();
    const effect = harness.waitForEffect(id);
    const approveAs = await implementation.propose(id, generatePayload(1024));
    decisionsMs.push(await measureDurationMs(() => approveAs("facts")));
    await sleep(probeIntervalMs / 2);
    effectsMs.push(await measureDurationMs(() => approveAs("copy").then(() => effect)));
  } while (!(await Promise.race([isComplete, sleep(probeIntervalMs / 2, false)])));
  return [decisionsMs, effectsMs].map(
    (samples) => `${formatNumber(computeMedian(samples))} (${formatNumber(Math.max(...samples))})`,
  );
}

type ResourceUsage = NodeJS.CpuUsage & { rss: number };

async function getResourceUsage(worker: ChildProcess): Promise<ResourceUsage> {
  worker.send("usage");
  return (await once(worker, "message"))[0];
}

function getCpuSeconds(before: ResourceUsage, after: ResourceUsage): number {
  return (after.user + after.system - before.user - before.system) / 1e6;
}
