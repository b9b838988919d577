export type Fetch = (
  url: string,
  request: {
    method: string;
    headers: Record<string, string>;
    body?: string;
    redirect: "error";
    signal: AbortSignal;
  },
) => Promise<Pick<Response, "status" | "text">>;

/**
 * The subset of `fetch` that the client uses, on `node:http`. The built-in `fetch` takes longer to
 * load than a command takes to run, and twice the CPU per request. This module has no runtime
 * imports, because browsers load it too.
 */
export const nodeFetch: Fetch = (url, { method, headers, body, signal }) => {
  const { request } = process.getBuiltinModule(
    url.startsWith("https:") ? "node:https" : "node:http",
  ) as typeof import("node:http");
  return new Promise((resolve, reject) => {
    const rejectWithCause = (cause: Error): void => reject(new Error(cause.message, { cause }));
    const outgoing = request(url, { method, headers }, (response) => {
      let text = "";
      response
        .setEncoding("utf8")
        .on("data", (chunk: string) => (text += chunk))
        .on("end", () => resolve({ status: response.statusCode ?? 0, text: async () => text }))
        .on("error", rejectWithCause);
    });
    // The `signal` option of `request` costs several more listeners.
    signal.addEventListener("abort", () => outgoing.destroy(signal.reason));
    // Node adds this header by itself to a PUT or POST, but not to a DELETE.
    if (body !== undefined) outgoing.setHeader("content-length", Buffer.byteLength(body));
    outgoing.on("error", rejectWithCause).end(body);
  });
};
