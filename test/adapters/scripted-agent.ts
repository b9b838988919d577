import { MemorySaver } from "@langchain/langgraph";
import { AIMessage, createAgent, fakeModel, ToolMessage, tool } from "langchain";
import { z } from "zod";

export type Mail = { to: string };

/** Creates an agent whose model sends each batch of mails in turn. It keeps no state outside the thread. */
export function createMailAgent(
  batches: Mail[][],
  sendMail: (args: Mail) => unknown,
  middleware: any[],
  { checkpointer = new MemorySaver(), schema = z.object({ to: z.string() }) }: any = {},
) {
  const model = fakeModel();
  for (let turn = 0; turn < 20; turn += 1) {
    model.respond((messages) => {
      const step = messages.filter((message) => AIMessage.isInstance(message)).length;
      // Call IDs restart in each message, as with some providers.
      const calls = (batches[step] ?? []).map((args, index) => ({
        id: `call_${index}`,
        name: "mail",
        args,
      }));
      return new AIMessage({ content: "", tool_calls: calls });
    });
  }
  const mailTool = tool(sendMail, {
    name: "mail",
    description: "Mails.",
    schema,
  });
  return createAgent({ model, tools: [mailTool], middleware, checkpointer });
}

/** Returns the text of each tool message that the model received. */
export function getToolMessageTexts({ messages }: { messages: unknown[] }) {
  return messages.filter((message) => ToolMessage.isInstance(message)).map(({ text }) => text);
}
