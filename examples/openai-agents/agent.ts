import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import {
  assistantMessage,
  functionCall,
  modelResponder,
  ScriptedModel,
} from "@openai/agents/testing";
import { guard } from "countersign";
import { z } from "zod";

setTracingDisabled(true);

const Order = z.object({ order: z.string() });
const cancelOrder = guard(async ({ order }: z.infer<typeof Order>) => `Cancelled ${order}.`, {
  operation: "run",
  target: ({ order }) => `cancel/${order}`,
});

const agent = new Agent({
  name: "Support",
  // A fake model that calls the tool and echoes its result. Replace it with a real model.
  model: new ScriptedModel([
    [functionCall("cancel_order", { order: "B4" }, { callId: "call-1" })],
    modelResponder(({ request }) => [assistantMessage(JSON.stringify(request.input.at(-1)))]),
  ]),
  tools: [
    tool({
      name: "cancel_order",
      description: "Cancels an order, once a person has approved it.",
      parameters: Order,
      execute: (input) => cancelOrder(input),
    }),
  ],
});

console.log((await run(agent, "Cancel order B4.")).finalOutput);
