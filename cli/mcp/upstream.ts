import {
  type JSONRPCMessage,
  type JSONRPCRequest,
  type JSONRPCResponse,
  PROTOCOL_VERSION_META_KEY,
  type RequestId,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { generateId } from "../../client/countersign.ts";
import { NothingHappened } from "../../client/index.ts";
import { buildParameterHeaders } from "./parameter-headers.ts";
import { describeTransportRefusal, headerMismatchCode } from "./refusals.ts";

export type RequestParams = NonNullable<JSONRPCRequest["params"]>;
type PendingRequest = { resolve(response: JSONRPCResponse): void; reject(error: Error): void };

/** The MCP server behind the gateway. */
export class Upstream {
  /** Receives every message except the responses to `sendRequest`. */
  onmessage: (message: JSONRPCMessage) => void = () => {};
  readonly closed: Promise<void>;
  readonly transport: Transport;
  /** The input schema of each tool that the server has listed, by name. */
  readonly inputSchemas = new Map<string, Tool["inputSchema"]>();
  readonly #pendingRequests = new Map<RequestId | undefined, PendingRequest>();
  #isClosed = false;

  constructor(transport: Transport) {
    this.transport = transport;
    transport.onmessage = (message) => {
      // A schema has changed since it was listed.
      if ("error" in message && message.error.code === headerMismatchCode)
        this.inputSchemas.clear();
      if ("method" in message || !this.#pendingRequests.has(message.id)) this.onmessage(message);
      else this.#pendingRequests.get(message.id)?.resolve(message);
    };
    this.closed = new Promise((resolve) => {
      transport.onclose = () => {
        this.#isClosed = true;
        for (const { reject } of this.#pendingRequests.values())
          reject(new Error("The MCP server stopped before it answered."));
        resolve();
      };
    });
  }

  cacheInputSchemas(tools: Tool[]): void {
    for (const { name, inputSchema } of tools) this.inputSchemas.set(name, inputSchema);
  }

  /** Sends `message`, with the HTTP headers that its arguments require. */
  async send(message: JSONRPCMessage, onRequestStreamEnd?: () => void): Promise<void> {
    const params = "method" in message && message.method === "tools/call" && message.params;
    const headers =
      params && this.transport.hasPerRequestStream && params._meta?.[PROTOCOL_VERSION_META_KEY]
        ? buildParameterHeaders(await this.#fetchInputSchema(params), params.arguments)
        : undefined;
    await this.transport.send(message, { headers, onRequestStreamEnd });
  }

  /** Sends a request that originates in the gateway, with an ID that the client cannot cancel or reuse. */
  async sendRequest(method: string, params: RequestParams): Promise<JSONRPCResponse> {
    if (this.#isClosed) throw new NothingHappened("The MCP server has stopped.");
    const id = `countersign-${generateId()}`;
    try {
      return await new Promise((resolve, reject) => {
        this.#pendingRequests.set(id, { resolve, reject });
        const onRequestStreamEnd = (): void =>
          reject(new Error("The MCP server's response stream ended without a response."));
        this.send({ jsonrpc: "2.0", id, method, params }, onRequestStreamEnd).catch((error) => {
          const refusal = describeTransportRefusal(error);
          reject(refusal ? new NothingHappened(refusal) : error);
        });
      });
    } finally {
      this.#pendingRequests.delete(id);
    }
  }

  /** A client may call a tool that it listed before this gateway started. */
  async #fetchInputSchema(params: RequestParams): Promise<unknown> {
    const name = String(params.name);
    const _meta = { ...params._meta, progressToken: undefined };
    const cursors = new Set<unknown>();
    let cursor: unknown;
    while (!this.inputSchemas.has(name) && !cursors.has(cursor)) {
      cursors.add(cursor);
      // Without a schema the call is sent with no headers, and the server refuses it if it needs any.
      const response = await this.sendRequest("tools/list", { cursor, _meta }).catch(() => {});
      if (!response || "error" in response || !Array.isArray(response.result.tools)) break;
      this.cacheInputSchemas(response.result.tools);
      cursor = response.result.nextCursor;
    }
    return this.inputSchemas.get(name);
  }
}
