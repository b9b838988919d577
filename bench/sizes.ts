import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { CountersignError } from "countersign";
import { cliPath, startNode } from "../test/support/cli.ts";
import { type CountersignInstance, restartServer, startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload } from "./implementation.ts";
import type { ProcessUsage } from "./process-usage.ts";
import {
  nestValue,
  prepareRefusals,
  proposeReview,
  type Request,
  workloads,
} from "./size-workloads.ts";
import { computeMedian, formatNumber, measureDurationMs, printTable } from "./statistics.ts";

const heapOption = "--max-old-space-size=256";
const scales = [1, 10];
const sampleCount = 9;

/** Measures CPU time and memory at a usual size and at ten times that, and the cost of refusals. */
export async function runSizesSuite(harness: Harness): Promise<void> {
  const rows: string[][] = [];
  for (const [name, prepareRequest] of Object.entries(workloads)) {
    console.error(name);
    const usages = await Array.fromAsync(scales, async (scale) => {
      const instance = await startCountersign(harness, { worker: false });
      const request = await prepareRequest(instance, scale);
      const server = await restartServer(harness, instance, heapOption);
      const usage = await sampleUsage(() => measureRequest(server, request));
      server.kill("SIGKILL");
      return usage;
    });
    rows.push(formatUsageRow(name, usages));
  }

  const instance = await startCountersign(harness, { worker: false });
  const showUsages = await Array.fromAsync(scales, async (scale) => {
    const payload = nestValue(generatePayload(700_000), scale * 6 - 3);
    const { id } = await proposeReview(instance, { payload });
    return sampleUsage(() => measureCommand(instance, "show", id));
  });
  rows.push(formatUsageRow("`show` of 700 KB: 6 → 60 levels deep", showUsages));
  printTable(["", "CPU, ms", "Ratio", "Peak memory, MB"], rows);
  await measureRefusals(harness, instance);
}

async function measureRefusals(harness: Harness, instance: CountersignInstance): Promise<void> {
  const refusals = await prepareRefusals(instance);
  const server = await restartServer(harness, instance, heapOption);
  const rows: string[][] = [];
  for (const [name, request] of Object.entries(refusals)) {
    let result = "ACCEPTED";
    let elapsedMs = 0;
    const recordCode = (error: unknown): void => {
      if (!(error instanceof CountersignError)) throw error;
      result = error.code;
    };
    const { cpuMs, peakMegabytes } = await measureRequest(server, async () => {
      elapsedMs = await measureDurationMs(() => request().catch(recordCode));
    });
    rows.push([name, result, formatNumber(cpuMs), formatNumber(elapsedMs), String(peakMegabytes)]);
  }
  printTable(["", "Refused as", "CPU, ms", "Elapsed, ms", "Peak memory so far, MB"], rows);
}

function formatUsageRow(name: string, usages: ProcessUsage[]): string[] {
  const [small, large] = usages as [ProcessUsage, ProcessUsage];
  return [
    name,
    `${formatNumber(small.cpuMs)} → ${formatNumber(large.cpuMs)}`,
    `${(large.cpuMs / small.cpuMs).toFixed(1)}x`,
    `${small.peakMegabytes} → ${large.peakMegabytes}`,
  ];
}

/** The median CPU time and the highest peak. */
async function sampleUsage(measureUsage: () => Promise<ProcessUsage>): Promise<ProcessUsage> {
  const samples = await Array.fromAsync({ length: sampleCount }, measureUsage);
  return {
    cpuMs: computeMedian(samples.map(({ cpuMs }) => cpuMs)),
    peakMegabytes: Math.max(...samples.map(({ peakMegabytes }) => peakMegabytes)),
  };
}

export async function measureRequest(
  server: ChildProcess,
  request: Request,
): Promise<ProcessUsage> {
  const readUsage = async (): Promise<ProcessUsage> => {
    server.send("peak-usage");
    return (await once(server, "message"))[0];
  };
  const before = await readUsage();
  await request();
  const after = await readUsage();
  return { ...after, cpuMs: after.cpuMs - before.cpuMs };
}

export async function measureCommand(
  { url, adminToken }: CountersignInstance,
  ...args: string[]
): Promise<ProcessUsage> {
  const reporter = `import { getProcessUsage } from "${new URL("process-usage.ts", import.meta.url)}";
    process.on("exit", () => console.error(JSON.stringify(getProcessUsage())));`;
  const preloadUrl = `data:text/javascript,${encodeURIComponent(reporter)}`;
  const { code, stderr } = await startNode([heapOption, "--import", preloadUrl, cliPath, ...args], {
    env: { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: adminToken },
  }).ended;
  if (code !== 0) throw new Error(`Command ${args[0]} exited with code ${code}: ${stderr}`);
  return JSON.parse(stderr);
}
