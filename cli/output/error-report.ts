import { CommanderError } from "commander";
import { CountersignError } from "../../client/error.ts";
import { Problem } from "../../domain/problem.ts";
import { exitCodes, getErrorExitCode } from "../exit-codes.ts";
import { formatJson, sanitizeLine } from "./terminal.ts";

/** Prints `error` to standard error and returns its exit code. */
export function reportError(error: unknown, json: boolean): number {
  if (error instanceof CommanderError && isHelpOrVersion(error))
    return error.exitCode === 0 ? exitCodes.ok : exitCodes.invalid;
  const code = getErrorCode(error);
  const isTokenMissing = code === "unauthenticated" && !process.env.COUNTERSIGN_TOKEN;
  const detail = isTokenMissing
    ? "Set COUNTERSIGN_TOKEN to your token."
    : (error instanceof Error ? error.message : String(error)).replace(/^error: /, "");
  // Configuration errors have one issue per line. Each line is prefixed, so none can spoof other output.
  const lines = detail.split("\n").map((text) => `countersign: ${sanitizeLine(text)}`);
  process.stderr.write(`${json ? formatJson({ error: { code, detail } }) : lines.join("\n")}\n`);
  return getErrorExitCode(code);
}

function isHelpOrVersion({ code }: CommanderError): boolean {
  return code.startsWith("commander.help") || code === "commander.version";
}

function getErrorCode(error: unknown): CountersignError["code"] {
  if (error instanceof Problem || error instanceof CountersignError) return error.code;
  return error instanceof CommanderError ? "invalid" : "internal";
}
