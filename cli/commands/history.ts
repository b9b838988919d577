import type { Command } from "commander";
import type { PeriodFilter } from "../../domain/api/period.ts";
import { createClient } from "../api-client.ts";
import type { CommandHelp } from "../help.ts";
import { addCommand } from "../options.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";

type HistoryOptions = OutputOptions & PeriodFilter;

/** A static import would load zod for every command. */
const importFormatters = (): Promise<typeof import("../output/history-text.ts")> =>
  import("../output/history-text.ts");

export function addHistoryCommands(program: Command): void {
  const historyCommand = program
    .command("history")
    .description("show roles, grants or the configuration at any time, and who changed them");
  const addHistoryCommand = (usage: string, help: CommandHelp): Command =>
    addCommand(historyCommand, usage, help)
      .option("--at <date or time>", "in force at that time, or at any time of that UTC date")
      .option("--since <date or time>", "in force at any time from then on")
      .option(
        "--until <date or time>",
        "in force before that time, or by the end of that UTC date",
      );

  addHistoryCommand("roles [role]", {
    summary: "list who held a role, and who granted and removed it",
    arguments: { role: "the role; without it, all" },
    examples: ["history roles finance --at 2030-05-17"],
  }).action(async (role: string | undefined, { json, ...period }: HistoryOptions) =>
    printResult(
      { json },
      await createClient().history.listRoles({ ...period, role }),
      (await importFormatters()).formatRoleHistory,
    ),
  );

  addHistoryCommand("grants [id]", {
    summary: "list each version of a principal's grants",
    arguments: { id: "the principal; without it, all" },
  }).action(async (principal: string | undefined, { json, ...period }: HistoryOptions) =>
    printResult(
      { json },
      await createClient().history.listGrants({ ...period, principal }),
      (await importFormatters()).formatGrantHistory,
    ),
  );

  addHistoryCommand("configuration", {
    summary: "list the configuration's changes; with --at, show it whole",
  })
    .option("--after <cursor>", "continue an earlier list from this cursor")
    .action(async ({ json, ...query }: HistoryOptions & { after?: string }) => {
      const { formatConfigurationHistory } = await importFormatters();
      printResult({ json }, await createClient().history.listConfigurations(query), (page) =>
        formatConfigurationHistory(page, query.at !== undefined),
      );
    });
}
