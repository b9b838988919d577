import type { CelFunc, CelValue } from "@bufbuild/cel";
import { ExpressionError } from "./functions.ts";
import { loadLibrary, type SyntaxNode } from "./library.ts";
import { isAccumulator, listNodes } from "./syntax.ts";

/** In steps, never in time, so that a verifier reaches the same result. */
const maxCost = 500_000;
const charactersPerStep = 32;
/** A regular expression reads each character far more slowly than a comparison does. */
const regularExpressionFactor = 32;
/** These evaluate their arguments lazily or in constant time. */
const unmeteredFunctions = ["_&&_", "_||_", "_?_:_", "@not_strictly_false", "_[_]"];

let spentCost = 0;
const sizeCache = new WeakMap<object, number>();

export const costErrorMessage = `its cost exceeds the limit of ${maxCost} steps`;

/** Runs `evaluate` with a new cost allowance. Returns undefined if it exceeded the allowance. */
export function runMetered<T>(evaluate: () => T): T | undefined {
  spentCost = 0;
  const result = evaluate();
  return spentCost > maxCost ? undefined : result;
}

function measureSize(value: CelValue, isDeep: boolean): number {
  if (typeof value === "string" || value instanceof Uint8Array)
    return 1 + value.length / charactersPerStep;
  const { isCelList, isCelMap } = loadLibrary();
  if (!isDeep || !(isCelList(value) || isCelMap(value))) return 1;
  return sizeCache.getOrInsertComputed(value, () =>
    [...value.values()].reduce<number>((sum, item) => sum + measureSize(item, true), 1),
  );
}

function chargeCost<T extends CelValue>(value: T, cost: number): T {
  spentCost += cost;
  if (spentCost > maxCost) throw new ExpressionError(costErrorMessage);
  // NaN compares as false with everything.
  if (typeof value === "number" && !Number.isFinite(value))
    throw new ExpressionError("a number is not finite, as after a division by zero");
  return value;
}

/** The functions that `addMetering` inserts. Each returns its first argument. */
export function createMeteringFunctions(): CelFunc[] {
  const { celFunc, CelScalar, isCelList, isCelMap } = loadLibrary();
  const { DYN, DOUBLE } = CelScalar;
  const measures: Record<string, (value: CelValue) => number> = {
    "@deep": (value) => measureSize(value, true),
    "@shallow": (value) => measureSize(value, false),
    "@items": (value) => (isCelList(value) || isCelMap(value) ? value.size : 1),
  };
  return Object.entries(measures).map(([name, measure]) =>
    celFunc(name, [DYN, DOUBLE], DYN, (value, factor) =>
      chargeCost(value, spentCost > maxCost ? 0 : factor * measure(value)),
    ),
  );
}

function wrapNode(node: SyntaxNode, name: string, factor = 1): SyntaxNode {
  const { expr: wrapper } = loadLibrary().parse(`f(x, ${factor}.0)`);
  if (wrapper.exprKind.case === "callExpr") {
    wrapper.exprKind.value.function = name;
    wrapper.exprKind.value.args[0] = node;
  }
  return wrapper;
}

/** Rewrites `root` in place, so that each call pays for its arguments and each loop for its steps. */
export function addMetering(root: SyntaxNode): void {
  for (const { exprKind: kind } of listNodes(root)) {
    if (kind.case === "comprehensionExpr") {
      const loop = kind.value;
      const stepCost = listNodes(loop.loopStep as SyntaxNode).length;
      loop.iterRange = wrapNode(loop.iterRange as SyntaxNode, "@items");
      loop.loopCondition = wrapNode(loop.loopCondition as SyntaxNode, "@shallow", stepCost);
    } else if (kind.case === "callExpr" && !unmeteredFunctions.includes(kind.value.function)) {
      const call = kind.value;
      const name = call.function === "size" ? "@shallow" : "@deep";
      const factor = call.function === "matches" ? regularExpressionFactor : 1;
      if (call.target) call.target = wrapNode(call.target, name, factor);
      // A loop's accumulator is appended to, never read.
      call.args = call.args.map((argument) =>
        isAccumulator(argument) ? argument : wrapNode(argument, name),
      );
    }
  }
}
