import { randomUUID } from "node:crypto";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type { Harness } from "../harness.ts";
import type { Payload } from "../implementation.ts";

export type ToolInput = Payload & { id: string };
export type Tool = (input: ToolInput) => Promise<string>;

/** Wraps `tool` in a workflow of one step, which runs in the caller's own process. */
export async function createDbosStep(harness: Harness, tool: Tool): Promise<Tool> {
  const workflow = DBOS.registerWorkflow(
    (input: ToolInput) => DBOS.runStep(() => tool(input), { name: "tool" }),
    { name: "call" },
  );
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: await harness.createDatabase(),
    logLevel: "error",
  });
  await DBOS.launch();
  harness.registerCleanup(() => DBOS.shutdown());
  return workflow;
}

/** Wraps `tool` in a graph of one node, whose input is checkpointed before the node runs. */
export async function createLangGraphNode(harness: Harness, tool: Tool): Promise<Tool> {
  const checkpointer = PostgresSaver.fromConnString(await harness.createDatabase());
  await checkpointer.setup();
  harness.registerCleanup(() => checkpointer.end());
  const State = Annotation.Root({ input: Annotation<ToolInput>, result: Annotation<string> });
  const graph = new StateGraph(State)
    .addNode("tool", async ({ input }) => ({ result: await tool(input) }))
    .addEdge(START, "tool")
    .compile({ checkpointer });
  return async (input) => {
    const thread = { configurable: { thread_id: randomUUID() }, durability: "sync" as const };
    return (await graph.invoke({ input }, thread)).result;
  };
}
