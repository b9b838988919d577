import type { Client } from "@temporalio/client";
import { pino } from "pino";
import { afterAll, afterEach, beforeAll } from "vitest";
import { pollJob } from "../../activities/poll.ts";
import { runWorkflowCommand } from "../../activities/progress.ts";
import { publishAction } from "../../activities/publish.ts";
import { reconcileOutcome } from "../../activities/reconcile.ts";
import { Countersign } from "../../client/index.ts";
import { createDestinationPool } from "../../connectors/destination-pool.ts";
import { SourceReader } from "../../connectors/source-reader.ts";
import { Configuration } from "../../domain/config/configuration.ts";
import { formatIsoTime, parseDurationMs } from "../../domain/values.ts";
import { applyConfiguration, type Ledger, openLedger } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";
import { startDatabases } from "./database.ts";
import { startDestination, type TestDestination } from "./destination.ts";
import {
  type Clients,
  createClients,
  createScenario,
  initialFacts,
  listingPolicy,
  type PrincipalId,
  testPrincipals,
} from "./scenario.ts";

export const adminToken = "the-test-administrator";
export const callerDestination = { type: "caller", lease: "5m" };

/** Every signal fails, so a review advances only when its test calls `runWorkflow()`. */
const unavailableTemporal = {
  options: { namespace: "default" },
  withDeadline: () => Promise.reject(new Error("These tests run without Temporal.")),
} as unknown as Client;

const maxWorkflowSteps = 20;

export interface ScenarioOptions {
  policy?: object;
  /** Overrides for the test destination's definition, or a complete definition if it has `type`. */
  destination?: object;
  operation?: object;
  /** Additional policies, operations and sources. */
  more?: { policies?: object; operations?: object; sources?: object };
  proposal?: object;
  proposer?: PrincipalId;
}

/**
 * Registers the hooks for one test file: a ledger with a fake clock, the real API server, the real
 * activities and an HTTP destination.
 */
export function setUpLedger() {
  let now = Date.parse("2030-05-01T09:00:00Z");
  let elapsedMs = 0;
  const clock = {
    now: () => now,
    advance(duration: string) {
      now += parseDurationMs(duration);
      elapsedMs += parseDurationMs(duration);
    },
    /** Moves the clock in either direction, as a correction does. */
    step(offsetMs: number) {
      now += offsetMs;
    },
    getTimeAfter: (duration: string) => formatIsoTime(now + parseDurationMs(duration)),
  };
  const clients = {} as Clients;
  const log = pino({ level: process.env.TEST_LOG_LEVEL ?? "silent" });
  const destinations = createDestinationPool({});
  const sharedServices = {
    temporal: unavailableTemporal,
    log,
    environment: {},
    adminToken,
    destinations,
  };
  const modifiedPrincipalIds = new Set<string>();
  const resources = {} as {
    url: string;
    ledger: Ledger;
    site: TestDestination;
    server: Awaited<ReturnType<typeof createServer>>;
    databases: Awaited<ReturnType<typeof startDatabases>>;
  };
  const getServices = () => ({ ...sharedServices, ledger: resources.ledger });

  const injectRequest = async (url, { method, headers, body }) => {
    const response = await resources.server.inject({ url, method, headers, body });
    return new Response(response.body, { status: response.statusCode });
  };
  const createClient = (token: string) =>
    new Countersign({
      url: "http://localhost",
      token,
      retries: 0,
      fetch: injectRequest as typeof fetch,
    });
  const startServer = async () => {
    resources.ledger = await openLedger(resources.url, {
      now: clock.now,
      monotonicNow: () => elapsedMs,
      sources: new SourceReader({}),
    });
    resources.server = await createServer(getServices());
  };
  const stopServer = async () => {
    await resources.server.close();
    await resources.ledger.close();
  };

  beforeAll(async () => {
    [resources.databases, resources.site] = await Promise.all([
      startDatabases(),
      startDestination(),
    ]);
    resources.url = await resources.databases.create();
    await startServer();
    Object.assign(clients, await createClients(createClient, createClient(adminToken)));
  });
  afterEach(async () => {
    for (const principalId of modifiedPrincipalIds)
      await clients.admin.admin.putPrincipal(principalId, testPrincipals[principalId]);
    modifiedPrincipalIds.clear();
  });
  afterAll(async () => {
    await stopServer();
    await Promise.all([destinations.close(), resources.site.stop(), resources.databases.stop()]);
  });

  function buildConfiguration({
    policy = listingPolicy,
    destination = {},
    operation,
    more,
  }: ScenarioOptions = {}) {
    const site =
      "type" in destination ? destination : { ...resources.site.definition, ...destination };
    const publishOperation = { policy: "listing", destination: "site", contexts: ["schedule:*"] };
    return Configuration.parse({
      ...more,
      policies: { listing: policy, ...more?.policies },
      destinations: { site: JSON.parse(JSON.stringify(site)) },
      operations: { publish: { ...publishOperation, ...operation }, ...more?.operations },
    });
  }
  const configure = (options?: ScenarioOptions) =>
    applyConfiguration(resources.ledger, "admin", buildConfiguration(options));

  /** Returns the scenario of a review that has not been proposed yet. */
  function createDraft(id?: string) {
    const review = createScenario(clients, resources.site, id);
    /** Executes the steps of the review's workflow until it is waiting or done. */
    const runWorkflow = async () => {
      for (let stepCount = 0; stepCount < maxWorkflowSteps; stepCount += 1) {
        const { next } = (await runWorkflowCommand(getServices(), review.id, { type: "advance" }))
          .progress;
        if (next.step === "publish") await publishAction(getServices(), review.id);
        else if (next.step === "poll") await pollJob(getServices(), review.id);
        else if (next.step === "reconcile") await reconcileOutcome(getServices(), review.id);
        else if (next.step !== "reopen") return review.read();
      }
      throw new Error(
        `Review ${review.id} is neither waiting nor done after ${maxWorkflowSteps} steps.`,
      );
    };
    const runWorkflowAfter = (duration: string) => {
      clock.advance(duration);
      return runWorkflow();
    };
    return { ...review, runWorkflow, runWorkflowAfter };
  }

  /** Proposes a review under the current configuration, with payload `P1` and facts `C1`. */
  async function proposeReview(proposal?: object, proposer?: PrincipalId) {
    const review = createDraft();
    await review.writeFacts(initialFacts);
    return { ...review, first: await review.propose(proposal, proposer) };
  }

  return {
    clients,
    clock,
    resources,
    createClient,
    getServices,
    buildConfiguration,
    configure,
    createDraft,
    proposeReview,
    async configureAndPropose(options: ScenarioOptions = {}) {
      await configure(options);
      return proposeReview(options.proposal, options.proposer);
    },
    /** Overrides the grants of `principalId` until the test ends. */
    updateGrants(principalId: keyof typeof testPrincipals, changes: object) {
      modifiedPrincipalIds.add(principalId);
      return clients.admin.admin.putPrincipal(principalId, {
        ...testPrincipals[principalId],
        ...changes,
      });
    },
    async restart() {
      await stopServer();
      await startServer();
    },
  };
}
