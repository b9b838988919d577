import type { CelFunc, CelValue } from "@bufbuild/cel";
import { loadLibrary, type SyntaxNode } from "./library.ts";
import { getConstant, isAccumulator, listNodes } from "./syntax.ts";

/** Its message has no value from the payload or the facts, so events and views may contain it. */
export class ExpressionError extends Error {}

/** The extension functions whose result is no larger than their input. */
const stringFunctionNames = ["lowerAscii", "upperAscii", "trim", "split", "substring", "indexOf"];

const operations: Record<string, (left: number, right: number) => number> = {
  "_+_": (left, right) => left + right,
  "_-_": (left, right) => left - right,
  "_*_": (left, right) => left * right,
  "_/_": (left, right) => left / right,
  "_%_": (left, right) => left % right,
};

/** JSON has one type of number, so CEL's three are one here. */
export function normalizeTypeName(name: string): string {
  return ["int", "uint", "double"].includes(name) ? "number" : name.replace("_type", "");
}

export function getTypeName(value: CelValue): string {
  return normalizeTypeName(loadLibrary().celType(value).name);
}

/**
 * The changes to standard CEL. Arithmetic mixes integers and doubles, since every JSON number is a
 * double. A comparison of different types and a conversion of malformed text are errors, where CEL
 * would return a value that could select a laxer route.
 */
export function createFunctions(): CelFunc[] {
  const { celEnv, celFunc, celList, CelScalar, listType, strings } = loadLibrary();
  const { BOOL, DOUBLE, DYN, INT, STRING } = CelScalar;
  const LIST = listType(DYN);
  const accumulators = new WeakMap<object, CelValue[]>();
  const standardFunctions = celEnv().funcs;
  const callStandard = (name: string, ...args: CelValue[]): boolean =>
    standardFunctions.find(name)?.call(0, undefined, args) === true;
  const assertComparable = (value: CelValue, others: CelValue[]): void => {
    const typeName = getTypeName(value);
    if (others[0] === undefined || others.some((other) => getTypeName(other) === typeName)) return;
    throw new ExpressionError(`cannot compare ${typeName} with ${getTypeName(others[0])}`);
  };
  const assertFormat = (text: string, pattern: RegExp, typeName: string): string => {
    if (pattern.test(text)) return text;
    throw new ExpressionError(`the string passed to ${typeName}() is not a decimal number`);
  };

  return [
    ...strings.filter(({ name }) => stringFunctionNames.includes(name)),
    ...Object.entries(operations).flatMap(([name, operate]) =>
      (
        [
          [DOUBLE, DOUBLE],
          [DOUBLE, INT],
          [INT, DOUBLE],
        ] as const
      ).map((types) =>
        celFunc(name, types, DOUBLE, (left, right) => operate(Number(left), Number(right))),
      ),
    ),
    ...["_==_", "_!=_"].flatMap((name) => [
      celFunc(`@null${name}`, [DYN, DYN], BOOL, (left, right) => callStandard(name, left, right)),
      celFunc(name, [DYN, DYN], BOOL, (left, right) => {
        assertComparable(left, [right]);
        return callStandard(name, left, right);
      }),
    ]),
    // The library nests each concatenation, so `map` and `filter` would overflow the stack.
    celFunc("@append", [LIST, LIST], LIST, (accumulator, list) => {
      const items = accumulators.get(accumulator) ?? [];
      items.push(...list);
      const result = celList(items);
      accumulators.set(result, items);
      return result;
    }),
    celFunc("@in", [DYN, LIST], BOOL, (value, list) => {
      assertComparable(value, [...list]);
      return callStandard("@in", value, list);
    }),
    celFunc("double", [STRING], DOUBLE, (text) =>
      Number(assertFormat(text, /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i, "double")),
    ),
    celFunc("int", [STRING], INT, (text) => BigInt(assertFormat(text, /^-?\d{1,18}$/, "int"))),
  ];
}

/** Rewrites calls in `root` to the variants above whose names start with `@`. */
export function selectFunctionVariants(root: SyntaxNode): void {
  for (const { exprKind: kind } of listNodes(root)) {
    if (kind.case !== "callExpr") continue;
    const call = kind.value;
    const [left, right] = call.args;
    // Only a comparison with the literal `null` may have operands of different types.
    const hasNullLiteral = call.args.some((node) => getConstant(node).case === "nullValue");
    if (["_==_", "_!=_"].includes(call.function) && hasNullLiteral)
      call.function = `@null${call.function}`;
    if (call.function === "_+_" && isAccumulator(left) && right?.exprKind.case === "listExpr")
      call.function = "@append";
  }
}
