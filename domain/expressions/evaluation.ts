import type { CelEnv, CelError, CelResult, CelValue } from "@bufbuild/cel";
import { RE2JS } from "re2js";
import type { Json } from "../values.ts";
import { toCelValue } from "./conversion.ts";
import { addMetering, costErrorMessage, createMeteringFunctions, runMetered } from "./cost.ts";
import {
  createFunctions,
  ExpressionError,
  getTypeName,
  selectFunctionVariants,
} from "./functions.ts";
import { loadLibrary } from "./library.ts";
import { listFactNames, memoizeBySource } from "./syntax.ts";

/** The variables of an expression. One that it does not read may be absent. */
export interface ExpressionScope {
  payload?: Json;
  target?: string;
  targetParts?: Record<string, string>;
  proposer?: Record<string, Json | undefined>;
  /** Trusted facts, by name. */
  facts: Record<string, Json>;
  /** By name: why a fact may not be used. An expression that reads one fails. */
  factErrors?: Record<string, string>;
}

interface ResultTypes {
  bool: boolean;
  number: number;
  /** A string or a number. */
  key: string;
  /** A string, or a list of strings. */
  strings: string[];
}
export type ResultType = keyof ResultTypes;

/** `cause` contains no value of the scope, so any reader of the review may see it. */
export type ExpressionResult<T> =
  { value: T; cause?: undefined } | { value?: undefined; cause: string };

/** The CEL types that each result type accepts. */
export const acceptedTypeNames: Record<ResultType, string[]> = {
  bool: ["bool"],
  number: ["number"],
  key: ["string", "number"],
  strings: ["string", "list"],
};

let environment: CelEnv | undefined;

export function getEnvironment(): CelEnv {
  environment ??= loadLibrary().celEnv({
    funcs: [...createFunctions(), ...createMeteringFunctions()],
    re2: { compile: memoizeBySource((pattern) => RE2JS.compile(pattern)) },
  });
  return environment;
}

const compileExpression = memoizeBySource((source) => {
  const { parse, plan } = loadLibrary();
  const { expr } = parse(source);
  selectFunctionVariants(expr);
  addMetering(expr);
  return plan(getEnvironment(), expr) as (bindings: Record<string, CelValue>) => CelResult;
});

/** Never throws for an expression that `findExpressionError` accepts. */
export function evaluateExpression<Type extends ResultType>(
  source: string,
  { factErrors = {}, ...variables }: ExpressionScope,
  type: Type,
): ExpressionResult<ResultTypes[Type]> {
  const unusableName = listFactNames(source).find((name) => Object.hasOwn(factErrors, name));
  if (unusableName !== undefined) return { cause: factErrors[unusableName] as string };
  const bindings = Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [
      name,
      // Converted only if it is read: a payload can be an array of 1 MiB.
      source.includes(name) ? toCelValue(value) : null,
    ]),
  );
  const result = runMetered(() => compileExpression(source)(bindings));
  if (result === undefined) return { cause: costErrorMessage };
  if (loadLibrary().isCelError(result)) return { cause: describeError(result, source) };
  return convertResult(result, type) as ExpressionResult<ResultTypes[Type]>;
}

function convertResult(result: CelValue, type: ResultType): ExpressionResult<unknown> {
  const { isCelList, isCelUint } = loadLibrary();
  const typeName = getTypeName(result);
  if (!acceptedTypeNames[type].includes(typeName))
    return { cause: describeResultMismatch(typeName, type) };
  if (type === "strings") {
    const items = isCelList(result) ? [...result] : [result];
    const item = items.find((other) => typeof other !== "string");
    return item === undefined
      ? { value: items }
      : { cause: `its result has an item of type ${getTypeName(item)}; expected string` };
  }
  const value = isCelUint(result) ? result.value : result;
  if (typeName === "number" && !Number.isFinite(Number(value)))
    return { cause: "its result is not a finite number" };
  return { value: type === "key" ? String(value) : type === "number" ? Number(value) : value };
}

export function describeResultMismatch(typeName: string, type: ResultType): string {
  return `its result has type ${typeName}; expected ${acceptedTypeNames[type].join(" or ")}`;
}

/** The library's messages can quote a value, so only those known not to are passed on. */
function describeError({ message, cause }: CelError, source: string): string {
  if ([cause].flat()[0] instanceof ExpressionError) return message;
  const field = /^field not found: (.*)$/s.exec(message)?.[1];
  if (field !== undefined)
    return source.includes(field) ? `the field ${field} is missing` : "a map has no such key";
  const overload = /^found no matching overload for '(.*)' applied to '(.*)'$/.exec(message);
  if (overload) return describeOverloadError(overload[1] as string, overload[2] as string);
  if (/^(type mismatch: [\w ,()]+|cannot compare \w+ with \w+)$/.test(message)) return message;
  if (/by zero/.test(message)) return "it divides by zero";
  if (/out of (bounds|range)|overflow/.test(message)) return "an index or a number is out of range";
  return "a value has the wrong type or format for the operation on it";
}

export function describeOverloadError(functionName: string, typeNames: string): string {
  return `${functionName.replace(/^[_@]|_$/g, "")} does not apply to ${typeNames}`;
}
