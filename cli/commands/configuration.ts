import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import type { Configuration } from "../../domain/config/configuration.ts";
import { Problem } from "../../domain/problem.ts";
import type { CommandHelp } from "../help.ts";
import {
  addCommand,
  collectPairs,
  collectValues,
  createConfigOption,
  type KeyValuePairs,
} from "../options.ts";
import { commandName, type OutputOptions, printResult, sanitizeLine } from "../output/terminal.ts";
import { addActionOptions, type ProposalOptions, readProposal } from "../proposal-input.ts";

type ConfigOptions = OutputOptions & { config: string };
type CheckOptions = ConfigOptions &
  ProposalOptions & {
    proposal?: string;
    decision?: string[];
    facts?: KeyValuePairs;
    proposer?: string;
    delegation?: string[];
  };

export function addConfigurationCommands(program: Command): void {
  const addFileCommand = (name: string, help: CommandHelp): Command =>
    addCommand(program, name, help)
      .argument("[file]", "the same as --config")
      .addOption(createConfigOption());

  addFileCommand("init", {
    summary: "write a starter countersign.yaml",
    details:
      "It has an operation `run`, which one `reviewer` approves. An existing file is never overwritten.",
  }).action(async (fileArgument: string | undefined, options: ConfigOptions) => {
    const file = fileArgument ?? options.config;
    const { formatStarterConfiguration } = await import("../starter-configuration.ts");
    await writeFile(file, formatStarterConfiguration(file), { flag: "wx" }).catch(
      (error: NodeJS.ErrnoException) => {
        throw new Problem(
          "invalid",
          error.code === "EEXIST"
            ? `${file} already exists, and was not overwritten.`
            : error.message,
        );
      },
    );
    const configFlag = file === "countersign.yaml" ? "" : ` --config ${sanitizeLine(file)}`;
    printResult(options, { file }, () => [
      `Wrote ${sanitizeLine(file)}. Next: ${commandName} dev${configFlag}`,
    ]);
  });

  addActionOptions(
    addFileCommand("check", {
      summary: "validate a configuration, or try a proposal on it",
      details:
        "Each error names its line. Given a sample proposal, it runs the real rules on it in memory: it needs no server, reads no source and sends nothing. The target defaults to `sample`, or to the names in its `targetPattern`, and the payload to `{}`. Every context is assumed to exist, budgets start empty, and a person whom the configuration does not list has every role. A decision that would not count is listed with the reason.",
      examples: [
        "check",
        "check --operation refund --payload '{\"amount\": 900}' --facts order=@order.json --decision dana,finance,approve",
      ],
    }),
  )
    .option("--proposal <file>", "a sample proposal, as `propose` takes it")
    .option(
      "--facts <name=json>",
      "trusted facts as JSON or @FILE, by a context's name or key (repeatable)",
      collectPairs,
    )
    .option(
      "--proposer <id>",
      "who proposes it, such as a configured principal (default: `proposer`)",
    )
    .option(
      "--delegation <delegator,delegate>",
      "a simulated delegation (repeatable)",
      collectValues,
    )
    .option(
      "--decision <person,role,verdict>",
      "a simulated decision, whose verdict may also be `override`; add `,PROVENANCE`, or `,JSON` to edit to that payload and approve (repeatable, in order)",
      collectValues,
    )
    .action(async (fileArgument: string | undefined, options: CheckOptions) => {
      const file = fileArgument ?? options.config;
      const configuration = await loadConfigurationFile(file);
      const sample = await readProposal(options.proposal, options);
      if (Object.keys(sample).length === 0 && !options.proposal && !options.decision) {
        const operations = Object.keys(configuration.operations);
        const { listConfigurationWarnings } = await import("../../domain/config/warnings.ts");
        const warnings = listConfigurationWarnings(configuration);
        const result = { valid: true, operations, ...(warnings.length > 0 && { warnings }) };
        return printResult(options, result, () => [
          ...warnings.map((warning) => `Warning: ${sanitizeLine(warning)}`),
          `${sanitizeLine(file)} is valid. Operations: ${operations.join(", ") || "none"}.`,
        ]);
      }
      const { simulateReview } = await import("../dry-run.ts");
      const { formatDryRun } = await import("../output/dry-run-text.ts");
      const { readJsonArgument } = await import("../json-input.ts");
      const facts = await Array.fromAsync(
        Object.entries(options.facts ?? {}),
        async ([name, text]) => [name, await readJsonArgument(`--facts ${name}`, text)],
      );
      printResult(
        options,
        await simulateReview(
          configuration,
          sample,
          options.decision ?? [],
          Object.fromEntries(facts),
          { proposer: options.proposer, delegations: options.delegation },
        ),
        formatDryRun,
      );
    });

  addFileCommand("apply", {
    summary: "make a configuration current",
    details:
      "It writes directly to DATABASE_URL if that is set, and otherwise uses the API as an administrator. It first prints the differences, the warnings and how many open rounds the change reopens or blocks.",
    examples: ["apply --dry-run"],
  })
    .option("--dry-run", "only print the differences and warnings")
    .option(
      "--yes",
      "do not ask before reopening rounds, dropping unsent events or revoking principals",
    )
    .action(
      async (
        fileArgument: string | undefined,
        options: ConfigOptions & { dryRun?: boolean; yes?: boolean },
      ) => {
        const { updateConfiguration } = await import("../configuration-update.ts");
        await updateConfiguration(
          await loadConfigurationFile(fileArgument ?? options.config),
          options,
        );
      },
    );
}

async function loadConfigurationFile(file: string): Promise<Configuration> {
  const { loadConfiguration } = await import("../configuration-file.ts");
  return loadConfiguration(file, process.env);
}
