import type { Command } from "commander";
import type { StreamFilter } from "../../domain/api/queries.ts";
import { Problem } from "../../domain/problem.ts";
import { createClient } from "../api-client.ts";
import { exitCodes } from "../exit-codes.ts";
import { addCommand } from "../options.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";
import type { VerifyOptions } from "../records/verify.ts";
import { addReviewFilterOptions } from "../review-filter-options.ts";

type ExportOptions = StreamFilter & { all?: boolean; output?: string; json?: boolean };

export function addRecordCommands(program: Command): void {
  const exportCommand = addCommand(program, "export", {
    summary: "write a review's signed record, or a stream of many",
    details: "A stream is JSON Lines, newest first, and each record is as of its own `exportedAt`.",
    examples: ["export E17 -o E17.json", "export --operation refund -o refunds.jsonl"],
  })
    .argument("[id]", "the review; without it, --all or a filter")
    .option("--all", "every review that you may see");
  addReviewFilterOptions(exportCommand)
    .option(
      "-o, --output <file>",
      "write to this file, which appears only when it is complete and which only you can read",
    )
    .action(async (id: string | undefined, { all, output, json: _, ...filter }: ExportOptions) => {
      if ((id !== undefined) === Boolean(all || Object.keys(filter).length > 0))
        throw new Problem("invalid", "Name one review, or else give --all or a filter.");
      const { streamRecords, writeJsonLines } = await import("../records/export.ts");
      const client = createClient();
      await writeJsonLines(
        id === undefined ? streamRecords(client, filter) : [await client.record(id)],
        output,
      );
    });

  addCommand(program, "verify", {
    summary: "check an exported record or stream, offline",
    details:
      "It exits 0 if every record is intact, 1 at the first error, and 2 if the file or the key cannot be read. Without --key it shows only that a record is consistent, because anyone can sign with a key of their own.",
    examples: ["verify E17.json --key countersign.pub"],
  })
    .argument("<file>", "what export wrote, or - for standard input")
    .option("--key <key>", "the key that must have signed it, or a file that holds that key")
    .option("--report", "also print each review's event history")
    .action(async (file: string, options: VerifyOptions) => {
      const { verifyFile } = await import("../records/verify.ts");
      // If a reader such as `head` closes the pipe early, verification is incomplete and must not exit 0.
      process.exitCode = exitCodes.error;
      process.exitCode = await verifyFile(file, options);
    });

  addCommand(program, "record-key", {
    summary: "print the public key that the server signs records with",
    examples: ["record-key > countersign.pub"],
  }).action(async (options: OutputOptions) => {
    const response = await createClient().transport.request<{ key: string }>(
      "GET",
      "/v1/record-key",
    );
    printResult(options, response, ({ key }) => [key]);
  });
}
