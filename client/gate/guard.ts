import type { Action } from "../../domain/api/requests.ts";
import { Countersign } from "../countersign.ts";
import { CountersignError } from "../error.ts";
import { type GateCall, type GateRequest, toJsonValue } from "./call.ts";
import { runGatedCall } from "./gate.ts";
import type { GateResult } from "./result.ts";

export type GuardedFunction<Input, Value> = (
  input: Input,
  /** `operationId` is the same for every look at one run: pass it on as an idempotency key. */
  run: { operationId: string },
) => Promise<Value>;

export interface GuardOptions<Input, Value> {
  /** An operation whose destination has the type `caller`. */
  operation: string;
  /**
   * What the function acts on. With the operation, it must distinguish this function from any other.
   * Without one, every call of the operation counts as acting on the same thing.
   */
  target?: string | ((input: Input) => string);
  /** What else reviewers see, and the contexts that the approval depends on. */
  describe?: (input: Input) => Omit<GateRequest, "operation" | "target" | "payload">;
  /**
   * Finds out whether a run with an unknown outcome took effect. It returns the run's result, or
   * nothing if it cannot tell, or throws `NothingHappened` if the run can no longer take effect.
   */
  lookup?: GuardedFunction<Input, NoInfer<Value> | undefined | null>;
  /** False keeps results and error messages out of the record. */
  record?: boolean;
  /** By default, one for `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`. */
  client?: Countersign;
}

export type GuardCallOptions = Pick<
  GateCall<unknown>,
  "id" | "again" | "timeout" | "onWaiting" | "signal"
>;

/**
 * Wraps a function so that it runs only on approved input, and once for each approval.
 *
 * @example
 * const refund = guard(payments.refund, { operation: "refund", target: ({ order }) => order });
 * const { status, message } = await refund({ order: "A17", cents: 4200 });
 */
export function guard<Input, Value>(
  action: GuardedFunction<Input, Value>,
  options: GuardOptions<Input, Value>,
): (input: Input, options?: GuardCallOptions) => Promise<GateResult<Value>> {
  const { operation, describe, lookup, record } = options;
  return async (input, callOptions) => {
    const client = options.client ?? new Countersign();
    assertPlainData(input);
    return runGatedCall<Value>(client, {
      ...callOptions,
      onWaiting:
        callOptions?.onWaiting ??
        (callOptions?.timeout === 0 ? undefined : createLinkPrinter(client)),
      request: {
        ...describe?.(input),
        operation,
        target: resolveTarget(options.target, input),
        payload: toJsonValue(input),
      },
      record,
      objection: ({ target, payload }) =>
        findTargetMismatch(target, () => resolveTarget(options.target, payload as Input)),
      run: ({ payload }, operationId) => action(payload as Input, { operationId }),
      lookup: async ({ payload }, operationId) =>
        (await lookup?.(payload as Input, { operationId })) ?? undefined,
    });
  };
}

/** The function receives `input` as JSON, so a `Date` or an object with methods would fail after the approval. */
function assertPlainData(input: unknown): void {
  JSON.stringify(input, function (this: Record<string, unknown>, key, value: unknown) {
    const original = this[key];
    const prototype =
      typeof original === "object" &&
      original &&
      !Array.isArray(original) &&
      Object.getPrototypeOf(original);
    const hasMethods =
      prototype &&
      Object.getPrototypeOf(prototype) &&
      Object.getOwnPropertyNames(prototype).length > 1;
    if (!hasMethods && Object.is(original, value)) return value;
    const location = key ? `The value of "${key}"` : "The input";
    throw new CountersignError(
      "invalid",
      `${location} is an instance of ${Object(original).constructor?.name}, but the function would receive only its JSON. Pass plain data, such as a string.`,
    );
  });
}

/** Prints the review's link to stderr, once. */
function createLinkPrinter(client: Countersign): GateCall<unknown>["onWaiting"] {
  let hasPrinted = false;
  return ({ id, status, explanation }) => {
    if (hasPrinted || status !== "pending") return;
    hasPrinted = true;
    console.error(`countersign: ${explanation.summary} ${client.link(id)}`);
  };
}

export function resolveTarget<Input>(
  target: string | ((input: Input) => string) | undefined,
  input: Input,
): string {
  return typeof target === "function" ? target(input) : (target ?? "");
}

/** The target chose the policy and the facts, so the arguments must act on no other. */
function findTargetMismatch(approved: string, ofArguments: () => string): string | undefined {
  try {
    const actual = ofArguments();
    if (actual === approved) return undefined;
    return `Its arguments act on ${JSON.stringify(actual)}, but the approved target is ${JSON.stringify(approved)}.`;
  } catch (error) {
    return `Its arguments name no target: ${(error as Error).message}.`;
  }
}

/** The same for a model's tool, whose arguments are always an object. */
export function findToolCallBlocker(
  { target, payload }: Action,
  ofArguments: () => string,
): string | undefined {
  const isObject = typeof payload === "object" && payload !== null && !Array.isArray(payload);
  return isObject
    ? findTargetMismatch(target, ofArguments)
    : "Its arguments are not a JSON object.";
}
