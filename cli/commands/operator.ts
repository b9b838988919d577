import { Argument, type Command } from "commander";
import { createClient } from "../api-client.ts";
import { addCommand, addMutationCommand, type MutationOptions, runMutation } from "../options.ts";
import {
  type OutputOptions,
  printResult,
  promptConfirmation,
  sanitizeLine,
} from "../output/terminal.ts";

export function addOperatorCommands(program: Command): void {
  addCommand(program, "reconcile <id>", {
    summary: "ask the destination about an unknown outcome now",
    details: "It is refused if the destination has no way to tell.",
    arguments: { id: "the review's ID" },
  }).action((id: string, options: OutputOptions) =>
    runMutation(options, (client) => client.reconcile(id)),
  );

  addMutationCommand(program, "settle <id>", {
    summary: "settle an unknown outcome, with evidence",
    details:
      "It also corrects a `failed` outcome to `succeeded` or `incomplete`. `failed` is refused while a send or a caller's lease is in progress.",
    examples: ['settle R42 succeeded --evidence "The bank lists refund re_81."'],
  })
    .addArgument(
      new Argument("<status>", "what happened").choices(["succeeded", "failed", "incomplete"]),
    )
    .requiredOption("--evidence <text>", "how you know")
    .option("--operation-id <id>", "the attempt to settle (default: the latest)")
    .action(
      (
        id: string,
        status: "succeeded" | "failed" | "incomplete",
        options: MutationOptions & { evidence: string; operationId?: string },
      ) => {
        const { requestId, evidence, operationId } = options;
        return runMutation(options, (client) =>
          client.settle(id, { id: requestId, status, evidence, operationId }),
        );
      },
    );

  addMutationCommand(program, "retry <id>", {
    summary: "run a confirmed failure again",
    details:
      "The retry has a new operation ID. A failure that a person settled needs a revision and a new round instead.",
  })
    .option("--reason <text>", "the reason, for the record")
    .action((id: string, options: MutationOptions & { reason?: string }) =>
      runMutation(options, (client) =>
        client.retry(id, { id: options.requestId, reason: options.reason }),
      ),
    );

  addCommand(program, "erase <id>", {
    summary: "erase the content of a finished review permanently",
    details:
      "For administrators. IDs, keys, times, verdicts and outcomes remain, and the record still verifies.",
    arguments: { id: "the review's ID" },
  })
    .option("--yes", "do not ask for confirmation")
    .action(async (id: string, options: OutputOptions & { yes?: boolean }) => {
      if (!options.yes) await confirmErasure(`the content of review ${id}`);
      printResult(options, await createClient().erase(id), () => [
        `The content of ${id} is erased.`,
      ]);
    });
}

export function confirmErasure(subject: string): Promise<void> {
  return promptConfirmation(
    `Erase ${sanitizeLine(subject)} permanently?`,
    `Erasing ${subject} cannot be undone. Add --yes to do it.`,
  );
}
