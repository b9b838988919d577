import { type Command, Option } from "commander";
import { generateId } from "../../client/countersign.ts";
import { type Countersign, CountersignError, type Proposal } from "../../client/index.ts";
import { Problem } from "../../domain/problem.ts";
import { createClient } from "../api-client.ts";
import { getReviewExitCode } from "../exit-codes.ts";
import {
  addCommand,
  addMutationCommand,
  addRoundSelectorOptions,
  createOnBehalfOfOption,
  type MutationOptions,
  runMutation,
} from "../options.ts";
import { formatReviewStatus } from "../output/review-text.ts";
import { type OutputOptions, printResult, printToStderr } from "../output/terminal.ts";
import { addProposalOptions, type ProposalOptions, readProposal } from "../proposal-input.ts";
import { type RoundSelector, resolveReviewedDigest } from "../reviewed-digest.ts";

interface WaitOptions extends OutputOptions {
  wait?: boolean;
  timeout?: string;
}

export function addProposalCommands(program: Command): void {
  const createTimeoutOption = (): Option =>
    new Option(
      "--timeout <duration>",
      "wait at most this long, such as 30s or 2h; 0 does not wait",
    );

  addProposalOptions(
    addCommand(program, "propose [file]", {
      summary: "propose an action, from a file or options",
      details: "An option replaces that field of the file.",
      arguments: {
        file: "the body of `POST /v1/reviews`, as JSON or YAML, or - for standard input",
      },
      examples: [
        'propose --id E21 --operation publish --target E21 --payload @listing.json --context schedule:E21="The listing states the time." --wait',
      ],
    }),
  )
    .option("--id <id>", "the review's ID, which makes this safe to repeat (default: random)")
    .addOption(createOnBehalfOfOption())
    .option("--wait", "wait for the result, and exit with its code")
    .addOption(createTimeoutOption().implies({ wait: true }))
    .action(async (file: string | undefined, options: ProposalOptions & WaitOptions) => {
      const client = createClient();
      const timeoutMs = await parseTimeoutMs(options);
      const proposal = { id: generateId().slice(0, 16), ...(await readProposal(file, options)) };
      const review = await client.propose(proposal as Proposal);
      if (!options.wait)
        return printResult(options, review, () => [
          ...formatReviewStatus(review),
          client.link(review.id),
        ]);
      if (!options.json) printToStderr(`Waiting for ${client.link(review.id)}`);
      await waitForResult(client, review.id, timeoutMs, options);
    });

  addRoundSelectorOptions(
    addProposalOptions(
      addMutationCommand(program, "revise <id> [file]", {
        summary: "edit the action, which opens a new round",
        details:
          "Only the given fields change. Name the round with --digest or --round, as for `approve`.",
        arguments: { file: "the fields to change, as JSON or YAML, or - for standard input" },
        examples: ['revise D17 --round 1 --payload @new.json --reason "A typo"'],
      }),
    ),
  )
    .option("--reason <text>", "the reason, for the record")
    .action(
      (
        id: string,
        file: string | undefined,
        options: ProposalOptions & RoundSelector & MutationOptions & { reason?: string },
      ) =>
        runMutation(options, async (client) => {
          // `file` may be an edited copy of the original proposal, including `id` and `replyTo`.
          const { id: fileReviewId = id, replyTo: _, ...edits } = await readProposal(file, options);
          if (fileReviewId !== id)
            throw new Problem("invalid", `${file} has the id ${fileReviewId}; expected ${id}.`);
          const digest = await resolveReviewedDigest(client, id, options, "revise");
          return client.revise(id, {
            ...edits,
            digest,
            id: options.requestId,
            reason: options.reason,
          });
        }),
    );

  addMutationCommand(program, "withdraw <id>", {
    summary: "withdraw a proposal",
    details: "This is possible until the action starts, and while it awaits a resend.",
  })
    .option("--reason <text>", "the reason, for the record")
    .action((id: string, options: MutationOptions & { reason?: string }) =>
      runMutation(options, (client) =>
        client.withdraw(id, { id: options.requestId, reason: options.reason }),
      ),
    );

  addCommand(program, "wait <id>", {
    summary: "wait for a review's result, and exit with its code",
    details:
      "Once it has read the review, it waits through outages too. `countersign --help` lists the codes.",
    arguments: { id: "the review's ID" },
    examples: ["wait E21 --timeout 2h"],
  })
    .addOption(createTimeoutOption())
    .action(async (id: string, options: WaitOptions) =>
      waitForResult(createClient(), id, await parseTimeoutMs(options), options),
    );
}

async function parseTimeoutMs(options: WaitOptions): Promise<number | undefined> {
  if (options.timeout === undefined) return undefined;
  const { readTimeoutMs } = await import("../option-validation.ts");
  return readTimeoutMs(options);
}

async function waitForResult(
  client: Countersign,
  id: string,
  timeoutMs: number | undefined,
  output: OutputOptions,
): Promise<void> {
  const review = await client
    .wait(id, { timeout: timeoutMs })
    .catch((error) =>
      error instanceof CountersignError && error.code === "timeout"
        ? client.get(id)
        : Promise.reject(error),
    );
  process.exitCode = getReviewExitCode(review);
  printResult(output, review, formatReviewStatus);
}
