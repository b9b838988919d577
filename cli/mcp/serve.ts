import { Countersign } from "../../client/index.ts";
import { Problem } from "../../domain/problem.ts";
import { exitCodes } from "../exit-codes.ts";
import { waitForInterrupt } from "../interrupt.ts";
import { readOptions } from "../option-validation.ts";
import { printToStderr, sanitizeLine } from "../output/terminal.ts";
import { Gateway } from "./gateway.ts";
import { GatewayOptions } from "./options.ts";
import { connectToServer, createStdioTransport } from "./transports.ts";
import { Upstream } from "./upstream.ts";

/** `countersign mcp`: serves stdin and stdout until either peer disconnects. Returns the exit code. */
export async function serveGateway(serverCommand: string[], rawOptions: unknown): Promise<number> {
  const options = readOptions(GatewayOptions, rawOptions);
  // Few retries, so that the model is told of an outage well before the MCP client times out.
  const countersign = new Countersign({ retries: 3 });
  const { transport: upstreamTransport, stopServer } = await connectToServer(serverCommand).catch(
    (error) => {
      throw new Problem("invalid", `The MCP server could not be started: ${error.message}.`);
    },
  );
  const upstream = new Upstream(upstreamTransport);
  const clientTransport = createStdioTransport(process.stdin, process.stdout);
  const gateway = new Gateway(clientTransport, upstream, countersign, options);
  const clientClosed = new Promise<void>((resolve) => {
    clientTransport.onclose = resolve;
  });
  for (const endpoint of [clientTransport, upstreamTransport])
    endpoint.onerror = ({ message }) => printToStderr(`countersign: ${sanitizeLine(message)}`);
  await upstreamTransport.start();
  await clientTransport.start();

  const exitCode = await Promise.race([
    Promise.race([clientClosed, waitForInterrupt()]).then(() => exitCodes.ok),
    upstream.closed.then(() => exitCodes.error),
  ]);
  await gateway.drain();
  await Promise.all([upstreamTransport.close(), clientTransport.close()]);
  await stopServer?.();
  process.stdin.destroy();
  return exitCode;
}
