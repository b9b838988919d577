import { createInterface } from "node:readline";

// An MCP server on stdio whose tools, `first` and `last`, are listed on one page each.

function buildResult({ method, params }) {
  if (method === "initialize") {
    const serverInfo = { name: "paginated", version: "1.0.0" };
    return { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo };
  }
  const tools = [{ name: params?.cursor ?? "first", inputSchema: { type: "object" } }];
  return { tools, nextCursor: params?.cursor ? undefined : "last" };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.id !== undefined)
    console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, result: buildResult(request) }));
}
