import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { collectNotifications } from "../../activities/notifications/collection.ts";
import { deliverDueNotifications } from "../../activities/notifications/delivery.ts";
import { Configuration } from "../../domain/config/configuration.ts";
import { Grants } from "../../domain/principal.ts";
import { parseDurationMs } from "../../domain/values.ts";
import {
  applyConfiguration,
  executeCommand,
  openLedger,
  putPrincipal,
} from "../../ledger/index.ts";

export const signingSecret = `whsec_${Buffer.from("a key of twenty-four bytes").toString("base64")}`;
export const publicUrl = "https://approvals.example";

export interface ReceivedRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  json: any;
}

/** Starts an HTTP server that records its requests. `respond` may be replaced at any time. */
export async function startReceiver() {
  const receiver = {
    url: "",
    requests: [] as ReceivedRequest[],
    respond: (response: ServerResponse, _: ReceivedRequest): unknown =>
      response.writeHead(202).end(),
  };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const receivedRequest = {
      path: request.url!,
      headers: request.headers,
      body,
      json: JSON.parse(body),
    };
    receiver.requests.push(receivedRequest);
    receiver.respond(response, receivedRequest);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return receiver;
}

const grantsByPrincipal = {
  pat: { proposes: ["*"] },
  fay: { roles: ["facts"] },
  cal: { roles: ["copy"] },
  opal: { operates: ["publish"] },
  rita: { reads: ["*"] },
};

/**
 * Opens a ledger with a fake clock. `deliverAll` runs the worker's collection and delivery steps
 * directly.
 */
export async function createNotificationFixture(
  channels: object,
  environment = {},
  url = "sqlite::memory:",
) {
  let now = Date.parse("2030-05-17T09:00:00Z");
  const ledger = await openLedger(url, { now: () => now });
  onTestFinished(ledger.close);
  const services = {
    ledger,
    publicUrl,
    environment: { SIGNING_SECRET: signingSecret, ...environment },
    log: pino({ level: "silent" }),
  };
  const digests = new Map<string, string>();
  const runCommand = async (id: string, sender: string, type: string, body: object = {}) => {
    const result = await executeCommand(ledger, id, {
      type,
      sender,
      body: { id: randomUUID(), ...body },
    });
    digests.set(id, result.state.round.digest);
    return result;
  };
  const fixture = {
    ledger,
    services,
    runCommand,
    advanceClock: (duration: string) => {
      now += parseDurationMs(duration);
    },
    configureChannels: (channels: object, remindAfter = "4h") =>
      applyConfiguration(
        ledger,
        "admin",
        Configuration.parse({
          policies: {
            listing: { rule: "everyone", roles: ["facts", "copy"], approvalLasts: "3d" },
            staged: { stages: ["facts", "copy"].map((role) => ({ rule: "first", roles: [role] })) },
          },
          destinations: { agent: { type: "caller" } },
          operations: {
            publish: { policy: "listing", destination: "agent" },
            refund: { policy: "staged", destination: "agent" },
          },
          notifications: { channels, remindAfter },
        }),
      ),
    updateGrants: (id: string, grants: object) =>
      putPrincipal(
        ledger,
        "admin",
        id,
        Grants.parse({ kind: "human", email: `${id}@example.com`, ...grants }),
      ),
    action: { operation: "publish", target: "E17", payload: "the payload" },
    proposeReview: (id: string, overrides = {}) =>
      runCommand(id, "pat", "propose", { id, ...fixture.action, ...overrides }),
    reviseReview: (id: string) =>
      runCommand(id, "pat", "revise", { digest: digests.get(id), payload: randomUUID() }),
    submitDecision: (id: string, reviewer: "fay" | "cal", verdict = "approve") =>
      runCommand(id, reviewer, "decide", {
        digest: digests.get(id),
        role: grantsByPrincipal[reviewer].roles[0],
        verdict,
      }),
    /** Delivers until nothing is due. Returns the number of failed runs. */
    async deliverAll() {
      let failureCount = 0;
      for (
        let dueChannelNames = await collectNotifications(ledger);
        dueChannelNames.length > 0;
        dueChannelNames = await collectNotifications(ledger)
      ) {
        for (const channel of dueChannelNames) {
          await deliverDueNotifications(services, channel).catch((error) => {
            if (error.type !== "Undelivered") throw error;
            failureCount += 1;
          });
        }
      }
      return failureCount;
    },
  };
  for (const [id, grants] of Object.entries(grantsByPrincipal))
    await fixture.updateGrants(id, grants);
  await fixture.configureChannels(channels);
  return fixture;
}
