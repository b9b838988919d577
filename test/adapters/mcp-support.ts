import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { cliPath, createProposer, createTempDirectory } from "./support.ts";

export const currentRevisionOptions = { versionNegotiation: { mode: { pin: "2026-07-28" } } };

export async function createFixture() {
  const agent = await createProposer();
  const directory = createTempDirectory();
  const path = join(directory, "notes");
  writeFileSync(path, "x");
  const filesystemServerCommand = [resolve("node_modules/.bin/mcp-server-filesystem"), directory];
  async function connectGateway(
    flags: string[],
    { server = filesystemServerCommand, options = {}, env = {}, name = "notes" } = {},
  ) {
    const client = new Client({ name: "test", version: "1.0.0" }, options);
    const args = [cliPath, "mcp", "--name", name, ...flags, "--", ...server];
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args,
        env: { ...agent.env, ...env },
        stderr: "ignore",
      }),
    );
    onTestFinished(() => client.close());
    const callTool = async (name: string, args: any, options?: any) => {
      const result = await client.callTool({ name, arguments: args }, options);
      return { ...result, text: result.content.map((block: any) => block.text).join("\n") };
    };
    return { client, callTool };
  }
  // Each run of this edit makes the file longer.
  const appendEdit = { path, edits: [{ oldText: "x", newText: "x+" }] };
  return {
    ...agent,
    directory,
    path,
    appendEdit,
    connectGateway,
    readNotes: () => readFileSync(path, "utf8"),
  };
}

/** Serves `handleRequest` on loopback. `server` is the gateway's argument for it. */
export async function startHttpServer(handleRequest: (request: Request) => Promise<Response>) {
  const httpServer = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? await buffer(request) : undefined;
    const reply = await handleRequest(
      new Request(`http://${headers.host}/`, { method, headers, body }),
    );
    response
      .writeHead(reply.status, { ...Object.fromEntries(reply.headers), connection: "close" })
      .end(await reply.text());
  }).listen(0, "127.0.0.1");
  await once(httpServer, "listening");
  onTestFinished(() => void httpServer.close());
  return {
    server: [`http://127.0.0.1:${(httpServer.address() as AddressInfo).port}/`],
    stop: () => once(httpServer.close(), "close"),
  };
}
