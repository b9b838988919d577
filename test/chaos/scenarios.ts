import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign, CountersignError, guard } from "../../client/index.ts";
import type { CallReply } from "../../domain/api/call.ts";
import type { Random } from "../simulation/random.ts";
import { adminToken } from "./cluster.ts";
import type { DestinationServer } from "./destination-server.ts";

/** The clients' view of one review: what they sent, and what was acknowledged. */
export interface ClientLog {
  id: string;
  scenario: keyof typeof scenarioWeights;
  destination: string;
  decisions: { id: string; counted: boolean }[];
  /** The payload that may take effect, and the earliest time. Undefined if no effect is allowed. */
  approved?: { payload: unknown; at: number };
  /** Set if other reviews have the same target. `approvalNumber` orders their approvals. */
  sharedTarget?: string;
  approvalNumber?: number;
  /** The expected final status; `either` if the clients cannot know the result of a race. */
  expectedStatus: "approved" | "rejected" | "withdrawn" | "pending" | "either";
  /** What each of the racing calls was told. */
  callStatuses?: string[];
  /** The message of an error that the scenario did not expect. */
  unexpectedError?: string;
}

export type Clients = Awaited<ReturnType<typeof createClients>>;

/** Requests alternate between the servers, and are retried under the same ID until one responds. */
export async function createClients(urls: string[], destinationServer: DestinationServer) {
  const url = urls[0]!;
  let requestCount = 0;
  const fetchRoundRobin: typeof fetch = (address, init) =>
    fetch(String(address).replace(url, urls[requestCount++ % urls.length]!), init);
  const createClient = (token: string) =>
    new Countersign({ url, token, retries: 20, fetch: fetchRoundRobin });
  const admin = createClient(adminToken);
  const destinations = {
    ...destinationServer.definitions,
    caller: { type: "caller" as const, lease: "10s" },
  };
  await admin.admin.applyConfiguration({
    policies: { both: { rule: "everyone", roles: ["facts", "copy"] }, none: { rule: "none" } },
    destinations,
    operations: {
      ...Object.fromEntries(
        Object.keys(destinations).map((name) => [
          name,
          { policy: "both", destination: name, contexts: ["schedule:*"] },
        ]),
      ),
      unreviewed: { policy: "none", destination: "caller" },
    },
  });
  const createPrincipalClient = async (
    id: string,
    grants: Parameters<typeof admin.admin.putPrincipal>[1],
  ) => {
    await admin.admin.putPrincipal(id, grants);
    return createClient((await admin.admin.issueToken(id)).token);
  };
  let lastTask: Promise<unknown> = Promise.resolve();
  let taskCount = 0;
  return {
    /** Runs `task` once the previous one has been acknowledged, and returns its number. */
    runInSequence(task: () => Promise<unknown>) {
      const taskNumber = ++taskCount;
      lastTask = lastTask.then(task, task);
      return lastTask.then(() => taskNumber);
    },
    admin,
    bot: await createPrincipalClient("bot", {
      kind: "agent",
      proposes: ["*"],
      writesContexts: ["*"],
    }),
    facts: await createPrincipalClient("fay", { kind: "human", roles: ["facts"] }),
    copy: await createPrincipalClient("cal", { kind: "human", roles: ["copy"] }),
    chat: await createPrincipalClient("chat", { kind: "service", relaysFor: ["guest-*"] }),
  };
}

export const scenarioWeights = {
  approved: 36,
  "approved for a shared target": 14,
  edited: 6,
  "run by the caller": 4,
  "call with a review": 6,
  "call with no review": 6,
  "call that is never reported": 4,
  rejected: 6,
  withdrawn: 4,
  stale: 5,
  revoked: 4,
  "rejected after approval": 4,
  "withdrawn after approval": 4,
  "stale after approval": 5,
  "revoked after approval": 4,
};

/** A new target every so often keeps each queue within the timeout for quiescence. */
const reviewsPerSharedTarget = 200;
const unreportedTimeoutMs = 120_000;

/** Resolves to undefined on HTTP 409 (the request came too late); rethrows any other error. */
const ignoreConflict = <T>(request: Promise<T>) =>
  request.catch((error) =>
    error instanceof CountersignError && error.status === 409 ? undefined : Promise.reject(error),
  );

export async function runScenario(
  clientLog: ClientLog,
  clients: Clients,
  destinationServer: DestinationServer,
  random: Random,
) {
  const { id, scenario, destination, decisions } = clientLog;
  const { admin, bot } = clients;
  const key = `schedule:${id}`;
  const guest = scenario.startsWith("revoked") ? `guest-${id}` : undefined;
  const dependsOnFacts = scenario.startsWith("stale");
  if (guest) await admin.admin.putPrincipal(guest, { kind: "human", roles: ["facts"] });
  if (dependsOnFacts) await bot.putContext(key, { start: "14:00" });

  const isDelayed =
    scenario.endsWith("after approval") && (guest || dependsOnFacts || random.nextBoolean(0.5));
  const startsAt = isDelayed ? Date.now() + 3000 : undefined;
  if (scenario === "approved for a shared target")
    clientLog.sharedTarget = `${destination}-${Math.floor(Number(id.slice(1)) / reviewsPerSharedTarget)}`;
  const action = {
    operation: destination,
    target: clientLog.sharedTarget ?? id,
    payload: { text: `Listing ${id}` },
  };
  if (scenario.startsWith("call"))
    return runCallScenario(clientLog, clients, destinationServer, action.payload);
  let { digest } = await bot.propose({
    id,
    ...action,
    contexts: dependsOnFacts ? [{ key, reason: "It gives the time." }] : undefined,
    notBefore: startsAt ? new Date(startsAt).toISOString() : undefined,
  });

  async function submitDecision(role: "facts" | "copy", verdict: "approve" | "reject") {
    const onBehalfOf = role === "facts" ? guest : undefined;
    const body = { id: `d${decisions.length + 1}`, digest, role, verdict, onBehalfOf };
    const counted = Boolean(
      await ignoreConflict(clients[onBehalfOf ? "chat" : role].decide(id, body)),
    );
    decisions.push({ id: body.id, counted });
    return counted;
  }

  /** Returns whether the review is now certain never to run. */
  async function preventExecution() {
    if (scenario.startsWith("rejected")) return submitDecision("facts", "reject");
    if (scenario.startsWith("withdrawn")) return Boolean(await ignoreConflict(bot.withdraw(id)));
    if (guest) await admin.admin.putPrincipal(guest, { kind: "human" });
    else await bot.putContext(key, { start: "15:00" });
    return Date.now() < (startsAt ?? Infinity);
  }
  const stoppedStatus =
    (["rejected", "withdrawn"] as const).find((status) => scenario.startsWith(status)) ?? "pending";

  await submitDecision("facts", "approve");
  if (["rejected", "withdrawn", "stale", "revoked"].includes(scenario)) {
    await preventExecution();
    await submitDecision("copy", "approve");
    clientLog.expectedStatus = stoppedStatus;
    return;
  }
  if (scenario === "edited") {
    action.payload = { text: `Listing ${id}, corrected` };
    const revised = await bot.revise(id, { digest, payload: action.payload });
    await submitDecision("copy", "approve");
    digest = revised.digest;
    await submitDecision("facts", "approve");
  }
  clientLog.approved = { payload: action.payload, at: startsAt ?? Date.now() };
  if (clientLog.sharedTarget) {
    clientLog.approvalNumber = await clients.runInSequence(() => submitDecision("copy", "approve"));
    return;
  }
  await submitDecision("copy", "approve");

  if (scenario === "run by the caller") {
    const claimAndExecute = async () => {
      const lease = await ignoreConflict(bot.claim(id, action));
      if (!lease) return;
      destinationServer.applyEffect("caller", {
        review: id,
        operationId: lease.operationId,
        payload: action.payload,
      });
      await bot.report(id, { operationId: lease.operationId, status: "succeeded" });
    };
    await Promise.all([claimAndExecute(), claimAndExecute(), claimAndExecute()]);
  } else if (scenario.endsWith("after approval")) {
    if (await preventExecution())
      Object.assign(clientLog, { approved: undefined, expectedStatus: stoppedStatus });
    else if (stoppedStatus === "pending") clientLog.expectedStatus = "either";
  }
}

/** Three callers race through `POST /v1/calls`, unless one claims and then dies. */
async function runCallScenario(
  clientLog: ClientLog,
  clients: Clients,
  destinationServer: DestinationServer,
  payload: object,
) {
  const { id, scenario, decisions } = clientLog;
  const operation = scenario === "call with a review" ? "caller" : "unreviewed";
  const applyEffect = async (input: unknown, { operationId }: { operationId: string }) =>
    destinationServer.applyEffect("caller", { review: id, operationId, payload: input });
  const sendCall = guard(applyEffect, { operation, target: id, client: clients.bot });
  const raceCalls = () =>
    Promise.all([1, 2, 3].map(() => sendCall(payload, { id, onWaiting() {} })));
  const approveCall = async () => {
    const { digest } = (await sendCall(payload, { id, timeout: 0 })).review;
    for (const role of ["facts", "copy"] as const) {
      if (role === "copy") clientLog.approved = { payload, at: Date.now() };
      await clients[role].decide(id, { id: role, digest, role, verdict: "approve" });
      decisions.push({ id: role, counted: true });
    }
  };

  if (operation === "unreviewed") clientLog.approved = { payload, at: Date.now() };
  if (scenario === "call that is never reported") {
    const body = { id, operation, target: id, payload, attemptId: "dies" };
    const reply = await clients.bot.transport.request<CallReply>("POST", "/v1/calls", { body });
    if (reply.status === "claimed") await applyEffect(payload, { operationId: reply.operationId! });
    // Only a committed outcome is an event, and only the workflow that the sweep starts commits it.
    const isRecorded = async () =>
      (await clients.admin.timeline(id)).events.some(
        ({ event }) => event.type === "outcome-changed",
      );
    for (const endsAt = Date.now() + unreportedTimeoutMs; !(await isRecorded()); await sleep(1000))
      assert(
        Date.now() < endsAt,
        `no outcome was recorded within ${unreportedTimeoutMs} ms of the claim`,
      );
  }
  const [results] = await Promise.all([raceCalls(), operation === "caller" && approveCall()]);
  clientLog.callStatuses = results.map(({ status }) => status);
}
