import { formatPointer } from "../pointers.ts";
import { loadLibrary, type SyntaxNode } from "./library.ts";

/** A variable and the constant keys selected from it, as in `["facts", "order", "total"]`. */
export type Reference = [variable: string, ...keys: string[]];

const typeNames = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];

export function listChildNodes({ exprKind: kind }: SyntaxNode): SyntaxNode[] {
  const listNodes = (): (SyntaxNode | undefined)[] => {
    switch (kind.case) {
      case "selectExpr":
        return [kind.value.operand];
      case "callExpr":
        return [kind.value.target, ...kind.value.args];
      case "listExpr":
        return kind.value.elements;
      case "structExpr":
        return kind.value.entries.flatMap(({ keyKind, value }) => [
          keyKind.case === "mapKey" ? keyKind.value : undefined,
          value,
        ]);
      case "comprehensionExpr": {
        const { iterRange, accuInit, loopCondition, loopStep, result } = kind.value;
        return [iterRange, accuInit, loopCondition, loopStep, result];
      }
      default:
        return [];
    }
  };
  return listNodes().filter((node) => node !== undefined);
}

/** `node` and its descendants, children first. */
export function listNodes(node: SyntaxNode): SyntaxNode[] {
  return [...listChildNodes(node).flatMap(listNodes), node];
}

export function getConstant(node: SyntaxNode | undefined): { case?: string; value?: unknown } {
  return node?.exprKind.case === "constExpr" ? node.exprKind.value.constantKind : {};
}

export function toReference({ exprKind: kind }: SyntaxNode): Reference | undefined {
  if (kind.case === "identExpr") return [kind.value.name];
  const [operand, key] =
    kind.case === "selectExpr"
      ? [kind.value.operand, kind.value.field]
      : kind.case === "callExpr" && kind.value.function === "_[_]"
        ? [kind.value.args[0], getConstant(kind.value.args[1]).value]
        : [];
  const parent = operand && typeof key === "string" && toReference(operand);
  return parent ? [...parent, key] : undefined;
}

/** Whether `node` is the variable in which a macro such as `map` builds its result. */
export function isAccumulator(node: SyntaxNode | undefined): boolean {
  return node?.exprKind.case === "identExpr" && node.exprKind.value.name === "@result";
}

function collectReferences(node: SyntaxNode, boundNames: string[]): Reference[] {
  const reference = toReference(node);
  if (reference) return boundNames.includes(reference[0]) ? [] : [reference];
  const loop = node.exprKind.case === "comprehensionExpr" ? node.exprKind.value : undefined;
  return listChildNodes(node).flatMap((child) =>
    collectReferences(
      child,
      loop && child !== loop.iterRange ? [...boundNames, loop.iterVar, loop.accuVar] : boundNames,
    ),
  );
}

const maxCachedSources = 5000;

/** Memoizes `compute` by an expression's source text. */
export function memoizeBySource<T>(compute: (source: string) => T): (source: string) => T {
  const cache = new Map<string, T>();
  return (source) => {
    if (cache.size >= maxCachedSources) cache.clear();
    return cache.getOrInsertComputed(source, compute);
  };
}

/** What an expression reads. Throws for a syntax error. */
export const listReferences: (source: string) => Reference[] = memoizeBySource((source) =>
  collectReferences(loadLibrary().parse(source).expr, typeNames),
);

export function readsVariable(source: string, variable: string): boolean {
  return listReferences(source).some(([name]) => name === variable);
}

/** The `NAME` of each `facts.NAME` that `source` reads. */
export function listFactNames(source: string): string[] {
  return listReferences(source).flatMap(([variable, name]) =>
    variable === "facts" && name !== undefined ? name : [],
  );
}

/** JSON Pointers to all that `source` reads of `facts.NAME`; undefined if that is the whole value. */
export function listFactFields(source: string, factName: string): string[] | undefined {
  const fields = listReferences(source)
    .filter(([variable, name]) => variable === "facts" && name === factName)
    .map((reference) => formatPointer(reference.slice(2)));
  return fields.includes("") ? undefined : [...new Set(fields)];
}
