import { Annotation, Command, interrupt, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type { Harness } from "../harness.ts";
import type { Implementation, Payload } from "../implementation.ts";
import { postPayload } from "./http-client.ts";

/** Two interrupts and a send, in the caller's own process, with each step checkpointed before the next. */
export async function createLangGraphBaseline(harness: Harness): Promise<Implementation> {
  const checkpointer = PostgresSaver.fromConnString(await harness.createDatabase());
  await checkpointer.setup();
  harness.registerCleanup(() => checkpointer.end());

  const State = Annotation.Root({ id: Annotation<string>, payload: Annotation<Payload> });
  const createApprovalNode = (role: string) => (): object => {
    interrupt(role);
    return {};
  };
  const graph = new StateGraph(State)
    .addNode("facts", createApprovalNode("facts"))
    .addNode("copy", createApprovalNode("copy"))
    .addNode("publish", ({ id, payload }) =>
      postPayload(harness.destinationUrl, id, payload).then(() => ({})),
    )
    .addEdge(START, "facts")
    .addEdge("facts", "copy")
    .addEdge("copy", "publish")
    .compile({ checkpointer });

  return {
    name: "LangGraph",

    async propose(id, payload) {
      const thread = { configurable: { thread_id: id }, durability: "sync" as const };
      await graph.invoke({ id, payload }, thread);
      return () => graph.invoke(new Command({ resume: "approve" }), thread);
    },
  };
}
