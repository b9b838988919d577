import { fileURLToPath } from "node:url";
import { startNode } from "./cli.ts";

const serverPath = fileURLToPath(new URL("ledger-server.ts", import.meta.url));

/**
 * Sends `paths` at once to an API server whose heap is limited to 256 MB. Returns the status codes
 * or, if the server aborts, its fatal error.
 */
export async function requestWithBoundedHeap(
  databaseUrl: string,
  paths: string[],
): Promise<number[] | string> {
  const token = "the-bounded-heap-administrator";
  const server = startNode(["--max-old-space-size=256", serverPath, databaseUrl, token]);
  try {
    const [url] = await server.waitForOutput(/http:\S+/);
    const requests = paths.map(async (path) => {
      const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
      await response.arrayBuffer();
      return response.status;
    });
    return await Promise.all(requests).catch(
      async () => (await server.waitForOutput(/FATAL ERROR.*/))[0],
    );
  } finally {
    server.child.kill("SIGKILL");
    await server.ended;
  }
}
