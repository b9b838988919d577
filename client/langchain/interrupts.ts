import { getConfig, interrupt } from "@langchain/langgraph";
import type { Review } from "../../domain/api/review.ts";
import { CountersignError } from "../error.ts";
import type { GateCall } from "../gate/call.ts";
import type { GateResult } from "../gate/result.ts";

/** The label that ties a review, and each of its events in the feed, to a LangGraph thread. */
export const threadLabel = "langgraph.thread";

/** The value of an interrupt. It is also a valid request of LangChain's `per_call` mode. */
export interface ReviewRequest {
  type: "tool_approval";
  tool_call_id: string;
  /** The call's index in its message's `tool_calls`. */
  position?: number;
  name: string;
  args: Record<string, unknown>;
  description: string;
  allowedDecisions: ("approve" | "edit" | "reject" | "respond")[];
  review: GateResult<unknown>["review"];
}

export const allDecisionTypes: ReviewRequest["allowedDecisions"] = [
  "approve",
  "edit",
  "reject",
  "respond",
];

/** The graph pauses immediately for reviewers, but waits up to `timeout` for a run in another process. */
export const graphWaitOptions: Pick<GateCall<unknown>, "timeout" | "onWaiting"> = {
  timeout: 30_000,
  onWaiting: ({ status }: Review) => status !== "approved",
};

/** Returns the running task's thread ID and its name, which is stable when the task runs again. */
export function getCurrentTask(): { thread: string; task: string; signal?: AbortSignal } {
  const { configurable = {}, signal } = getConfig() ?? {};
  if (configurable.thread_id === undefined) {
    throw new CountersignError(
      "invalid",
      "A review pauses the graph, so it needs a running graph with a checkpointer and a thread_id.",
    );
  }
  return { thread: String(configurable.thread_id), task: configurable.checkpoint_ns, signal };
}

export function interruptForReview(
  { review, edited }: GateResult<unknown>,
  request: Omit<ReviewRequest, "type" | "review">,
): never {
  const args = edited ? edited.payload : request.args;
  // `interrupt` returns if the thread was resumed with a value. No value approves anything.
  for (;;) interrupt({ type: "tool_approval", ...request, args, review });
}

/**
 * Whether an interrupt's value is a call that waits for a review.
 *
 * @example
 * for (const { value } of interrupts) if (isReviewRequest(value)) console.log(value.review.link);
 */
export function isReviewRequest(value: unknown): value is ReviewRequest {
  const { type, review } = (value ?? {}) as Partial<ReviewRequest>;
  return type === "tool_approval" && review !== undefined;
}
