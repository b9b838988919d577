import { compareNumber } from "lossless-json";
import type { z } from "zod";
import { formatPointer } from "../pointers.ts";
import { Problem } from "../problem.ts";
import type { Json } from "../values.ts";

export const maxBodyBytes = 1024 * 1024;
export const maxDepth = 64;

const jsonTokenPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[{}[\],]/g;

/** Parses JSON, rejecting input that two parsers could interpret differently. */
export function parseJson(text: string, depthLimit = maxDepth): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Problem(
      "invalid",
      `The input is not JSON: ${describeSyntaxError(text, error as Error)}.`,
    );
  }
  assertUnambiguous(text, depthLimit);
  return value;
}

/** For a fence or a comment, the message of `JSON.parse` names only one character, and no line. */
function describeSyntaxError(text: string, { message }: Error): string {
  if (text.trim() === "") return "it is empty";
  const match = /(?:^|\n)[ \t]*(?:(```)|\/[/*]|#)/.exec(text);
  if (!match) return message;
  const lineNumber = text.slice(0, match.index + match[0].length).split("\n").length;
  return `line ${lineNumber} is ${match[1] ? "a Markdown code fence" : "a comment"}; remove it`;
}

/**
 * Scans `text`, which must be valid JSON, because a parsed value no longer shows duplicate keys or
 * lost precision.
 */
function assertUnambiguous(text: string, depthLimit: number): void {
  const stack: { key: string | number | undefined; seenKeys?: Set<string> }[] = [];
  const throwInvalid = (message: string): never => {
    const pointer = formatPointer(stack.map((frame) => frame.key ?? "")).slice(0, 300);
    throw new Problem("invalid", `${pointer.toWellFormed() || "The input"} ${message}.`);
  };
  for (const [token] of text.matchAll(jsonTokenPattern)) {
    const frame = stack.at(-1);
    if (token === "{" || token === "[") {
      if (stack.length === depthLimit)
        throwInvalid(`is nested more than ${depthLimit} levels deep`);
      stack.push(token === "{" ? { key: undefined, seenKeys: new Set() } : { key: 0 });
    } else if (token === "}" || token === "]") {
      stack.pop();
    } else if (token === ",") {
      if (frame) frame.key = typeof frame.key === "number" ? frame.key + 1 : undefined;
    } else if (token[0] === '"') {
      const decoded: string = token.includes("\\") ? JSON.parse(token) : token.slice(1, -1);
      if (frame?.seenKeys && frame.key === undefined) {
        frame.key = decoded;
        if (frame.seenKeys.has(decoded)) throwInvalid("is a duplicate key");
        frame.seenKeys.add(decoded);
      }
      if (!decoded.isWellFormed()) throwInvalid("holds a lone surrogate");
    } else if (!isLosslessNumber(token)) {
      throwInvalid(
        `is a number whose digits would change (${token.slice(0, 40)}); send it as a string`,
      );
    }
  }
}

function isLosslessNumber(token: string): boolean {
  const serialized = String(Number(token));
  return (
    serialized === token ||
    (Number.isFinite(Number(token)) && compareNumber(token, serialized) === 0)
  );
}

export interface ValidationIssue {
  path: PropertyKey[];
  message: string;
}

/** Validates `value` against `schema`. Returns the parsed value, or every validation issue. */
export function checkSchema<T>(
  schema: z.ZodType<T>,
  value: unknown,
): { value: T; issues?: undefined } | { issues: ValidationIssue[] } {
  const result = schema.safeParse(value, {
    error: (issue) => (issue.input === undefined ? "is required" : undefined),
  });
  const issues = result.success
    ? findDroppedKeys(value, result.data)
    : result.error.issues.flatMap(convertZodIssue);
  return issues.length > 0 ? { issues } : { value: result.data as T };
}

/** Finds `__proto__` keys, which zod drops silently. A dropped condition would weaken a policy. */
function findDroppedKeys(input: unknown, parsed: unknown, path: string[] = []): ValidationIssue[] {
  if (input === parsed || !(input instanceof Object && parsed instanceof Object)) return [];
  return Object.entries(input).flatMap(([key, value]) =>
    key === "__proto__"
      ? [{ path: [...path, key], message: "is not allowed as a key" }]
      : findDroppedKeys(value, Reflect.get(parsed, key), [...path, key]),
  );
}

function convertZodIssue(issue: z.core.$ZodIssue): ValidationIssue[] {
  const convertNestedIssues = (nestedIssues: z.core.$ZodIssue[]): ValidationIssue[] =>
    nestedIssues
      .flatMap(convertZodIssue)
      .map((nestedIssue) => ({ ...nestedIssue, path: [...issue.path, ...nestedIssue.path] }));
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({
      path: [...issue.path, key],
      message: "is not a known field",
    }));
  }
  if (issue.code === "invalid_key") return convertNestedIssues(issue.issues);
  if (issue.code === "invalid_union") {
    // Report the union member that matched at the top level: it is most likely the intended one.
    const intendedIssues = issue.errors.find((nestedIssues) =>
      nestedIssues.some(({ path, code }) => path.length > 0 || code === "unrecognized_keys"),
    );
    if (intendedIssues) return convertNestedIssues(intendedIssues);
  }
  return [{ path: issue.path, message: issue.message }];
}

export function validateInput<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = checkSchema(schema, value);
  if (!result.issues) return result.value;
  const messages = result.issues
    .slice(0, 5)
    .map(({ path, message }) => `${formatPointer(path).slice(0, 300) || "The input"}: ${message}.`);
  throw new Problem("invalid", messages.join(" "));
}
