import type {
  CallToolResult,
  JSONRPCMessage,
  JSONRPCRequest,
  RequestId,
  Tool,
  Transport,
} from "@modelcontextprotocol/client";
import type { Countersign } from "../../client/index.ts";
import { sleep } from "../../client/transport.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { callGatedTool, createToolError, describeGatedTool } from "./gated-tool.ts";
import type { GatewayOptions } from "./options.ts";
import { describeTransportRefusal } from "./refusals.ts";
import type { Upstream } from "./upstream.ts";

/** Time to claim and run after the wait for reviewers, before the client is told to repeat the call. */
const executionGracePeriodMs = 5000;

/**
 * Relays messages unchanged, so that client and server negotiate the protocol revision and
 * capabilities directly. It intercepts only `tools/list`, and `tools/call` for gated tools.
 */
export class Gateway {
  readonly #client: Transport;
  readonly #upstream: Upstream;
  readonly #countersign: Countersign;
  readonly #options: GatewayOptions;
  /** The client's requests that the server has yet to answer. */
  readonly #relayedRequests = new Map<RequestId | undefined, JSONRPCRequest>();
  /** The tools on every page of `tools/list` since its first. Undefined before that page. */
  #listedToolNames?: Set<string>;
  readonly #unansweredReviewIds = new Map<string, string>();
  readonly #activeCalls = new Map<
    Promise<unknown>,
    { id: RequestId; waitController: AbortController }
  >();

  constructor(
    client: Transport,
    upstream: Upstream,
    countersign: Countersign,
    options: GatewayOptions,
  ) {
    this.#client = client;
    this.#upstream = upstream;
    this.#countersign = countersign;
    this.#options = options;
    client.onmessage = (message) => this.#handleClientMessage(message);
    upstream.onmessage = (message) => this.#handleServerMessage(message);
  }

  /** Aborts every wait for a review, and lets the tools that have started finish and be reported. */
  async drain(): Promise<void> {
    this.#client.onmessage = undefined;
    for (const { waitController } of this.#activeCalls.values()) waitController.abort();
    await Promise.all(this.#activeCalls.keys());
  }

  #findOperation(name: string): string | undefined {
    const gate = this.#options.gate.find(({ tool }) => matchesAnyPattern([tool], name));
    return gate && (gate.operation ?? this.#options.operation);
  }

  #handleClientMessage(message: JSONRPCMessage): void {
    if ("method" in message) {
      if (message.method === "notifications/cancelled") {
        this.#relayedRequests.delete(message.params?.requestId as RequestId);
        for (const { id, waitController } of this.#activeCalls.values())
          if (id === message.params?.requestId) waitController.abort("cancelled");
      }
      const operation =
        message.method === "tools/call" && this.#findOperation(String(message.params?.name));
      if (operation) {
        // A call without an ID is not valid MCP, and is not forwarded either.
        if ("id" in message) void this.#handleGatedCall(message, operation);
        return;
      }
      if ("id" in message) this.#relayedRequests.set(message.id, message);
    }
    this.#upstream.send(message).catch((error: Error) => {
      if (!("method" in message && "id" in message)) return;
      this.#handleServerMessage({
        jsonrpc: "2.0",
        id: message.id,
        error: { code: -32603, message: describeTransportRefusal(error) ?? error.message },
      });
    });
  }

  #handleServerMessage(message: JSONRPCMessage): void {
    if (!("method" in message)) {
      const request = this.#relayedRequests.get(message.id);
      this.#relayedRequests.delete(message.id);
      const result = "result" in message ? message.result : {};
      if (request?.method === "initialize" && typeof result.protocolVersion === "string")
        this.#upstream.transport.setProtocolVersion?.(result.protocolVersion);
      if (request?.method === "tools/list" && Array.isArray(result.tools)) {
        const tools: Tool[] = result.tools;
        this.#upstream.cacheInputSchemas(tools);
        if (!request.params?.cursor) this.#listedToolNames = new Set();
        for (const { name } of tools) this.#listedToolNames?.add(name);
        const unmatchedPattern = !result.nextCursor && this.#findUnmatchedGate();
        if (unmatchedPattern) {
          const error = {
            code: -32603,
            message: `countersign mcp: --gate ${unmatchedPattern} names none of the server's tools.`,
          };
          this.#sendToClient({ jsonrpc: "2.0", id: message.id, error });
          return;
        }
        result.tools = tools.map((tool) =>
          this.#findOperation(tool.name) ? describeGatedTool(tool) : tool,
        );
      }
    }
    this.#sendToClient(message);
  }

  /** A misspelled `--gate` pattern would leave the intended tool ungated. */
  #findUnmatchedGate(): string | undefined {
    const names = this.#listedToolNames;
    return (
      names &&
      this.#options.gate.find(
        ({ tool }) =>
          tool !== "*" && !names.values().some((name) => matchesAnyPattern([tool], name)),
      )?.tool
    );
  }

  async #handleGatedCall({ id, params = {} }: JSONRPCRequest, operation: string): Promise<void> {
    const waitController = new AbortController();
    let link: string | undefined;
    const call = callGatedTool(this.#countersign, this.#upstream, params, {
      ...this.#options,
      operation,
      signal: waitController.signal,
      unansweredReviewIds: this.#unansweredReviewIds,
      onJoined: (reviewId) => {
        link = this.#countersign.link(reviewId);
      },
    }).finally(() => this.#activeCalls.delete(call));
    this.#activeCalls.set(call, { id, waitController });

    const responseTimeoutMs = Math.min(this.#options.timeout + executionGracePeriodMs, 2 ** 31 - 1);
    const handleTimeout = (): CallToolResult => {
      waitController.abort();
      const state = link
        ? `It has not finished. The review is at ${link}`
        : "Countersign has not answered.";
      return createToolError(
        `${state}\nRepeat the same call to get its result; it will not run twice.`,
      );
    };
    const timerController = new AbortController();
    const result = await Promise.race([
      call,
      sleep(responseTimeoutMs, timerController.signal).then(handleTimeout),
    ]);
    timerController.abort();
    // Revision 2026-07-28 requires the result's type, and earlier ones allow it.
    if (waitController.signal.reason !== "cancelled")
      this.#sendToClient({ jsonrpc: "2.0", id, result: { ...result, resultType: "complete" } });
  }

  #sendToClient(message: JSONRPCMessage): void {
    // A send fails if the client has disconnected, which `serveGateway` detects through `onclose`.
    this.#client.send(message).catch(() => {});
  }
}
