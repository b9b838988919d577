import { deriveId } from "../gate/call.ts";
import { type GuardedFunction, type GuardOptions, guard, resolveTarget } from "../gate/guard.ts";
import type { GateResult } from "../gate/result.ts";
import {
  allDecisionTypes,
  getCurrentTask,
  graphWaitOptions,
  interruptForReview,
  threadLabel,
} from "./interrupts.ts";

/**
 * `guard` for use inside a LangGraph node: the graph pauses instead of waiting. When the node runs
 * again it joins the same review. `key` distinguishes one node's calls on the same target.
 *
 * @example
 * const publish = guardInNode(site.publish, { operation: "publish", target: ({ slug }) => slug });
 * graph.addNode("publish", async ({ post }) => ({ status: (await publish(post)).status }));
 */
export function guardInNode<Input, Value>(
  action: GuardedFunction<Input, Value>,
  options: GuardOptions<Input, Value>,
): (input: Input, options?: { key?: string; id?: string }) => Promise<GateResult<Value>> {
  const { operation, describe } = options;
  return async (input, { key, id: explicitId } = {}) => {
    const { thread, task, signal } = getCurrentTask();
    const id =
      explicitId ??
      (await deriveId(operation, [thread, task, resolveTarget(options.target, input), key]));
    const details = describe?.(input);
    const labels = { ...details?.labels, [threadLabel]: thread };
    const guarded = guard(action, { ...options, describe: () => ({ ...details, labels }) });
    const result = await guarded(input, { ...graphWaitOptions, id, signal });
    if (result.status !== "pending") return result;
    return interruptForReview(result, {
      tool_call_id: id,
      name: operation,
      args: input as Record<string, unknown>,
      description: details?.description ?? result.message,
      allowedDecisions: allDecisionTypes,
    });
  };
}
