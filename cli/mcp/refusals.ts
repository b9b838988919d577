import { InsufficientScopeError, SdkHttpError, type Tool } from "@modelcontextprotocol/client";

/** The JSON-RPC error code for `Mcp-*` headers that disagree with the request's body. */
export const headerMismatchCode = -32020;

/** Not 408, 409 or 429, which a server may send after the tool has acted. */
const refusalStatuses = [400, 401, 403, 404, 405, 406, 413, 415, 431];
const connectionErrorCodes = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

/** Describes an error of the HTTP transport, if it proves that the request reached no tool. */
export function describeTransportRefusal(error: Error): string | undefined {
  const status = error instanceof SdkHttpError ? error.status : undefined;
  if (error instanceof InsufficientScopeError || status === 401 || status === 403)
    return `The MCP server answered HTTP ${status ?? 403}. Check the gateway's MCP_BEARER_TOKEN.`;
  if (status && refusalStatuses.includes(status))
    return `The MCP server answered HTTP ${status}. ${error.message}`;
  const code = (error.cause as NodeJS.ErrnoException | undefined)?.code ?? "";
  return connectionErrorCodes.includes(code)
    ? `The MCP server cannot be reached: ${code}.`
    : undefined;
}

/** Whether `text` is an official SDK's error for a call that it refused before it ran the tool. */
export function isSdkRefusal(text: string, name: string, schema?: Tool["inputSchema"]): boolean {
  const message = text.replace(/^MCP error -32602: /, "");
  // Python words a tool's own validation errors alike, but they name another model than the arguments'.
  const pythonMatch = /^Error executing tool (\S+): \d+ validation errors? for (\S+)\n/.exec(text);
  return (
    message.startsWith("Input validation error: ") ||
    [`Tool ${name} not found`, `Tool ${name} disabled`, `Unknown tool: ${name}`].includes(
      message,
    ) ||
    (pythonMatch?.[1] === name && pythonMatch[2] === (schema?.title ?? `${name}Arguments`))
  );
}
