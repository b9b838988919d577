import { type MessageContent, type ToolCall, ToolMessage } from "@langchain/core/messages";
import { Command } from "@langchain/langgraph";
import type { GateResult } from "../gate/result.ts";

export type ToolReply = ToolMessage | Command;

export function createToolMessage(
  { id = "", name }: ToolCall,
  content: MessageContent,
  status: "success" | "error",
): ToolMessage {
  return new ToolMessage({ tool_call_id: id, name, content, status });
}

/** Returns the part of `reply` that is recorded: the content that the model reads. */
export function getReplyContent(reply: ToolReply, toolCall: ToolCall): MessageContent | undefined {
  return findToolMessage(reply, toolCall)?.content;
}

export function findToolMessage(reply: ToolReply, toolCall: ToolCall): ToolMessage | undefined {
  return listMessages(reply).find((message) => isResponseTo(message, toolCall));
}

/** Returns the tool's reply, if it ran, prefixed with `result.message` where the model needs it. */
export function annotateReply(
  reply: ToolReply | undefined,
  result: GateResult<unknown>,
  toolCall: ToolCall,
): ToolReply {
  const { status, edited, message: text } = result;
  const countersign = {
    review: result.review.id,
    status,
    // Whether an identical call rejoins this review. The key is stored in users' checkpoints.
    isLastWord: Boolean(edited) || ["rejected", "incomplete", "unknown"].includes(status),
  };
  const annotateMessage = (message: ToolMessage, note?: string): ToolMessage => {
    const { content } = message;
    const prependNote = (): MessageContent =>
      typeof content === "string"
        ? [note, content].filter(Boolean).join("\n\nResult:\n")
        : [{ type: "text", text: note }, ...content];
    const { tool_call_id, name, id, artifact, additional_kwargs } = message;
    return new ToolMessage({
      ...{ tool_call_id, name, id, artifact, additional_kwargs },
      status: message.status,
      content: note ? prependNote() : content,
      response_metadata: { ...message.response_metadata, countersign },
    });
  };
  if (status !== "succeeded" || !reply) {
    const recordedContent = (status === "already-ran" && (result.value as MessageContent)) || "";
    const isError = status !== "already-ran" && status !== "answered";
    return annotateMessage(
      createToolMessage(toolCall, recordedContent, isError ? "error" : "success"),
      text,
    );
  }
  if (ToolMessage.isInstance(reply)) return annotateMessage(reply, edited && text);
  if (!edited || listMessages(reply).length === 0) return reply;
  const messages = listMessages(reply).map((message) =>
    isResponseTo(message, toolCall) ? annotateMessage(message, text) : message,
  );
  const { graph, goto, resume, update } = reply;
  return new Command({ graph, goto, resume, update: { ...update, messages } });
}

function listMessages(reply: ToolReply): unknown[] {
  if (ToolMessage.isInstance(reply)) return [reply];
  return [(reply.update as { messages?: unknown } | undefined)?.messages ?? []].flat();
}

function isResponseTo(message: unknown, { id }: ToolCall): message is ToolMessage {
  return ToolMessage.isInstance(message) && message.tool_call_id === id;
}
