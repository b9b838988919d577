import { createRequire } from "node:module";
import { Command, type Help } from "commander";
import { defaultPort } from "../client/transport.ts";
import { addConfigurationCommands } from "./commands/configuration.ts";
import { addContextCommands } from "./commands/contexts.ts";
import { addCredentialCommands } from "./commands/credentials.ts";
import { addDecisionCommands } from "./commands/decisions.ts";
import { addDelegationCommands } from "./commands/delegations.ts";
import { addDevCommands } from "./commands/dev.ts";
import { addHistoryCommands } from "./commands/history.ts";
import { addMcpCommands } from "./commands/mcp.ts";
import { addOperatorCommands } from "./commands/operator.ts";
import { addPauseCommands } from "./commands/pauses.ts";
import { addPrincipalCommands } from "./commands/principals.ts";
import { addProcessCommands } from "./commands/processes.ts";
import { addProposalCommands } from "./commands/proposals.ts";
import { addQueryCommands } from "./commands/queries.ts";
import { addRecordCommands } from "./commands/records.ts";
import { addRunCommands } from "./commands/run.ts";
import { addSignCommands } from "./commands/sign.ts";
import { addWorkListCommands } from "./commands/work-list.ts";
import { exitCodeDescriptions, exitCodes } from "./exit-codes.ts";

type HelpItem = [term: string, description: string];

export const environmentHelp: HelpItem[] = [
  ["COUNTERSIGN_URL", `The server. The default is http://127.0.0.1:${defaultPort}.`],
  ["COUNTERSIGN_TOKEN", "Your token."],
  [
    "COUNTERSIGN_TEMPORAL_CLI",
    "For `dev`: the Temporal CLI to run. By default it uses one of the pinned version from PATH, or installs one under XDG_CACHE_HOME.",
  ],
  ["COUNTERSIGN_OPERATION_ID", "Set by `run` for its command: the attempt's idempotency key."],
  ["NO_COLOR", "Turns colour off on a terminal."],
];

export const exitCodeHelp: HelpItem[] = Object.entries(exitCodes).map(([name, code]) => [
  String(code),
  exitCodeDescriptions[name as keyof typeof exitCodes],
]);

function formatHelpSection(help: Help, title: string, items: HelpItem[]): string {
  const termWidth = Math.max(...items.map(([term]) => term.length));
  const lines = items.map(([term, text]) => help.formatItem(term, termWidth, text, help));
  return ["", title, ...lines].join("\n");
}

export function createProgram(): Command {
  const { version, description } = createRequire(import.meta.url)("countersign/package.json");
  const program = new Command("countersign")
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} });

  addDevCommands(program.commandsGroup("Set up and run:"));
  addConfigurationCommands(program);
  addProcessCommands(program);
  addRunCommands(program.commandsGroup("Propose:"));
  addMcpCommands(program);
  addProposalCommands(program);
  addContextCommands(program);
  addQueryCommands(program.commandsGroup("Review:"));
  addDecisionCommands(program);
  addDelegationCommands(program);
  addSignCommands(program);
  addWorkListCommands(program.commandsGroup("Operate:"));
  addOperatorCommands(program);
  addPauseCommands(program);
  addRecordCommands(program);
  addHistoryCommands(program);
  addPrincipalCommands(program.commandsGroup("Grant access:"));
  addCredentialCommands(program);

  return program.addHelpText("after", () => {
    const help = program.createHelp();
    help.prepareContext({ helpWidth: process.stdout.columns });
    return `${formatHelpSection(help, "Environment:", environmentHelp)}\n${formatHelpSection(help, "Exit codes:", exitCodeHelp)}`;
  });
}
