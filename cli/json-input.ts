import { createReadStream } from "node:fs";
import { maxBodyBytes, parseJson } from "../domain/api/validation.ts";
import { Problem } from "../domain/problem.ts";
import type { Json } from "../domain/values.ts";
import { sanitizeLine } from "./output/terminal.ts";

const readErrorMessages: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "is a directory, not a file",
  ERR_ENCODING_INVALID_ENCODED_DATA: "is not UTF-8 text; save it as UTF-8",
};

/** Creates the error for the input `name`, which could not be read as text. */
export function createReadError(
  name: string,
  { code = "", message }: NodeJS.ErrnoException,
): Problem {
  return new Problem("invalid", `${name}: ${readErrorMessages[code] ?? message}`);
}

/** Reads `file` as UTF-8, or standard input if `file` is `-`. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      chunks.push(chunk);
      byteCount += chunk.length;
      if (byteCount > maxBodyBytes)
        throw new Error("is larger than 1 MiB, the maximum size of a request body");
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    throw createReadError(getInputName(file), error as Error);
  }
}

/**
 * Parses `argument`: inline JSON, `@FILE`, or `@-` for standard input. `name` labels errors, and
 * `transformText` rewrites JSON text before it is parsed.
 */
export async function readJsonArgument(
  name: string,
  argument: string,
  transformText: (text: string) => string = String,
): Promise<Json> {
  if (/^[^@"{[].*\.(json|ya?ml)$/i.test(argument))
    throw new Problem("invalid", `${name}: to read a file, write @${sanitizeLine(argument)}.`);
  if (!argument.startsWith("@")) return parseJsonInput(name, transformText(argument));
  const file = argument.slice(1);
  const text = await readText(file);
  // Only the extension selects YAML: malformed JSON and error messages are often valid YAML.
  if (!/\.ya?ml$/i.test(file)) return parseJsonInput(getInputName(file), transformText(text));
  const { value, createError } = (await import("./yaml-file.ts")).parseYamlFile(text, file);
  if (value === null) throw createError([{ path: [], message: "the file is empty" }]);
  return value as Json;
}

export async function readJsonObject(file: string): Promise<Record<string, Json>> {
  const value = await readJsonArgument(file, `@${file.replace(/^@/, "")}`);
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value;
  throw new Problem("invalid", `${getInputName(file)}: must contain a JSON object.`);
}

export function parseJsonInput(name: string, text: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Problem("invalid", `${name}: ${sanitizeLine((error as Error).message)}`);
  }
}

function getInputName(file: string): string {
  return file === "-" ? "standard input" : file;
}
