import { Annotation, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { guardInNode, readyThreads } from "countersign/langchain";

const publishPost = guardInNode(async (post: { text: string }) => `Published "${post.text}"`, {
  operation: "run",
  target: "blog",
});

const graph = new StateGraph(
  Annotation.Root({ text: Annotation<string>, outcome: Annotation<string> }),
)
  .addNode("publish", async ({ text }) => {
    const result = await publishPost({ text });
    return { outcome: result.status === "succeeded" ? result.value : result.message };
  })
  .addEdge(START, "publish")
  .compile({ checkpointer: new MemorySaver() });

await graph.invoke(
  { text: "We open at nine." },
  { configurable: { thread_id: crypto.randomUUID() } },
);

for await (const { config } of readyThreads(graph)) {
  console.log((await graph.invoke(null, config)).outcome);
  break;
}
