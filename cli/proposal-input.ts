import type { Command } from "commander";
import type { Proposal } from "../client/index.ts";
import { collectPairs, type KeyValuePairs } from "./options.ts";

export interface ProposalOptions {
  id?: string;
  operation?: string;
  target?: string;
  payload?: string;
  title?: string;
  description?: string;
  notBefore?: string;
  notAfter?: string;
  context?: KeyValuePairs;
  label?: KeyValuePairs;
  onBehalfOf?: string;
}

export function addActionOptions(command: Command): Command {
  return command
    .option("--operation <name>", "an operation of the configuration")
    .option("--target <text>", "what the action is done to")
    .option("--payload <json>", "JSON, @FILE of JSON or YAML, or @- for standard input");
}

export function addProposalOptions(command: Command): Command {
  return addActionOptions(command)
    .option("--title <text>", "a one-line title for reviewers")
    .option("--description <text>", "a longer description for reviewers")
    .option("--context <key=reason>", "facts it depends on, and why (repeatable)", collectPairs)
    .option("--label <name=value>", "a label to find it by (repeatable)", collectPairs)
    .option("--not-before <time>", "the earliest it may run, as in 2030-05-17T14:00:00Z")
    .option("--not-after <time>", "the latest it may run");
}

/** Reads a proposal's fields from `file`, overridden by `options`. The server validates them. */
export async function readProposal(
  file: string | undefined,
  options: ProposalOptions,
): Promise<Partial<Proposal>> {
  const { readJsonArgument, readJsonObject } = await import("./json-input.ts");
  const { id, operation, target, payload, title, description, notBefore, notAfter, context } =
    options;
  const overrides = Object.entries({
    ...{ id, operation, target, title, description, notBefore, notAfter },
    payload: payload === undefined ? undefined : await readJsonArgument("--payload", payload),
    contexts: context && Object.entries(context).map(([key, reason]) => ({ key, reason })),
    labels: options.label,
    onBehalfOf: options.onBehalfOf,
  });
  return {
    ...(file !== undefined && (await readJsonObject(file))),
    ...Object.fromEntries(overrides.filter(([, value]) => value !== undefined)),
  };
}
