import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

/** Creates a server of the current protocol revision, with one tool that appends "+" to a file. */
export function createCountingServer() {
  const server = new McpServer({ name: "counting", version: "1.0.0" });
  const inputSchema = z.object({
    file: z.string(),
    delayMs: z.number().optional(),
    shouldExit: z.boolean().optional(),
  });
  server.registerTool("count", { inputSchema }, async ({ file, delayMs, shouldExit }) => {
    appendFileSync(file, "+");
    if (shouldExit) process.exit(1);
    await setTimeout(delayMs);
    return { content: [{ type: "text", text: `token: ${process.env.COUNTERSIGN_TOKEN}` }] };
  });
  return server;
}

if (process.argv[2] === "stdio") serveStdio(createCountingServer);
