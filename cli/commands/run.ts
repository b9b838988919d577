import { type Command, Option } from "commander";
import { collectValues } from "../options.ts";

export function addRunCommands(program: Command): void {
  program
    .command("run")
    .description("propose a command, wait for approval, run it once and report")
    .usage("[options] -- COMMAND [ARGUMENT...]")
    .argument("<command...>", "the program and its arguments; no shell reads them")
    .passThroughOptions()
    .option("--operation <name>", "an operation with a caller destination", "run")
    .option("--target <text>", "what the command acts on (default: the program)")
    .option(
      "--file <path>",
      "a file whose SHA-256 is part of what is approved; repeatable",
      collectValues,
    )
    .option(
      "--attach <path>",
      "as --file, and reviewers see its text (UTF-8, up to 512 KiB); repeatable",
      collectValues,
    )
    .option(
      "--id <id>",
      "names the step and its review, so that a repeated job does not run it twice (default: derived from the command, directory and target)",
    )
    .addOption(
      new Option("--again", "open a new review if the last one is finished").conflicts("id"),
    )
    .option("--title <text>", "the review's title")
    .option("--description <text>", "more for reviewers to read")
    .option(
      "--on-behalf-of <principal>",
      "the person who started this run, who then counts as the proposer",
    )
    .option(
      "--harmless <code>",
      "an exit code that means nothing happened (failed, not incomplete); repeatable",
      collectValues,
    )
    .option(
      "--allow-edits",
      "run the arguments as reviewers edited them; never another program, directory or file",
    )
    .option(
      "--timeout <duration>",
      "stop waiting after this long, with exit code 16; 0 proposes and returns",
    )
    .action(async (command: string[], options: unknown) => {
      const { runCommand } = await import("../run/run.ts");
      process.exitCode = await runCommand(command, options);
    });
}
