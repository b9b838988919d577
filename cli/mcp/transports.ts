import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { spawn } from "cross-spawn";
import { fetchWithExactNumbers, mapLines, maskNumbers, unmaskNumbers } from "./exact-numbers.ts";

const exitTimeoutMs = 2000;

export interface ServerConnection {
  transport: Transport;
  /** Ends the server's process, if the gateway started one. */
  stopServer?(): Promise<void>;
}

/** Newline-delimited JSON-RPC on a pair of streams. The framing is the same for either peer. */
export function createStdioTransport(input: Readable, output: Writable): Transport {
  const unmaskedOutput = new Writable({
    // The SDK writes one whole message at a time.
    write: (line: Buffer, _encoding, callback) =>
      void output.write(unmaskNumbers(line.toString()), callback),
  });
  const maskedInput = Readable.from(mapLines(input, maskNumbers));
  // The transport reports these errors while it is open, and they do not matter afterwards.
  for (const stream of [maskedInput, output]) stream.on("error", () => {});
  return new StdioServerTransport(maskedInput, unmaskedOutput);
}

/** `command` is the URL of a Streamable HTTP server, or the program that starts a server on stdio. */
export async function connectToServer([
  command = "",
  ...args
]: string[]): Promise<ServerConnection> {
  if (/^https?:\/\//.test(command)) {
    const token = process.env.MCP_BEARER_TOKEN;
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    const options = { requestInit: { headers }, fetch: fetchWithExactNumbers };
    return { transport: new StreamableHTTPClientTransport(new URL(command), options) };
  }
  // With COUNTERSIGN_TOKEN, a tool that runs commands could propose and report as the gateway.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith("COUNTERSIGN_")),
  );
  // The SDK's `StdioClientTransport` gives no access to a message's text.
  const child = spawn(command, args, {
    env,
    stdio: ["pipe", "pipe", "inherit"],
    windowsHide: true,
  });
  const exited = new Promise((resolve) => child.once("exit", () => resolve(true)));
  await once(child, "spawn");
  const { stdin, stdout } = child;
  return {
    transport: createStdioTransport(stdout, stdin),
    // The shutdown sequence that MCP specifies for stdio.
    async stopServer() {
      stdin.end();
      for (const signal of ["SIGTERM", "SIGKILL"] as const) {
        if (await Promise.race([exited, sleep(exitTimeoutMs, false, { ref: false })])) break;
        child.kill(signal);
      }
      stdout.destroy();
    },
  };
}
