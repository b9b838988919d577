import { styleText } from "node:util";
import { splitHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { Problem } from "../../domain/problem.ts";

export { quoteText, sanitizeLine } from "../../domain/presentation/quoting.ts";

export type Style = Parameters<typeof styleText>[0];

export interface OutputOptions {
  json?: boolean;
}

/** The executable name in suggested commands. Under npm, `countersign` may not be on PATH. */
export const commandName = process.env.npm_command ? "npx countersign" : "countersign";

export function printLines(...lines: (string | string[])[]): void {
  const flatLines = lines.flat();
  if (flatLines.length > 0) process.stdout.write(`${flatLines.join("\n")}\n`);
}

/** Prints a diagnostic that is not part of the command's result. */
export function printToStderr(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Prints `value` as JSON if `json` is set, and otherwise the lines of `formatText`. */
export function printResult<T>(
  { json }: OutputOptions,
  value: T,
  formatText: (value: T) => string[],
): void {
  printLines(json ? [formatJson(value)] : formatText(value));
}

/** Serializes `value` on one line. Hidden characters are escaped, so it is safe to print and round-trips. */
export function formatJson(value: unknown): string {
  const escapeCodeUnit = (codeUnit: string): string =>
    `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return splitHiddenCharacters(JSON.stringify(value), { isExact: true })
    .map(({ text, mark }) => (mark ? text.replace(/./gs, escapeCodeUnit) : text))
    .join("");
}

export function applyStyle(style: Style | undefined, text: string): string {
  return style && process.stdout.isTTY && process.stdout.hasColors()
    ? styleText(style, text)
    : text;
}

/** Prints the lines of `renderPreamble`, then prompts. Without a TTY, throws `nonInteractiveMessage`. */
export async function promptConfirmation(
  question: string,
  nonInteractiveMessage: string,
  renderPreamble?: () => Promise<string[]>,
): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw new Problem("invalid", nonInteractiveMessage);
  const { createInterface } = await import("node:readline");
  if (renderPreamble) printToStderr((await renderPreamble()).join("\n"));
  const readline = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    readline.on("close", () => resolve("")).question(`${question} [y/N] `, resolve);
  });
  readline.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error("Cancelled. Nothing was changed.");
}
