import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

// An MCP server that never parses a number: it logs each request's text, and answers with fixed text.

export const exactResult =
  '{"content":[{"type":"text","text":"Created"}],"structuredContent":{"id":9007199254740993,"ratio":1.0}}';

export function respondExactly(request: string, logPath: string) {
  appendFileSync(logPath, `${request}\n`);
  return `{"jsonrpc":"2.0","id":${/"id":("[^"]*"|\d+)/.exec(request)![1]},"result":${exactResult}}`;
}

if (import.meta.main)
  for await (const line of createInterface({ input: process.stdin }))
    console.log(`a log line with one " in it\n${respondExactly(line, process.argv[2]!)}`);
