import { setTimeout as sleep } from "node:timers/promises";
import type { Review } from "../../domain/api/review.ts";
import { Random } from "../simulation/random.ts";
import { checkInvariants, type Evidence, isQuiescent } from "./checker.ts";
import { type RegisterCleanup, startCluster } from "./cluster.ts";
import { type DestinationServer, startDestinationServer } from "./destination-server.ts";
import { faults, planFaults } from "./faults.ts";
import {
  type ClientLog,
  type Clients,
  createClients,
  runScenario,
  scenarioWeights,
} from "./scenarios.ts";

export interface Options {
  reviews: number;
  faults: number;
  seed: string;
  database: string;
  signal?: AbortSignal;
  onProgress?(line: string): void;
}

const maxConcurrentReviews = 150;
/**
 * Timeout for a review to become quiescent. The sweep recovers a lost fan-out signal after 60 s.
 */
const quiescenceTimeoutMs = 180_000;

export async function runChaos(options: Options) {
  const cleanups: (() => unknown)[] = [];
  try {
    return await runOnCluster(options, (callback) => cleanups.unshift(callback));
  } finally {
    for (const callback of cleanups) await callback();
  }
}

async function runOnCluster(options: Options, registerCleanup: RegisterCleanup) {
  const { reviews, seed, database, signal, onProgress } = options;
  const destinationServer = await startDestinationServer(seed);
  registerCleanup(destinationServer.stop);
  const cluster = await startCluster(database, registerCleanup);
  const clients = await createClients(cluster.urls, destinationServer);
  const random = new Random(seed);
  const clientLogs: ClientLog[] = [];
  const activeReviewIds = new Set<string>();
  const injectedFaults: Record<string, number> = {};
  const timeouts: string[] = [];

  const progressTimer = setInterval(() => {
    const injectedCount = Object.values(injectedFaults).reduce((sum, count) => sum + count, 0);
    onProgress?.(
      `${clientLogs.length - activeReviewIds.size}/${reviews} reviews done, ${activeReviewIds.size} in progress, ${injectedCount}/${options.faults} faults, ${destinationServer.effects.length} effects`,
    );
  }, 5000);
  registerCleanup(() => clearInterval(progressTimer));
  const waitUntil = async (predicate: () => boolean) => {
    while (!predicate()) await sleep(10, undefined, { signal });
  };

  function waitForQuiescence(clientLog: ClientLog) {
    const isDone = (review: Review) =>
      isQuiescent(clientLog, review, destinationServer.hasApplied(review.execution.operationId));
    return clients.admin
      .wait(clientLog.id, { until: isDone, timeout: quiescenceTimeoutMs, signal })
      .catch(({ message }) =>
        timeouts.push(`${clientLog.scenario}, to ${clientLog.destination}: ${message}`),
      );
  }

  async function runReview(id: string) {
    const reviewRandom = new Random(`${seed}/${id}`);
    const scenario = reviewRandom.pickWeighted(scenarioWeights);
    const destination =
      scenario === "run by the caller" || scenario.startsWith("call")
        ? "caller"
        : reviewRandom.pickOne(Object.keys(destinationServer.definitions));
    const clientLog: ClientLog = {
      id,
      scenario,
      destination,
      decisions: [],
      expectedStatus: "approved",
    };
    clientLogs.push(clientLog);
    activeReviewIds.add(id);
    await runScenario(clientLog, clients, destinationServer, reviewRandom).catch((error) => {
      clientLog.unexpectedError = error.message;
    });
    await waitForQuiescence(clientLog);
    activeReviewIds.delete(id);
  }

  /** Starts reviews up to `reviewCount`. Stops after a timeout, which fails the run. */
  async function generateLoad(reviewCount: number) {
    while (clientLogs.length < reviewCount && timeouts.length === 0) {
      await waitUntil(() => activeReviewIds.size < maxConcurrentReviews);
      void runReview(`E${clientLogs.length + 1}`);
      await sleep(20 * random.nextFraction());
    }
  }

  const plan = planFaults(options.faults, database, new Random(`${seed}/faults`));
  for (const [index, name] of plan.entries()) {
    await generateLoad(Math.ceil((reviews * (index + 1)) / (plan.length + 1)));
    await sleep(500 * random.nextFraction(), undefined, { signal });
    // If there is no workflow to inject the fault into, start one more review.
    while (
      timeouts.length === 0 &&
      !(await faults[name]![1]({ cluster, clients, destinationServer, random, activeReviewIds }))
    )
      await generateLoad(clientLogs.length + 1).then(() => signal?.throwIfAborted());
    if (timeouts.length === 0) injectedFaults[name] = (injectedFaults[name] ?? 0) + 1;
  }
  await generateLoad(reviews);
  await waitUntil(() => activeReviewIds.size === 0);

  // Once every held request has been applied, a lookup must find its effect.
  await destinationServer.waitForHeldRequests();
  const lookupClientLogs = clientLogs.filter(({ destination }) => destination === "lookup");
  for (const clientLog of lookupClientLogs)
    if (timeouts.length === 0) await waitForQuiescence(clientLog);
  signal?.throwIfAborted();

  const evidence = await collectEvidence(clientLogs, clients, destinationServer);
  const unexpectedExits = [...cluster.servers, ...cluster.workers].flatMap(
    (child) => child.unexpectedExits,
  );
  const findings = {
    ...checkInvariants(evidence),
    "reviews that timed out": timeouts,
    "unexpected process exits": unexpectedExits,
  };
  return { evidence, findings, injectedFaults, destinationFaults: destinationServer.faults };
}

async function collectEvidence(
  clientLogs: ClientLog[],
  { admin }: Clients,
  destinationServer: DestinationServer,
) {
  const evidenceById = new Map<string, Evidence>(
    clientLogs.map((clientLog) => [clientLog.id, { clientLog, events: [], effects: [] }]),
  );
  for await (const review of admin.listAll({ brief: true, limit: 200 }))
    evidenceById.get(review.id)!.review = review;
  for (let after: string | undefined, more = true; more;) {
    const page = await admin.events({ after, limit: 1000 });
    for (const { review, event } of page.events)
      if (review) evidenceById.get(review.id)!.events.push(event as Evidence["events"][number]);
    ({ next: after, more } = page);
  }
  for (const effect of destinationServer.effects)
    evidenceById.get(effect.review)!.effects.push(effect);
  return [...evidenceById.values()];
}
