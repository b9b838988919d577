import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { findFreePort } from "../cli/dev/ports.ts";

export const destinationConcurrency = 5;
/** After this many effects, the destination throttles every request for a second. */
const effectsPerThrottle = 100;

export interface LimitedDestination {
  url: string;
  /** The applied versions of each target, in order. */
  versionsByTarget: Map<string, number[]>;
  counts: { effects: number; throttled: number; overloaded: number; peakConcurrency: number };
  startListening(): Promise<unknown>;
  /** Answers the requests in flight, and then refuses connections. */
  stopListening(): Promise<unknown>;
}

/** A service that takes 5 requests at once, answers 429 beyond that, throttles, and never deduplicates. */
export async function createLimitedDestination(
  responseDelayMs: number,
): Promise<LimitedDestination> {
  const port = await findFreePort();
  const versionsByTarget = new Map<string, number[]>();
  const counts = { effects: 0, throttled: 0, overloaded: 0, peakConcurrency: 0 };
  let activeCount = 0;
  let throttledUntil = 0;
  const server = createServer(async (request, response) => {
    const { version } = (await json(request)) as { version: number };
    // Closing a pooled connection just as a request is written to it would make that send `unknown`.
    response.setHeader("connection", "close");
    const isOverloaded = activeCount >= destinationConcurrency;
    if (isOverloaded || Date.now() < throttledUntil) {
      counts[isOverloaded ? "overloaded" : "throttled"] += 1;
      return void response.writeHead(429, { "retry-after": "1" }).end();
    }
    counts.peakConcurrency = Math.max(counts.peakConcurrency, ++activeCount);
    await sleep(responseDelayMs * (0.5 + Math.random()));
    activeCount -= 1;
    versionsByTarget.getOrInsert(request.url ?? "", []).push(version);
    if (++counts.effects % effectsPerThrottle === 0) throttledUntil = Date.now() + 1000;
    response.end("{}");
  });
  return {
    url: `http://127.0.0.1:${port}`,
    versionsByTarget,
    counts,
    startListening: () => once(server.listen(port, "127.0.0.1"), "listening"),
    stopListening: () => once(server.close(), "close"),
  };
}
