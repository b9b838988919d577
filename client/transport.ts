import { CountersignError } from "./error.ts";
import { type Fetch, nodeFetch } from "./node-fetch.ts";

export interface ClientOptions {
  /** By default `COUNTERSIGN_URL`, or else the address of `countersign dev`. */
  url?: string;
  /** By default `COUNTERSIGN_TOKEN`. */
  token?: string;
  /** The maximum number of retries after a lost response or an outage. By default 5, over about 6 seconds. */
  retries?: number;
  headers?: Record<string, string>;
  fetch?: typeof fetch;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface RequestOptions extends CallOptions {
  body?: unknown;
  query?: Record<string, string | number | boolean | string[] | undefined>;
  retries?: number;
  /** With false, `signal` only prevents retries: a request in flight completes. */
  isAbortable?: boolean;
}

export const defaultPort = 7420;

const defaultFetch: Fetch = globalThis.process?.versions?.node
  ? nodeFetch
  : (...request) => fetch(...request);

/** Longer than the server's slowest read of a source (`standard`) and its longest poll (`longPoll`). */
const requestTimeoutMs = { standard: 30_000, longPoll: 75_000 };

/** Sends requests with retries. These are safe: every write has an idempotency key or replaces a whole value. */
export class Transport {
  readonly url: string;
  readonly #options: ClientOptions;
  readonly #headers: Record<string, string>;

  constructor(options: ClientOptions = {}) {
    const environment = globalThis.process?.env ?? {};
    const token = (options.token ?? environment.COUNTERSIGN_TOKEN)?.trim();
    this.url = (
      options.url ??
      (environment.COUNTERSIGN_URL || `http://127.0.0.1:${defaultPort}`)
    ).replace(/\/+$/, "");
    if (!/^https?:\/\/[^/@]+(\/|$)/.test(this.url)) {
      throw new CountersignError(
        "invalid",
        "Countersign's URL must start with http:// or https://, and must not contain credentials.",
      );
    }
    if (token && !/^[!-~]+$/.test(token))
      throw new CountersignError(
        "invalid",
        "The token must contain only printable ASCII characters, without spaces.",
      );
    this.#options = options;
    this.#headers = { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) };
  }

  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const { signal, query = {}, retries = this.#options.retries ?? 5 } = options;
    const url = this.#buildUrl(path, query);
    const body = options.body === undefined ? undefined : toJson(options.body);
    for (let retryCount = 0; ; retryCount += 1) {
      try {
        return await this.#sendOnce(
          method,
          url,
          body,
          query.wait ? requestTimeoutMs.longPoll : requestTimeoutMs.standard,
          options.isAbortable === false ? undefined : signal,
        );
      } catch (error) {
        if (!(error instanceof CountersignError && error.isTransient) || retryCount >= retries)
          throw error;
        await sleep(Math.min(200 * 2 ** retryCount, 5000) * (0.75 + Math.random() / 2), signal);
      }
    }
  }

  async #sendOnce<T>(
    method: string,
    url: string,
    body: string | undefined,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<T> {
    signal?.throwIfAborted();
    const requestController = new AbortController();
    const abortRequest = (): void =>
      requestController.abort(new Error(`request timed out after ${timeoutMs} ms`));
    const timer = setTimeout(abortRequest, timeoutMs);
    signal?.addEventListener("abort", abortRequest);
    let status: number;
    let text: string;
    try {
      const headers = body
        ? { ...this.#headers, "content-type": "application/json" }
        : this.#headers;
      const response = await (this.#options.fetch ?? defaultFetch)(url, {
        method,
        headers,
        body,
        redirect: "error",
        signal: requestController.signal,
      });
      status = response.status;
      text = await response.text();
    } catch (error) {
      signal?.throwIfAborted();
      throw this.#createNetworkError(error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abortRequest);
    }

    const responseBody = status < 300 && tryParseJson(text);
    if (responseBody) return responseBody as T;
    throw this.#createResponseError(status, text);
  }

  /** Yields the body of a `GET` as it arrives. It is not retried, and throws if the body is cut short. */
  async *stream(
    path: string,
    mediaType: string,
    { query = {}, signal }: Pick<RequestOptions, "query" | "signal">,
  ): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    const throwNetworkError = (error: unknown): never => {
      signal?.throwIfAborted();
      throw this.#createNetworkError(error);
    };
    const response = await (this.#options.fetch ?? fetch)(this.#buildUrl(path, query), {
      method: "GET",
      headers: this.#headers,
      redirect: "error",
      signal,
    }).catch(throwNetworkError);
    const { status, headers, body } = response;
    if (status !== 200 || !body || !headers.get("content-type")?.startsWith(mediaType))
      throw this.#createResponseError(status, await response.text().catch(throwNetworkError));
    // Safari cannot iterate over a stream.
    const reader = body.getReader();
    try {
      for (;;) {
        const { done, value } = await reader.read().catch(throwNetworkError);
        if (done) return;
        yield value;
      }
    } finally {
      await reader.cancel().catch(() => {});
    }
  }

  #buildUrl(path: string, query: NonNullable<RequestOptions["query"]>): string {
    const queryEntries = Object.entries(query).flatMap(([name, value]) =>
      [value ?? []].flat().map((item) => [name, String(item)]),
    );
    return `${this.url}${path}${queryEntries.length > 0 ? `?${new URLSearchParams(queryEntries)}` : ""}`;
  }

  #createNetworkError(error: unknown): CountersignError {
    const { message, cause } = error as Error & { cause?: { code?: string; message?: string } };
    const reason = cause?.code ?? cause?.message ?? message;
    return new CountersignError(
      "unreachable",
      `Countersign cannot be reached at ${this.url}: ${reason}.`,
      undefined,
      { cause: error },
    );
  }

  #createResponseError(status: number, text: string): CountersignError {
    if (status >= 300 && status < 400) {
      return new CountersignError(
        "unreachable",
        `${this.url} returned a redirect (HTTP ${status}). Set the URL to Countersign's own address.`,
        status,
      );
    }
    const problem = tryParseJson(text);
    if (problem?.code && problem.detail)
      return new CountersignError(problem.code, problem.detail, status);
    const code = status === 429 ? "rate-limited" : status >= 500 ? "unavailable" : "invalid";
    return new CountersignError(
      code,
      `${this.url} returned HTTP ${status} with a body that is not a Countersign response.`,
      status,
    );
  }
}

function tryParseJson(
  text: string,
): { code?: CountersignError["code"]; detail?: string } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `JSON.stringify` would silently turn a `Map`, a `Blob` or an invalid date into `{}` or `null`, and reviewers would approve that. */
export function toJson(body: unknown): string {
  return JSON.stringify(body, function (this: Record<string, unknown>, key, value: unknown) {
    if (isJsonSerializable(value, this, key)) return value;
    throw new CountersignError("invalid", `The value of "${key}" has no JSON form.`);
  });
}

function isJsonSerializable(value: unknown, parent: Record<string, unknown>, key: string): boolean {
  if (value === undefined) return !Array.isArray(parent);
  if (value === null) return !(parent[key] instanceof Date);
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (Array.isArray(value)) return true;
  // Not compared with `Object.prototype`, which differs from one realm to the next.
  const prototype = Object.getPrototypeOf(value);
  if (!prototype || !Object.getPrototypeOf(prototype)) return true;
  return (
    Object.prototype.toString.call(value) === "[object Object]" && Object.keys(value).length > 0
  );
}

export function sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const settlePromise = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", settlePromise);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(settlePromise, delayMs);
    signal?.addEventListener("abort", settlePromise);
  });
}

/** Template tag that encodes each interpolated value as one URL path segment. */
export function encodePath(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  const segments = values.map((value) => {
    if (/^\.{0,2}$/.test(String(value)))
      throw new CountersignError("invalid", `"${value}" is not an ID.`);
    return encodeURIComponent(value);
  });
  return String.raw(parts, ...segments);
}
