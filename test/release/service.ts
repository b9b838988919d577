// The only module of test/release that imports Countersign's internals.
import type { Client } from "@temporalio/client";
import { MockActivityEnvironment } from "@temporalio/testing";
import { DefaultLogger } from "@temporalio/worker";
import { pino } from "pino";
import { createActivities } from "../../activities/index.ts";
import { collectNotifications } from "../../activities/notifications/collection.ts";
import { Countersign } from "../../client/index.ts";
import { createDestinationPool } from "../../connectors/destination-pool.ts";
import { openLedger } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";
import { configuredOrigin } from "./configuration.ts";
import type { Destination } from "./destination.ts";

export interface ServiceOptions {
  databaseUrl: string;
  destination: Destination;
  /** Initial value of the clock, which moves only through `advanceClock`. */
  time: string;
  /** Bearer tokens by principal ID, including `admin`. */
  tokens: Record<string, string>;
  /** The private key that signs records. Release 0.1.0 kept it in the ledger. */
  recordSeed?: string;
}

/** A POST to the reviews API, and the parts of its response that a repeat must reproduce. */
export interface RecordedRequest {
  principal: string;
  path: string;
  body: Record<string, any>;
  result: { status: number; code?: string; operationId?: string; leaseEndsAt?: string };
}

export type Service = Awaited<ReturnType<typeof startService>>;

/** Runs the HTTP API and the activities on one ledger. The caller takes the workflows' role. */
export async function startService({
  databaseUrl,
  destination,
  time,
  tokens,
  recordSeed,
}: ServiceOptions) {
  let now = Date.parse(time);
  const environment = {
    DESTINATION_TOKEN: "destination-token",
    WEBHOOK_URL: `${destination.getOrigin()}/notifications/webhook`,
    WEBHOOK_SECRET: `whsec_${Buffer.from("webhook-signing-secret-for-tests").toString("base64")}`,
    SLACK_URL: `${destination.getOrigin()}/notifications/slack`,
  };
  const ledger = await openLedger(databaseUrl, { now: () => now });
  const { temporal, signals } = createTemporalStub();
  const destinations = createDestinationPool(environment);
  const services = {
    ledger,
    temporal,
    environment,
    adminToken: tokens.admin,
    recordKey: recordSeed,
    publicUrl: "https://countersign.invalid",
    log: pino({ level: process.env.TEST_LOG_LEVEL ?? "silent" }),
    destinations: {
      ...destinations,
      // A destination's origin is stored and fingerprinted, and cannot be a `${VAR}` reference.
      // Replacing it here lets the test server use a free port.
      open: (definition) =>
        destinations.open(
          JSON.parse(
            JSON.stringify(definition).replaceAll(configuredOrigin, destination.getOrigin()),
          ),
        ),
    },
  };
  const server = await createServer(services);
  const activities = createActivities(services);
  const requests: RecordedRequest[] = [];

  /** Returns a client that authenticates as `principal`, by default with its entry in `tokens`. */
  function getClient(principal: string, token = tokens[principal]): Countersign {
    const injectRequest = async (url, { method, headers, body }) => {
      const response = await server.inject({ url, method, headers, body });
      const path = new URL(url).pathname;
      if (method === "POST" && path.startsWith("/v1/reviews")) {
        const { code, operationId, leaseEndsAt } = response.json();
        const result = { status: response.statusCode, code, operationId, leaseEndsAt };
        requests.push({ principal, path, body: JSON.parse(body), result });
      }
      return new Response(response.body, {
        status: response.statusCode,
        headers: { "content-type": String(response.headers["content-type"]) },
      });
    };
    const fetch = injectRequest as typeof globalThis.fetch;
    return new Countersign({ url: "http://localhost", token, retries: 0, fetch });
  }

  const logger = new DefaultLogger("ERROR");
  /** Supplies the activity context that a heartbeat needs. */
  const runActivity = <Result>(activity: () => Promise<Result>) =>
    new MockActivityEnvironment(undefined, { logger }).run(activity) as Promise<Result>;

  return {
    admin: getClient("admin"),
    getClient,
    requests,
    signals,
    getTime: () => new Date(now).toISOString(),
    advanceClock(durationMs: number) {
      now += durationMs;
    },
    /** Runs the `record` activity, with the JWS of any signed decisions. */
    advanceReview: (reviewId: string, signedDecisions: string[] = []) =>
      activities.record(`review/${reviewId}`, signedDecisions),
    publishAction: activities.publish,
    reconcileOutcome: activities.reconcile,
    sendReply: activities.reply,
    signalDependentReviews: activities.tellWatchers,
    signalOverdueReviews: () => runActivity(activities.wakeOverdue),
    /** Returns the names of the channels that have notifications due. */
    collectNotifications: () => collectNotifications(ledger),
    sendNotifications: (channel: string) => runActivity(() => activities.notify(channel)),
    /** Closes the ledger before the destinations, so a send in flight records no result. */
    async stop() {
      await server.close();
      await ledger.close();
      await destinations.close();
    },
  };
}

/** A Temporal client that records signals and starts no workflow. */
function createTemporalStub() {
  const signals: { workflowId: string; signal: string }[] = [];
  const temporal = {
    options: { namespace: "default" },
    withDeadline: (_deadline, call) => call(),
    workflow: {
      start: async () => {},
      signalWithStart: async (_type, { workflowId, signal }) =>
        void signals.push({ workflowId, signal }),
      getHandle: (workflowId) => ({
        signal: async (signal) => void signals.push({ workflowId, signal }),
        describe: async () => ({ status: { name: "TERMINATED" } }),
      }),
    },
  } as unknown as Client;
  return { temporal, signals };
}
