import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { MemorySaver } from "@langchain/langgraph";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { guard, type Review } from "countersign";
import { countersignMiddleware } from "countersign/langchain";
import { AIMessage, createAgent, fakeModel, tool } from "langchain";
import { z } from "zod";
import { cliPath, runCli } from "../test/support/cli.ts";
import type { CountersignInstance } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import type { Payload } from "./implementation.ts";
import { measureDurationMs } from "./statistics.ts";

/** Makes one gated call of the operation `tool`, and resolves with its result. */
export type Adapter = (payload: Payload) => Promise<unknown>;

export async function startAdapters(
  harness: Harness,
  { proposer: client, admin, url }: CountersignInstance,
  cwd: string,
): Promise<Record<string, Adapter>> {
  const { token } = await admin.admin.issueToken("proposer");
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token };
  const payloadPath = join(cwd, "payload.json");

  const serverPath = fileURLToPath(
    new URL("../node_modules/.bin/mcp-server-filesystem", import.meta.url),
  );
  const gatewayArgs = ["--name", "files", "--gate", "write_file=tool"];
  const args = [cliPath, "mcp", ...gatewayArgs, "--", serverPath, cwd];
  const mcp = new Client({ name: "bench", version: "1.0.0" });
  await mcp.connect(
    new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }),
  );
  harness.registerCleanup(() => mcp.close());

  return {
    "`guard`": guard(async () => "done", { operation: "tool", target: "orders", client }),
    "`countersign run`, with a file": async (payload) => {
      await writeFile(payloadPath, JSON.stringify(payload));
      await runCli(["run", "--operation", "tool", "--again", "--file", payloadPath, "--", "true"], {
        env,
      });
    },
    "The MCP gateway": ({ lines }) =>
      mcp.callTool({
        name: "write_file",
        arguments: {
          path: payloadPath,
          content: lines.map((line) => line.note.padEnd(100)).join(""),
        },
      }),
    "The LangChain middleware": async (payload) => {
      const agent = createAgent({
        model: fakeModel()
          .respondWithTools([{ name: "order", args: payload }])
          .respond(new AIMessage("Ordered.")),
        tools: [tool(async () => "done", { name: "order", schema: z.looseObject({}) })],
        middleware: [
          countersignMiddleware({ operation: "tool", interruptOn: { order: true }, client }),
        ],
        checkpointer: new MemorySaver(),
      });
      const thread = { configurable: { thread_id: randomUUID() } };
      await agent.invoke({ messages: "Order it." }, thread);
      const { reviews } = await client.list({ limit: 1, brief: true });
      await client.wait((reviews[0] as Review).id);
      await agent.invoke(null, thread);
    },
  };
}

/**
 * Measures the time until the call's review is readable, and from its last approval to its result.
 */
export async function measureAdapter(
  { facts, copy }: CountersignInstance,
  call: () => Promise<unknown>,
): Promise<{ toReviewMs: number; toResultMs: number }> {
  const getNewestReview = async (): Promise<Review | undefined> =>
    (await facts.list({ limit: 1, brief: true })).reviews[0];
  const previousReview = await getNewestReview();
  const startedAt = performance.now();
  const result = call();
  let review = previousReview;
  while (!review || review.id === previousReview?.id)
    review = await Promise.race([
      sleep(5).then(getNewestReview),
      result.then(() =>
        Promise.reject(new Error("The gated call returned before its review was listed")),
      ),
    ]);
  const toReviewMs = performance.now() - startedAt;

  const { id, digest } = review;
  await facts.decide(id, { digest, role: "facts", verdict: "approve" });
  await sleep(300);
  const toResultMs = await measureDurationMs(() =>
    Promise.all([copy.decide(id, { digest, role: "copy", verdict: "approve" }), result]),
  );
  if ((await facts.get(id)).execution.status !== "succeeded")
    throw new Error(`Review ${id} did not run`);
  return { toReviewMs, toResultMs };
}
