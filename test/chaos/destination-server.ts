import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { findFreePort } from "../../cli/dev/ports.ts";
import { Random } from "../simulation/random.ts";

export interface Effect {
  review: string;
  operationId: string;
  payload: unknown;
  at: number;
  /** Set if the action runs as a job. */
  job?: { endsAt: number; status: "succeeded" | "failed" };
}

const sendTimeoutMs = 3000;
const maxJobDurationMs = 4000;

const firstSendFaults = {
  none: 76,
  slow: 8,
  refused: 2,
  dropped: 2,
  held: 3,
  "applied, then dropped": 3,
  "applied, then 500": 3,
  "applied, then 429": 3,
};

export type DestinationServer = Awaited<ReturnType<typeof startDestinationServer>>;

/** Serves the destinations and logs their effects. Only `deduplicating` hides a repeated send. */
export async function startDestinationServer(seed: string) {
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const effects: Effect[] = [];
  const [appliedOperationIds, fencedOperationIds, seenReviewIds] = [
    new Set<string>(),
    new Set<string>(),
    new Set<string>(),
  ];
  const heldRequests: Promise<unknown>[] = [];
  const faults: Record<string, number> = {};
  // Each destination injects every fault once before choosing randomly, so that a short run
  // covers them all.
  const untriedFaults: Record<string, string[]> = {};
  const sendEvents = new EventEmitter();
  const lookupRandom = new Random(`${seed}/lookups`);
  let unavailableUntil = 0;
  const countFault = (fault: string) => {
    faults[fault] = (faults[fault] ?? 0) + 1;
  };

  function planJob(review: string): Effect["job"] {
    const random = new Random(`${seed}/job/${review}`);
    const status = random.nextBoolean(0.35) ? "failed" : "succeeded";
    return { endsAt: Date.now() + maxJobDurationMs * random.nextFraction(), status };
  }

  /** A faulty response claims success, so that a product which trusts it reports a wrong outcome. */
  function handlePoll(operationId: string, response: ServerResponse) {
    const { endsAt, status } = effects.find((effect) => effect.operationId === operationId)!.job!;
    if (lookupRandom.nextBoolean(0.8))
      return response.end(JSON.stringify({ status: Date.now() < endsAt ? "running" : status }));
    countFault("faulty poll response");
    const [httpStatus, body] = lookupRandom.pickOne([
      [200, '{"status":"succeeded"'],
      [303, '{"status":"succeeded"}'],
      [500, '{"status":"succeeded"}'],
    ] as const);
    response.writeHead(httpStatus).end(body);
  }

  function applyEffect(kind: string, effect: Omit<Effect, "at">) {
    if (fencedOperationIds.has(effect.operationId)) return false;
    if (kind === "deduplicating" && appliedOperationIds.has(effect.operationId)) return true;
    appliedOperationIds.add(effect.operationId);
    effects.push({
      ...effect,
      at: Date.now(),
      job: kind === "job" ? planJob(effect.review) : undefined,
    });
    return true;
  }

  async function handleSend(kind: string, effect: Omit<Effect, "at">, response: ServerResponse) {
    if (Date.now() < unavailableUntil) {
      countFault("503 with Retry-After");
      return response.writeHead(503, { "retry-after": "1" }).end();
    }
    const random = new Random(`${seed}/send/${effect.review}`);
    untriedFaults[kind] ??= Object.keys(firstSendFaults);
    const fault = seenReviewIds.has(effect.review)
      ? "none"
      : (untriedFaults[kind].pop() ?? random.pickWeighted(firstSendFaults));
    seenReviewIds.add(effect.review);
    sendEvents.emit("send");
    if (fault !== "none" && fault !== "slow") countFault(fault);
    if (fault === "refused") return response.writeHead(422).end();
    if (fault === "dropped") return response.destroy();
    if (fault === "held") {
      const delay = sleep(sendTimeoutMs + 6000 * random.nextFraction());
      heldRequests.push(delay);
      await delay;
    }
    if (!applyEffect(kind, effect)) return response.writeHead(403).end();
    if (fault === "applied, then dropped") return response.destroy();
    if (fault === "slow") await sleep(sendTimeoutMs / 3);
    if (kind === "job") response.setHeader("location", `/jobs/${effect.operationId}`);
    response.writeHead(Number(/\d+/.exec(fault)?.[0] ?? (kind === "job" ? 202 : 200))).end("{}");
  }

  async function handleRequest(request: IncomingMessage, response: ServerResponse) {
    const [, kind = "", name = ""] = request.url!.split("/");
    const body = await text(request);
    const respondWithStatus = (status: string) =>
      response.end(JSON.stringify({ id: name, status }));
    if (kind === "jobs") return handlePoll(name, response);
    if (kind === "fences") {
      fencedOperationIds.add(name);
      return respondWithStatus("fenced");
    }
    if (kind === "operations") {
      if (lookupRandom.nextBoolean(0.85))
        return respondWithStatus(appliedOperationIds.has(name) ? "applied" : "absent");
      countFault("malformed lookup response");
      return response.end(lookupRandom.pickOne(["[]", "<h1>Please sign in</h1>"]));
    }
    const operationId = String(request.headers["idempotency-key"]);
    await handleSend(kind, { review: name, operationId, payload: JSON.parse(body) }, response);
  }

  const server = createServer((request, response) =>
    // A killed worker leaves an incomplete request.
    handleRequest(request, response).catch(() => response.destroy()),
  );
  const startListening = () => once(server.listen(port, "127.0.0.1"), "listening");
  const stopServer = async () => {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  };
  await startListening();

  const buildStatusMatcher = (status: string) => ({ "/id": "{operationId}", "/status": status });
  const lookup = {
    url: `${url}/operations/{operationId}`,
    match: buildStatusMatcher("applied"),
    absent: buildStatusMatcher("absent"),
  };
  const fence = { url: `${url}/fences/{operationId}`, match: buildStatusMatcher("fenced") };
  const capabilities = {
    plain: {},
    lookup: { lookup },
    deduplicating: { deduplicatesFor: "1h" },
    job: {
      job: {
        success: { "/status": "succeeded" },
        failure: { "/status": "failed" },
        pollInterval: "1s",
      },
    },
    fencing: { lookup, fence, fenceAfter: "5s" },
  };
  return {
    definitions: Object.fromEntries(
      Object.entries(capabilities).map(([kind, options]) => [
        kind,
        {
          type: "http" as const,
          url: `${url}/${kind}/{reviewId}`,
          timeout: `${sendTimeoutMs}ms`,
          retryableStatuses: [503],
          ...options,
        },
      ]),
    ),
    effects,
    faults,
    applyEffect,
    hasApplied: (operationId = "") => appliedOperationIds.has(operationId),
    /** Resolves when a send next arrives, or after two seconds without one. */
    waitForNextSend: () =>
      once(sendEvents, "send", { signal: AbortSignal.timeout(2000) }).catch(() => {}),
    waitForHeldRequests: () => Promise.all(heldRequests),
    throttleSends(durationMs: number) {
      unavailableUntil = Date.now() + durationMs;
    },
    async refuseConnections(durationMs: number) {
      await stopServer();
      await sleep(durationMs);
      await startListening();
    },
    stop: stopServer,
  };
}
