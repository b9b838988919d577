import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { Validator } from "@langchain/core/utils/json_schema";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import type { ToolCallRequest } from "langchain";
import { IncompleteError, isJsonEqual, NothingHappened } from "../gate/call.ts";
import { findToolMessage, type ToolReply } from "./tool-messages.ts";

export type ToolCallHandler = (request: ToolCallRequest) => ToolReply | Promise<ToolReply>;

/** Validates `args` up front: the tool's own validation error is indistinguishable from a nested tool's. */
export async function findSchemaViolation(
  { tool }: ToolCallRequest,
  args: unknown,
): Promise<string | undefined> {
  const schema = (tool as StructuredToolInterface | undefined)?.schema;
  if (!schema) return undefined;
  const violations = isInteropZodSchema(schema)
    ? await interopSafeParseAsync(schema, args).then((parsed) =>
        parsed.success
          ? []
          : parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`),
      )
    : new Validator(structuredClone(schema) as object)
        .validate(args)
        .errors.map(({ error }) => error);
  return violations.length > 0
    ? `Its arguments do not fit the tool's schema: ${violations.join("; ")}`
    : undefined;
}

/** Runs the tool once on these arguments, regardless of what inner middleware does. */
export async function runTool(
  request: ToolCallRequest,
  handler: ToolCallHandler,
): Promise<ToolReply> {
  const tool = request.tool as StructuredToolInterface | undefined;
  const approvedArgs = structuredClone(request.toolCall.args);
  let invocation: Promise<unknown> | undefined;
  const invokeOnce = (call: ToolCall, config: object): Promise<unknown> | undefined => {
    invocation ??= isJsonEqual(call.args, approvedArgs)
      ? tool?.invoke(call, config)
      : Promise.reject(new NothingHappened("Other middleware changed the approved arguments."));
    return invocation;
  };
  const singleUseTool = tool && Object.create(tool, { invoke: { value: invokeOnce } });
  // Propagates the tool's original error, even if inner middleware handled it.
  const reply = await Promise.resolve(handler({ ...request, tool: singleUseTool })).finally(
    () => invocation,
  );
  const toolMessage = ToolMessage.isInstance(reply)
    ? reply
    : findToolMessage(reply, request.toolCall);
  if (toolMessage?.status === "error") throw new IncompleteError(toolMessage.text);
  return reply;
}
