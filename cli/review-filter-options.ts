import type { Command } from "commander";
import { collectValues } from "./options.ts";

/** Adds the filters that `list` and `export` share. */
export function addReviewFilterOptions(command: Command): Command {
  return command
    .option(
      "--status <status>",
      "pending, approved, rejected and so on (repeatable)",
      collectValues,
    )
    .option(
      "--execution <status>",
      "none, running, succeeded, failed, incomplete or unknown (repeatable)",
      collectValues,
    )
    .option("--operation <name>", "of this operation (repeatable)", collectValues)
    .option("--label <name=value>", "with this label (repeatable)", collectValues)
    .option("--context <key>", "that depend on this context")
    .option("--proposer <id>", "proposed by this principal")
    .option(
      "--flag <flags>",
      "with any of self-approved, escalated, delegated, overridden, relayed, settled and unreviewed (comma-separated, or repeatable)",
      collectValues,
    )
    .option(
      "--decided-by <id>",
      "approved, rejected, answered or overridden by this principal, in any round",
    )
    .option("--since <date or time>", "decided or run then or later; if undecided, proposed")
    .option(
      "--until <date or time>",
      "decided or run before that time, or by the end of that UTC date",
    );
}
