import { type Command, Option } from "commander";
import type { ContextVersion } from "../../domain/context-version.ts";
import { createClient } from "../api-client.ts";
import { addCommand } from "../options.ts";
import { formatRow } from "../output/layout.ts";
import { type OutputOptions, printResult, sanitizeLine } from "../output/terminal.ts";
import { formatUserJson } from "../output/view-text.ts";
import { confirmErasure } from "./operator.ts";

type WriteOptions = OutputOptions & { sourceVersion?: string };

export function addContextCommands(program: Command): void {
  const context = program
    .command("context")
    .description("put, get, delete or erase the facts that reviews depend on");
  const createVersionOption = (): Option =>
    new Option(
      "--source-version <version>",
      "the source's own number or time; a lower one is refused",
    );

  addCommand(context, "put <key> <facts>", {
    summary: "write a context's facts",
    details:
      "If they differ from the current facts, each unclaimed review that depends on them opens a new round.",
    arguments: {
      key: "the context's key",
      facts: "JSON, @FILE of JSON or YAML, or @- for standard input",
    },
    examples: ['context put schedule:E21 \'{"room": "East Room", "start": "14:00"}\''],
  })
    .addOption(createVersionOption())
    .action(async (key: string, argument: string, options: WriteOptions) => {
      const { readJsonArgument } = await import("../json-input.ts");
      const { quoteLongNumbers } = await import("../../domain/api/long-numbers.ts");
      const facts = await readJsonArgument("The facts", argument, quoteLongNumbers);
      const written = await createClient().putContext(key, facts, {
        version: await parseSourceVersion(options),
      });
      printResult(options, written, ({ revision }) => [
        `${sanitizeLine(key)} is at revision ${revision}.`,
      ]);
    });

  addCommand(context, "get <key>", {
    summary: "show the current facts",
    details: "An operator also sees why its source cannot be read.",
    arguments: { key: "the context's key" },
  }).action(async (key: string, options: OutputOptions) => {
    printResult(
      options,
      await createClient().getContext(key),
      ({ revision, version, isAmbiguous, fields, readAt, unreadable, facts }) => [
        `${sanitizeLine(key)} · revision ${revision}`,
        ...formatRow("version", version?.toString()),
        ...formatRow(
          "ambiguous",
          isAmbiguous ? "two writes under this version disagree" : undefined,
          "red",
        ),
        ...formatRow("fields", fields && sanitizeLine(fields.join(", "))),
        ...formatRow("read", readAt),
        ...formatRow("unreadable", unreadable && sanitizeLine(unreadable), "red"),
        ...formatRow("facts", formatUserJson(facts)),
      ],
    );
  });

  addCommand(context, "delete <key>", {
    summary: "delete a context, which blocks the reviews that depend on it",
    details: "They stay `stale` until it is written again.",
    arguments: { key: "the context's key" },
  })
    .addOption(createVersionOption())
    .action(async (key: string, options: WriteOptions) => {
      const deleted = await createClient().deleteContext(key, {
        version: await parseSourceVersion(options),
      });
      printResult(options, deleted, () => [`${sanitizeLine(key)} is deleted.`]);
    });

  addCommand(context, "erase <key>", {
    summary: "erase the facts of old revisions permanently",
    details:
      "For administrators. Delete the context first to erase the current facts too. It is refused while an unfinished review shows an old revision.",
    arguments: { key: "the context's key" },
  })
    .option("--yes", "do not ask for confirmation")
    .action(async (key: string, options: OutputOptions & { yes?: boolean }) => {
      if (!options.yes) await confirmErasure(`the old revisions of ${sanitizeLine(key)}`);
      printResult(options, await createClient().admin.eraseContextHistory(key), ({ erased }) => [
        `Old revisions of ${sanitizeLine(key)} erased: ${erased}.`,
      ]);
    });
}

async function parseSourceVersion({
  sourceVersion,
}: WriteOptions): Promise<ContextVersion | undefined> {
  if (sourceVersion === undefined) return undefined;
  const { parseVersionText } = await import("../../domain/context-version.ts");
  return parseVersionText(sourceVersion);
}
