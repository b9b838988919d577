import {
  AIMessage,
  type BaseMessage,
  HumanMessage,
  type ToolCall,
  ToolMessage,
} from "@langchain/core/messages";
import {
  type AgentMiddleware,
  createMiddleware,
  type InterruptOnConfig,
  type ToolCallRequest,
} from "langchain";
import { Countersign } from "../countersign.ts";
import { hasErrorCode } from "../error.ts";
import {
  deriveId,
  type GateRequest,
  isJsonEqual,
  NothingHappened,
  toJsonValue,
} from "../gate/call.ts";
import { runGatedCall } from "../gate/gate.ts";
import { findToolCallBlocker, resolveTarget } from "../gate/guard.ts";
import {
  allDecisionTypes,
  getCurrentTask,
  graphWaitOptions,
  interruptForReview,
  threadLabel,
} from "./interrupts.ts";
import {
  annotateReply,
  createToolMessage,
  getReplyContent,
  type ToolReply,
} from "./tool-messages.ts";
import { findSchemaViolation, runTool, type ToolCallHandler } from "./tool-runner.ts";

type ToolArguments = ToolCall["args"];

/** `humanInTheLoopMiddleware`'s settings for a tool, and Countersign's own. */
export interface ToolGate extends Partial<InterruptOnConfig> {
  operation?: string;
  /** By default, the tool's name. */
  target?: string | ((args: ToolArguments) => string);
  describe?: (args: ToolArguments) => Omit<GateRequest, "operation" | "target" | "payload">;
  /** False keeps the tool's results and errors out of the record. */
  record?: boolean;
}

export interface MiddlewareOptions {
  /** The tools to gate, by name. */
  interruptOn: Record<string, boolean | ToolGate>;
  /** The operation of each tool that does not set `operation`. By default, the tool's name. */
  operation?: string;
  client?: Countersign;
}

/**
 * Runs the named tools only inside a claim, on the approved arguments.
 *
 * @example
 * const gate = countersignMiddleware({ interruptOn: { refund: { target: ({ order }) => order } } });
 * const agent = createAgent({ model, tools, checkpointer, middleware: [gate] });
 */
export function countersignMiddleware(options: MiddlewareOptions): AgentMiddleware {
  return createMiddleware({
    name: "CountersignMiddleware",
    async wrapToolCall(request, handler) {
      const { toolCall, runtime } = request;
      // As with LangChain's own middleware, a run's context may name the tools instead.
      const { interruptOn = options.interruptOn } = (runtime.context ??
        {}) as Partial<MiddlewareOptions>;
      const entry = Object.hasOwn(interruptOn, toolCall.name) && interruptOn[toolCall.name];
      const tool: ToolGate = typeof entry === "object" ? entry : {};
      if (!entry || (tool.when && !(await tool.when(request)))) return handler(request);
      const schemaError = await findSchemaViolation(request, toolCall.args);
      if (schemaError)
        return createToolMessage(toolCall, `It did not run. ${schemaError}`, "error");
      const operation = tool.operation ?? options.operation ?? toolCall.name;
      const client = options.client ?? new Countersign();
      return handleGatedToolCall(client, { ...tool, operation }, request, handler).catch(
        (error) => {
          // The model can correct its arguments. Any other error fails the run, which can be resumed.
          if (!hasErrorCode(error, "invalid", "too-large") || !error.status) throw error;
          return createToolMessage(toolCall, `It did not run. ${error.message}`, "error");
        },
      );
    },
  });
}

async function handleGatedToolCall(
  client: Countersign,
  tool: ToolGate & { operation: string },
  request: ToolCallRequest,
  handler: ToolCallHandler,
): Promise<ToolReply> {
  const { toolCall, state, runtime } = request;
  const { id: callId = "", name, args } = toolCall;
  const { operation, allowedDecisions = allDecisionTypes, record } = tool;
  const { thread, signal } = getCurrentTask();
  const getTarget = (input: unknown): string =>
    resolveTarget(tool.target ?? name, input as ToolArguments);
  const description =
    typeof tool.description === "function"
      ? await tool.description(toolCall, state, runtime)
      : tool.description;
  const details = { title: `Call ${name}`, description, ...tool.describe?.(args) };
  const labels = { ...details.labels, [threadLabel]: thread };
  const payload = toJsonValue(args);

  const findDisallowedDecision = (approved: { payload: unknown }): string | undefined => {
    const decision = isJsonEqual(approved.payload, payload) ? "approve" : "edit";
    if (allowedDecisions.includes(decision)) return undefined;
    return `The tool's allowedDecisions lack "${decision}".`;
  };

  let reply: ToolReply | undefined;
  const result = await runGatedCall(client, {
    ...graphWaitOptions,
    id:
      findRepeatedCallReviewId(state.messages, toolCall) ??
      (await deriveReviewId(operation, thread, state.messages, toolCall)),
    request: { ...details, labels, operation, target: getTarget(args), payload },
    record,
    signal,
    againHint: "",
    objection: (approved) =>
      findDisallowedDecision(approved) ??
      findToolCallBlocker(approved, () => getTarget(approved.payload)) ??
      findSchemaViolation(request, approved.payload),
    async run(approved) {
      // A call that needs no review is claimed without `objection`.
      const disallowed = findDisallowedDecision(approved);
      if (disallowed) throw new NothingHappened(disallowed);
      reply = await runTool(
        { ...request, toolCall: { ...toolCall, args: approved.payload as ToolArguments } },
        handler,
      );
      return getReplyContent(reply, toolCall);
    },
  });
  if (result.status !== "pending") return annotateReply(reply, result, toolCall);
  const callIndexes = state.messages.map((message) =>
    getToolCalls(message).findIndex(({ id }) => id === callId),
  );
  return interruptForReview(result, {
    tool_call_id: callId,
    position: callIndexes.findLast((index) => index >= 0),
    name,
    args,
    description: details.description ?? result.message,
    allowedDecisions,
  });
}

/** Some models restart tool call IDs in each message, so the review ID includes the message ID. */
function deriveReviewId(
  operation: string,
  thread: string,
  messages: BaseMessage[],
  { id, name }: ToolCall,
): Promise<string> {
  if (!id)
    throw new Error(`The model gave its call of ${name} no ID, so a review cannot be tied to it.`);
  const message = messages.findLast((candidate) =>
    getToolCalls(candidate).some((call) => call.id === id),
  );
  return deriveId(operation, [thread, message?.id, id, name]);
}

/** Finds the review of an identical call since the last user message, if its result forbade a repeat. */
function findRepeatedCallReviewId(
  messages: BaseMessage[],
  { name, args }: ToolCall,
): string | undefined {
  const turnMessages = messages.slice(messages.findLastIndex(HumanMessage.isInstance) + 1);
  let calls: ToolCall[] = [];
  let reviewId: string | undefined;
  for (const message of turnMessages) {
    if (AIMessage.isInstance(message)) calls = getToolCalls(message);
    if (!ToolMessage.isInstance(message)) continue;
    const call = calls.find(({ id }) => id === message.tool_call_id);
    const metadata = message.response_metadata.countersign as
      | { review: string; isLastWord: boolean }
      | undefined;
    if (metadata?.isLastWord && call?.name === name && isJsonEqual(call.args, args))
      reviewId = metadata.review;
  }
  return reviewId;
}

function getToolCalls(message: BaseMessage): ToolCall[] {
  return (AIMessage.isInstance(message) && message.tool_calls) || [];
}
