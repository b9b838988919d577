import { runSimulation } from "./runner.ts";

// Child process of main.ts: runs one simulation per received seed, and replies with its coverage.
process.on("message", async (seed: string) => {
  const coverage = {};
  const failure = await runSimulation(seed, coverage).catch((error) => error.message);
  process.send?.({ coverage, failure });
});
