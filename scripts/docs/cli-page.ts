import type { Command, Option } from "commander";
import { createProgram, environmentHelp, exitCodeHelp } from "../../cli/program.ts";
import {
  formatAlternatives,
  formatCode,
  formatSentence,
  formatTable,
  renderTemplate,
} from "./markdown.ts";

export function renderCliPage(): string {
  const groups = [...Map.groupBy(createProgram().commands, (command) => command.helpGroup())].map(
    ([heading, commands]) => ({
      title: heading.replace(/:$/, ""),
      commands: commands.flatMap(listLeaves),
    }),
  );
  const formatItems = (headers: string[], items: string[][]): string =>
    formatTable(
      headers,
      items.map(([term = "", text = ""]) => [formatCode(term), formatText(text)]),
    );
  return renderTemplate("cli.md", {
    index: () =>
      formatTable(
        ["To", "Commands"],
        groups.map(({ title, commands }) => [title, commands.map(formatLink).join(", ")]),
      ),
    commandsWithoutJson: () =>
      groups
        .flatMap(({ commands }) => commands)
        .filter(({ options }) => !options.some(({ long }) => long === "--json"))
        .map(formatLink)
        .join(", "),
    environment: () => formatItems(["Variable", "Description"], environmentHelp),
    exitCodes: () => formatItems(["Code", "Meaning"], exitCodeHelp),
    commands: () =>
      groups
        .flatMap(({ title, commands }) => [`## ${title}`, ...commands.map(formatCommand)])
        .join("\n\n"),
  });
}

function listLeaves(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(listLeaves) : [command];
}

function getCommandPath(command: Command): string {
  const { parent } = command;
  return parent?.parent ? `${getCommandPath(parent)} ${command.name()}` : command.name();
}

function formatLink(command: Command): string {
  const path = getCommandPath(command);
  return `[${formatCode(path)}](#${path.replaceAll(" ", "-")})`;
}

/** Turns help text into a sentence, with its options and variables as code. */
function formatText(text: string): string {
  return formatSentence(text).replace(
    /`[^`]*`|(--[a-z][a-z-]*|\b[A-Z]+_[A-Z_]*\*?|@FILE|@-)/g,
    (match, word) => (word ? formatCode(word) : match),
  );
}

function formatCommand(command: Command): string {
  const path = getCommandPath(command);
  const formatRow = (term: string, description: string, parameter: Partial<Option>): string[] => {
    if (!description) throw new Error(`${term} of the command ${path} has no description.`);
    const { argChoices, defaultValue, mandatory } = parameter;
    const [, text = "", defaultText = ""] =
      /^(.*?)(?: \(default: (.*)\))?$/s.exec(description) ?? [];
    const choices = argChoices ? `: ${formatAlternatives(argChoices.map(formatCode))}` : "";
    const defaultCell = defaultValue === undefined ? defaultText : formatCode(String(defaultValue));
    return [formatCode(term), mandatory ? "required" : defaultCell, formatText(text + choices)];
  };
  const rows = [
    ...command.registeredArguments.map((argument) =>
      formatRow(argument.name(), argument.description, { argChoices: argument.argChoices }),
    ),
    ...command.options
      .filter(({ description }) => description !== "print JSON")
      .map((option) => formatRow(option.flags, option.description, option)),
  ];
  if (!command.description()) throw new Error(`The command ${path} has no description.`);
  return [
    `### ${path}`,
    formatCode(`countersign ${path} ${command.usage()}`),
    formatText(command.description()),
    rows.length > 0 ? formatTable(["Argument or option", "Default", "Description"], rows) : "",
    formatTrailingHelp(command),
  ].join("\n\n");
}

/** What `addHelpText` prints after the options, as a code block. */
function formatTrailingHelp(command: Command): string {
  let output = "";
  command.configureOutput({
    writeOut: (text) => {
      output += text;
    },
  });
  command.outputHelp();
  const text = output.slice(command.helpInformation().length).trim();
  if (!text) return "";
  const examples = /^Examples?:\n((?: {2}.*\n?)*)$/.exec(text)?.[1]?.replace(/^ {2}/gm, "");
  return examples ? `\`\`\`sh\n${examples}\n\`\`\`` : `\`\`\`text\n${text}\n\`\`\``;
}
