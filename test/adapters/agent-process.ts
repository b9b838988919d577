// Runs an agent in a child process: `begin` starts a thread; `resume` and `follow` continue it.
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { countersignMiddleware, readyThreads } from "../../client/langchain/index.ts";
import { createMailAgent, getToolMessageTexts } from "./scripted-agent.ts";

const { CHECKPOINTS, OUTBOX, OPERATION, THREAD, SHOULD_HANG } = process.env;
const checkpointer = PostgresSaver.fromConnString(CHECKPOINTS!);
await checkpointer.setup();
const agent = createMailAgent(
  [[{ to: THREAD! }]],
  async ({ to }) => {
    appendFileSync(OUTBOX!, `${to}\n`);
    if (SHOULD_HANG) await setTimeout(600_000);
    return "Sent";
  },
  [countersignMiddleware({ operation: OPERATION, interruptOn: { mail: true } })],
  { checkpointer },
);

const step = process.argv[2];
const config =
  step === "follow"
    ? (await readyThreads(agent.graph).next()).value.config
    : { configurable: { thread_id: THREAD } };
const input = step === "begin" ? { messages: "Go." } : null;
console.log(JSON.stringify(getToolMessageTexts(await agent.invoke(input, config))));
await checkpointer.end();
