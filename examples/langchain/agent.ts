import { MemorySaver } from "@langchain/langgraph";
import { countersignMiddleware, readyThreads } from "countersign/langchain";
import { AIMessage, createAgent, fakeModel, tool } from "langchain";
import { z } from "zod";

const sendMail = tool(async ({ to }) => `Sent to ${to}.`, {
  name: "send_mail",
  description: "Sends a mail.",
  schema: z.object({ to: z.string(), text: z.string() }),
});

const agent = createAgent({
  // A fake model that calls the tool and echoes its result. Replace it with a real model.
  model: fakeModel()
    .respondWithTools([{ name: "send_mail", args: { to: "kim@example.com", text: "It shipped." } }])
    .respond((messages) => new AIMessage(messages.at(-1)?.text ?? "")),
  tools: [sendMail],
  middleware: [countersignMiddleware({ operation: "run", interruptOn: { send_mail: true } })],
  // With PostgresSaver, the loop below can run in another process.
  checkpointer: new MemorySaver(),
});

const thread = { configurable: { thread_id: crypto.randomUUID() } };
const paused = await agent.invoke({ messages: "Tell Kim that the order shipped." }, thread);
console.log(paused.__interrupt__?.[0]?.value);

for await (const { config } of readyThreads(agent.graph)) {
  const { messages } = await agent.invoke(null, config);
  console.log(messages.at(-1)?.text);
  break;
}
