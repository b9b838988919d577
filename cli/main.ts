#!/usr/bin/env node
import { reportError } from "./output/error-report.ts";
import { createProgram } from "./program.ts";

// Arguments after `--` belong to the child command.
const separatorIndex = process.argv.indexOf("--");
const isJsonOutput = process.argv
  .slice(0, separatorIndex < 0 ? undefined : separatorIndex)
  .includes("--json");

// EPIPE is not a failure: a reader such as `head` closed the pipe.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  process.exit(error.code === "EPIPE" ? undefined : reportError(error, isJsonOutput));
});
process.on("uncaughtException", (error) => process.exit(reportError(error, isJsonOutput)));

await createProgram()
  .parseAsync()
  .catch((error) => {
    process.exitCode = reportError(error, isJsonOutput);
    // After a failed start, Temporal's native runtime keeps the event loop alive.
    setTimeout(() => process.exit(), 2000).unref();
  });
