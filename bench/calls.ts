import { randomUUID } from "node:crypto";
import { guard } from "countersign";
import { createDbosStep, createLangGraphNode, type Tool } from "./baselines/durable-steps.ts";
import { startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload } from "./implementation.ts";
import {
  formatMedianAndRange,
  measureDurationMs,
  measureMediansMs,
  printTable,
  runConcurrently,
} from "./statistics.ts";

const concurrency = 32;
const roundCount = 5;
const callsPerRound = 256;
const warmUpCallCount = 960;
const latencySampleCount = 20;

interface Implementation {
  name: string;
  /** Makes one call, and throws unless the tool ran exactly once and its result was returned. */
  makeCall(): Promise<void>;
  throughputs: number[];
  latenciesMs: number[];
  /** As `throughputs`, with the time until all background work is done. */
  sustainedThroughputs: number[];
}

/** Measures a tool call that needs no review, beside two libraries that make a step durable. */
export async function runCallsSuite(harness: Harness): Promise<void> {
  const runCounts = new Map<string, number>();
  const tool: Tool = async ({ id }) => {
    runCounts.set(id, (runCounts.get(id) ?? 0) + 1);
    return id;
  };
  const createImplementation = (name: string, wrappedTool: Tool): Implementation => ({
    name,
    throughputs: [],
    latenciesMs: [],
    sustainedThroughputs: [],
    async makeCall() {
      const id = randomUUID();
      const result = await wrappedTool({ id, ...generatePayload(1024) });
      if (result !== id || runCounts.get(id) !== 1)
        throw new Error(`${name} ran call ${id} ${runCounts.get(id)} times; result: ${result}`);
    },
  });

  const { proposer: client } = await startCountersign(harness);
  const guardedTool = guard(tool, { operation: "unreviewed", target: ({ id }) => id, client });
  const countersign = createImplementation("Countersign", async (input) => {
    const result = await guardedTool(input);
    return result.status === "succeeded" ? result.value : result.message;
  });
  const baselines = [
    createImplementation("DBOS", await createDbosStep(harness, tool)),
    createImplementation("LangGraph", await createLangGraphNode(harness, tool)),
  ];
  const implementations = [countersign, ...baselines];

  console.error("Warming up");
  // A search first indexes every new review, which must not spill into the next measurement.
  const finishIndexing = (): Promise<unknown> => client.list({ search: "absent", limit: 1 });
  for (const { makeCall } of implementations) {
    await runConcurrently(concurrency, warmUpCallCount, makeCall);
    await finishIndexing();
  }
  for (let round = 0; round < roundCount; round += 1) {
    console.error(`Round ${round + 1} of ${roundCount}`);
    const order = round % 2 === 0 ? implementations : implementations.toReversed();
    for (const implementation of order) {
      const { makeCall, throughputs, sustainedThroughputs, latenciesMs } = implementation;
      const durationMs = await measureDurationMs(() =>
        runConcurrently(concurrency, callsPerRound, makeCall),
      );
      throughputs.push(callsPerRound / (durationMs / 1000));
      const indexingMs =
        implementation === countersign ? await measureDurationMs(finishIndexing) : 0;
      sustainedThroughputs.push(callsPerRound / ((durationMs + indexingMs) / 1000));
      latenciesMs.push(...(await measureMediansMs(latencySampleCount, makeCall)));
      await finishIndexing();
    }
  }

  const formatRatios = (dividends: number[], divisors: number[]): string =>
    formatMedianAndRange(dividends.map((value, round) => value / (divisors[round] as number)));
  printTable(
    ["", `Calls a second, ${concurrency} at a time`, "With search indexing", "One call alone, ms"],
    [
      ...implementations.map(({ name, throughputs, sustainedThroughputs, latenciesMs }) => [
        name,
        formatMedianAndRange(throughputs),
        formatMedianAndRange(sustainedThroughputs),
        formatMedianAndRange(latenciesMs),
      ]),
      ...baselines.map(({ name, throughputs, sustainedThroughputs, latenciesMs }) => [
        `Countersign / ${name}`,
        formatRatios(countersign.throughputs, throughputs),
        formatRatios(countersign.sustainedThroughputs, sustainedThroughputs),
        formatRatios(countersign.latenciesMs, latenciesMs),
      ]),
    ],
  );
}
