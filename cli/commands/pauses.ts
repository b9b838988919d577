import type { Command } from "commander";
import type { PauseList } from "../../domain/api/pause.ts";
import { createClient } from "../api-client.ts";
import { addCommand } from "../options.ts";
import { formatPause } from "../output/pause-text.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";

export function addPauseCommands(program: Command): void {
  addCommand(program, "pause [operation]", {
    summary: "stop all sends and claims of an operation, or of all",
    details:
      "A send or claim that has started is not interrupted. Proposals, decisions, lookups and polls continue, and approvals can still lapse.",
    arguments: {
      operation:
        'the operation; without it, all, which needs `operates: ["*"]` or an administrator',
    },
    examples: ['pause refund --reason "The bank reports double payments"'],
  })
    .requiredOption("--reason <text>", "the reason, for the record")
    .action(async (operation: string | undefined, options: OutputOptions & { reason: string }) => {
      const result = await createClient().pause(operation ?? "*", { reason: options.reason });
      printResult(options, result, (list) => [
        ...formatPauseList(list),
        "Decisions go on. A send that had already started is not interrupted.",
      ]);
    });

  addCommand(program, "resume [operation]", {
    summary: "end the pause of an operation, or the pause of all",
    details: "Each pause is ended separately.",
    arguments: { operation: "the operation; without it, the pause of all" },
  })
    .option("--reason <text>", "the reason, for the record")
    .action(async (operation: string | undefined, options: OutputOptions & { reason?: string }) => {
      const result = await createClient().resume(operation ?? "*", { reason: options.reason });
      printResult(options, result, (list) => [
        ...(list.pauses.length > 0 ? ["Other pauses remain in force."] : []),
        ...formatPauseList(list),
      ]);
    });
}

function formatPauseList({ pauses }: PauseList): string[] {
  return pauses.length > 0 ? pauses.map(formatPause) : ["Nothing is paused."];
}
