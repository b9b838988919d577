import type { CelFunc } from "@bufbuild/cel";
import { closest, distance } from "fastest-levenshtein";
import { RE2JS } from "re2js";
import {
  acceptedTypeNames,
  describeOverloadError,
  describeResultMismatch,
  getEnvironment,
  type ResultType,
} from "./evaluation.ts";
import { normalizeTypeName } from "./functions.ts";
import { loadLibrary, type SyntaxNode } from "./library.ts";
import {
  getConstant,
  listChildNodes,
  listReferences,
  type Reference,
  toReference,
} from "./syntax.ts";

/** The keys that may be selected from a value. `true` allows any. */
export type Declaration = true | { [key: string]: Declaration };

const logicalOperators = ["_&&_", "_||_", "@not_strictly_false"];

class InvalidExpressionError extends Error {}

/** Returns why `source` could never be evaluated over `variables` to a `type`, if so. */
export function findExpressionError(
  source: string,
  variables: Record<string, Declaration>,
  type: ResultType,
): string | undefined {
  let root: SyntaxNode;
  try {
    root = loadLibrary().parse(source).expr;
  } catch (error) {
    return describeSyntaxError(source, error as Error);
  }
  try {
    for (const reference of listReferences(source)) checkReference(reference, variables);
    const typeName = inferType(root);
    const isAccepted = typeName === "dyn" || acceptedTypeNames[type].includes(typeName);
    return isAccepted ? undefined : describeResultMismatch(typeName, type);
  } catch (error) {
    if (error instanceof InvalidExpressionError) return error.message;
    throw error;
  }
}

function describeSyntaxError(source: string, { message }: Error): string {
  const code = source.replace(/"[^"]*"|'[^']*'/g, "");
  const hints: [RegExp, string][] = [
    [/\b(and|or|not)\b/i, "; write &&, || and ! for and, or and not"],
    [/[=!]==/, "; write == and !="],
    [/(?<![=!<>])=(?!=)/, "; write == to compare"],
  ];
  const hint = hints.find(([pattern]) => pattern.test(code))?.[1] ?? "";
  return `is not valid CEL: ${message.replace(/^<input>:(\d+:\d+):/, "at $1,")}${hint}`;
}

function checkReference(reference: Reference, variables: Record<string, Declaration>): void {
  if (reference.length === 1 && reference[0] === "facts")
    throw new InvalidExpressionError("must name the context that it reads, as in facts.NAME");
  let declaration: Declaration = variables;
  for (const [index, key] of reference.entries()) {
    if (declaration === true) return;
    if (!Object.hasOwn(declaration, key)) {
      const formatName = (name: string): string => [...reference.slice(0, index), name].join(".");
      const names = Object.keys(declaration);
      const suggestion = names.length > 0 && closest(key, names);
      const hint =
        suggestion && distance(key, suggestion) <= 2
          ? `; did you mean ${formatName(suggestion)}?`
          : `; it may read ${names.map(formatName).join(", ") || `no ${formatName("NAME")}`}`;
      throw new InvalidExpressionError(
        `reads ${formatName(key)}, which is not defined here${hint}`,
      );
    }
    declaration = declaration[key] as Declaration;
  }
}

/** Returns `dyn` for a type that depends on the data. The library exports no type checker. */
function inferType(node: SyntaxNode): string {
  const { exprKind: kind } = node;
  const reference = toReference(node);
  if (reference) {
    const isString = reference.length === { target: 1, targetParts: 2 }[reference[0]];
    return isString ? "string" : "dyn";
  }
  const typeNames = listChildNodes(node).map(inferType);
  if (kind.case === "constExpr")
    return normalizeTypeName(String(getConstant(node).case).replace(/(64)?Value$/, ""));
  if (kind.case === "listExpr") return "list";
  if (kind.case !== "callExpr" || ["_[_]", "_?_:_"].includes(kind.value.function)) return "dyn";
  const { function: name, target, args } = kind.value;
  const throwOverloadError = (): never => {
    const hint = typeNames.includes("string") ? "; convert a string with int() or double()" : "";
    throw new InvalidExpressionError(
      describeOverloadError(name, `(${typeNames.join(", ")})`) +
        (typeNames.includes("number") ? hint : ""),
    );
  };
  const knownTypeNames = new Set(typeNames).difference(new Set(["dyn", "null"]));
  if (logicalOperators.includes(name))
    return knownTypeNames.isSubsetOf(new Set(["bool"])) ? "bool" : throwOverloadError();
  if (["_==_", "_!=_"].includes(name) && knownTypeNames.size > 1) throwOverloadError();
  if (name === "matches") checkRegularExpression(args.at(-1));

  const overloads = [...(getEnvironment().funcs.find(name) ?? [])];
  if (overloads.length === 0)
    throw new InvalidExpressionError(`calls ${name}(), which is not a function`);
  const resultTypeNames = new Set(
    overloads
      .filter((overload) => !overload.target === !target && acceptsTypes(overload, typeNames))
      .map(({ result }) => normalizeTypeName(result.name)),
  );
  if (resultTypeNames.size === 0) throwOverloadError();
  return resultTypeNames.size === 1 ? ([...resultTypeNames][0] as string) : "dyn";
}

function acceptsTypes({ target, arguments: parameters }: CelFunc, typeNames: string[]): boolean {
  const expected = [...(target ? [target] : []), ...parameters];
  return (
    expected.length === typeNames.length &&
    expected.every(
      ({ name }, index) =>
        name === "dyn" || ["dyn", normalizeTypeName(name)].includes(typeNames[index] as string),
    )
  );
}

/** A pattern from the data would let a proposer choose the cost of compiling it. */
function checkRegularExpression(node: SyntaxNode | undefined): void {
  const { value: pattern } = getConstant(node);
  if (typeof pattern !== "string")
    throw new InvalidExpressionError("must pass a string literal to matches()");
  try {
    RE2JS.compile(pattern);
  } catch (error) {
    throw new InvalidExpressionError(`has an invalid pattern: ${(error as Error).message}`);
  }
}
