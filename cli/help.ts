import type { Command } from "commander";

/** The text of a command's `--help`, from which docs/cli.md is generated. */
export interface CommandHelp {
  /** One clause, for the list of commands. */
  summary: string;
  details?: string;
  /** The description of each argument in the command's usage, by name. */
  arguments?: Record<string, string>;
  /** Command lines, without the program's name. */
  examples?: string[];
}

export function describeCommand(command: Command, help: CommandHelp): Command {
  const { summary, details, examples } = help;
  const sentence = `${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`;
  command.summary(summary).description(details ? `${sentence} ${details}` : sentence);
  for (const argument of command.registeredArguments)
    argument.description = help.arguments?.[argument.name()] ?? "";
  if (!examples) return command;
  const lines = examples.map((example) => `  countersign ${example}`);
  return command.addHelpText("after", ["\nExamples:", ...lines].join("\n"));
}
