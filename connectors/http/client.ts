import { addAbortListener } from "node:events";
import http from "node:http";
import https from "node:https";
import { TLSSocket } from "node:tls";
import type { Environment } from "../../domain/config/environment.ts";
import { readProxySettings } from "./proxy.ts";
import { type HttpResponse, readResponse } from "./response.ts";

export interface HttpRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: string;
}

/** The request provably did not reach the destination. */
export class NotSentError extends Error {}

/**
 * If a server closes an idle connection just as it is reused, the outcome is unknown. This timeout
 * makes the client close it first.
 */
const idleTimeoutMs = 1000;
/** The limit for a proxy's reply to CONNECT. Without it, Node applies `idleTimeoutMs`. */
const tunnelTimeoutMs = 60_000;

/** Keeps connections alive, follows no redirects and never retries a request. */
export class HttpClient {
  readonly #httpAgent: http.Agent;
  readonly #httpsAgent: https.Agent;

  /** `environment` supplies `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
  constructor(environment: Environment) {
    const proxyEnv = readProxySettings(environment);
    const options = { keepAlive: true, timeout: idleTimeoutMs, proxyEnv };
    this.#httpAgent = new http.Agent(options);
    this.#httpsAgent = new https.Agent(options);
  }

  async sendRequest(
    { method, url, headers, body }: HttpRequest,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const isSecure = url.protocol === "https:";
    const request = (isSecure ? https : http).request(url, {
      method,
      signal,
      timeout: tunnelTimeoutMs,
      agent: isSecure ? this.#httpsAgent : this.#httpAgent,
      headers: {
        accept: "application/json",
        "user-agent": "countersign",
        ...(body !== undefined && {
          "content-type": "application/json",
          "content-length": Buffer.byteLength(body),
        }),
        ...headers,
      },
    });
    const { promise, resolve, reject } = Promise.withResolvers<http.IncomingMessage>();
    const handleError = (error: Error): void => {
      const cause = error instanceof AggregateError ? error.errors[0] : error;
      const message = signal.aborted ? "timed out waiting for a response" : cause.message;
      reject(request.writableEnded ? new Error(message) : new NotSentError(message));
    };
    // A request that waits for a proxy tunnel emits no event when it is aborted.
    using _ = addAbortListener(signal, () => handleError(signal.reason));
    request
      .on("socket", (socket) => {
        // Writing only to an established connection guarantees that `NotSentError` means no bytes
        // were sent. A reused or tunnelled socket is already established.
        const readyEvent = socket instanceof TLSSocket ? "secureConnect" : "connect";
        if (socket.readyState === "open") request.end(body);
        else socket.once(readyEvent, () => request.end(body));
      })
      .on("response", resolve)
      .on("error", handleError)
      // A 101 Switching Protocols response closes the request without an error.
      .on("close", () => handleError(new Error("the connection closed without a response")));
    const response = await readResponse(await promise);
    // The path of a request to a forward proxy is an absolute URL.
    if (response.status === 407 && !request.path.startsWith("/"))
      throw new NotSentError("the proxy in HTTP_PROXY requires authentication (status 407)");
    return response;
  }

  close(): void {
    this.#httpAgent.destroy();
    this.#httpsAgent.destroy();
  }
}
