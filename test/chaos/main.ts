import { setMaxListeners } from "node:events";
import { parseArgs } from "node:util";
import { z } from "zod";
import build from "../support/build.ts";
import { runChaos } from "./runner.ts";

const Flags = z.object({
  reviews: z.coerce.number().int().min(1).default(5000),
  faults: z.coerce.number().int().min(0).default(200),
  seed: z.string().default("1"),
  database: z.enum(["postgres", "sqlite"]).default("postgres"),
});

function readFlags() {
  const options = Object.keys(Flags.shape).map((name) => [name, { type: "string" }]);
  try {
    return Flags.parse(parseArgs({ options: Object.fromEntries(options) }).values);
  } catch (error) {
    console.error(error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message);
    console.error("Flags: --reviews N, --faults N, --seed TEXT, --database postgres|sqlite");
    process.exit(2);
  }
}

function printCounts(heading: string, counts: Record<string, number>) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  console.log(`\n${total} ${heading}`);
  for (const [name, count] of Object.entries(counts).sort())
    console.log(`${String(count).padStart(7)}  ${name}`);
}

const flags = readFlags();
build();
const startedAt = Date.now();
const logProgress = (line: string) =>
  console.log(`${Math.round((Date.now() - startedAt) / 1000)} s  ${line}`);
const abortController = new AbortController();
setMaxListeners(Infinity, abortController.signal);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => abortController.abort());

logProgress(
  `Starting two servers, two workers and Temporal, on ${flags.database}, with seed ${flags.seed}`,
);
const { evidence, findings, injectedFaults, destinationFaults } = await runChaos({
  ...flags,
  signal: abortController.signal,
  onProgress: logProgress,
}).catch((error) => (abortController.signal.aborted ? process.exit(130) : Promise.reject(error)));
logProgress("Finished");

const finalStatusCounts: Record<string, number> = {};
for (const { review } of evidence) {
  const finalStatus = `${review?.status}, execution ${review?.execution.status}`;
  finalStatusCounts[finalStatus] = (finalStatusCounts[finalStatus] ?? 0) + 1;
}
printCounts("reviews", finalStatusCounts);
printCounts("injected faults", injectedFaults);
printCounts("faults in the destination's responses", destinationFaults);
console.log();
for (const [name, messages] of Object.entries(findings)) {
  console.log(`${messages.length} ${name}`);
  for (const line of messages.slice(0, 10)) console.log(`    ${line}`);
}
process.exit(Object.values(findings).flat().length > 0 ? 1 : 0);
