import { cpus, totalmem } from "node:os";
import { Argument, Command, Option } from "commander";
import { type BackpressureOptions, runBackpressureSuite } from "./backpressure.ts";
import { runCompareSuite } from "./compare.ts";
import { runCsvSuite } from "./csv-export.ts";
import { runGrowthSuite, runListsSuite } from "./growth.ts";
import { type Engine, type Harness, withHarness } from "./harness.ts";
import { runOpenReviewsSuite } from "./open-reviews.ts";
import { runPathsSuite } from "./paths.ts";
import { runPresentationSuite } from "./presentation.ts";
import { runSizesSuite } from "./sizes.ts";

interface Options extends BackpressureOptions {
  database: Engine;
  rounds: number;
  reviews: number;
  only?: string[];
  open: number;
  stored: number;
  samples?: number;
}

const suites: Record<string, (harness: Harness, options: Options) => Promise<void>> = {
  backpressure: runBackpressureSuite,
  calls: async (harness) => (await import("./calls.ts")).runCallsSuite(harness),
  compare: runCompareSuite,
  csv: runCsvSuite,
  features: async (harness, options) =>
    (await import("./features.ts")).runFeaturesSuite(harness, options),
  growth: runGrowthSuite,
  lists: runListsSuite,
  sizes: runSizesSuite,
  "open-reviews": runOpenReviewsSuite,
  paths: runPathsSuite,
  presentation: runPresentationSuite,
};

await new Command("npm run bench --")
  .addArgument(
    new Argument("[suites...]").choices(Object.keys(suites)).default(["compare", "calls"]),
  )
  .addOption(new Option("--database <engine>").choices(["sqlite", "postgres"]).default("sqlite"))
  .option("--rounds <number>", "compare: number of rounds per implementation", Number, 3)
  .option("--reviews <number>", "compare: number of reviews per round", Number, 64)
  .option("--only <names...>", "compare: run only these implementations")
  .option("--open <number>", "open-reviews: number of open reviews", Number, 10_000)
  .option("--actions <number>", "backpressure: number of approved actions", Number, 1000)
  .option("--outage <seconds>", "backpressure: duration of the outage", Number, 120)
  .option("--response-time <ms>", "backpressure: the destination's mean", Number, 100)
  .option("--samples <number>", "features, paths: number of samples (default: 3, 9)", Number)
  .option("--stored <number>", "csv, growth, lists: reviews in the large ledger", Number, 100_000)
  .action(async (names: string[], options: Options) => {
    const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
    for (const name of names) {
      // The baselines of `calls` need PostgreSQL.
      const engine = name === "calls" ? "postgres" : options.database;
      console.log(
        `${name} on ${engine}: ${cpus().length} × ${cpus()[0]?.model}, ${memory}, Node ${process.version}`,
      );
      await withHarness(engine, async (harness) => suites[name]?.(harness, options));
    }
  })
  .parseAsync();
