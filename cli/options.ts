import { type Command, InvalidArgumentError, Option } from "commander";
import type { Countersign, Review } from "../client/index.ts";
import { createClient } from "./api-client.ts";
import { type CommandHelp, describeCommand } from "./help.ts";
import { formatReviewStatus } from "./output/review-text.ts";
import { type OutputOptions, printResult } from "./output/terminal.ts";

export interface MutationOptions extends OutputOptions {
  requestId?: string;
}

export function addCommand(parent: Command, usage: string, help: CommandHelp): Command {
  return describeCommand(parent.command(usage), help).option("--json", "print JSON");
}

/** Adds a command that mutates one review, with `--request-id` as its idempotency key. */
export function addMutationCommand(parent: Command, usage: string, help: CommandHelp): Command {
  const argumentDescriptions = { id: "the review's ID", ...help.arguments };
  return addCommand(parent, usage, { ...help, arguments: argumentDescriptions }).option(
    "--request-id <id>",
    "an idempotency key, which makes the command safe to repeat",
  );
}

/** Calls `sendRequest` and prints the review's resulting status. */
export async function runMutation(
  options: OutputOptions,
  sendRequest: (client: Countersign) => Promise<Review>,
): Promise<void> {
  printResult(options, await sendRequest(createClient()), formatReviewStatus);
}

/** Adds the options that select the round to which a decision or an edit applies. */
export function addRoundSelectorOptions(command: Command): Command {
  return command
    .addOption(
      new Option(
        "--digest <digest>",
        "the digest that you saw, or its first 8 or more digits",
      ).conflicts("round"),
    )
    .option("--round <number>", "the round that you saw", parseNonNegativeInteger)
    .addOption(createOnBehalfOfOption());
}

export function createOnBehalfOfOption(): Option {
  return new Option(
    "--on-behalf-of <person>",
    "the person you relay for, by ID, alias or email address",
  );
}

export function createConfigOption(): Option {
  return new Option("--config <file>", "the configuration file").default("countersign.yaml");
}

export function parseNonNegativeInteger(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a non-negative integer.");
  return Number(text);
}

export function collectValues(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

export type KeyValuePairs = Record<string, string>;

/** Collects the values of a repeatable NAME=VALUE option. */
export function collectPairs(text: string, previous: KeyValuePairs = {}): KeyValuePairs {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Expected NAME=VALUE.");
  if (Object.hasOwn(previous, name)) throw new InvalidArgumentError(`${name} is given twice.`);
  return { ...previous, [name]: value };
}
