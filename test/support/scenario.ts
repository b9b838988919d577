import { expect } from "vitest";
import type { Countersign } from "../../client/index.ts";
import type { TestDestination } from "./destination.ts";

/** The principals of the core tests. A reviewer's ID has the same initial as its role. */
export const testPrincipals = {
  bot: { kind: "agent", proposes: ["*"], writesContexts: ["*"] },
  pat: { kind: "human", proposes: ["*"], roles: ["facts"] },
  fay: { kind: "human", roles: ["facts"], aliases: ["chat:fay"] },
  fred: { kind: "human", roles: ["facts"] },
  cal: { kind: "human", roles: ["copy"] },
  cleo: { kind: "human", roles: ["copy"] },
  bo: { kind: "human", roles: ["facts", "copy"] },
  lee: { kind: "human", roles: ["legal"] },
  checker: { kind: "service", roles: ["copy"] },
  ci: { kind: "service", relaysFor: ["*"] },
  olga: { kind: "human", operates: ["*"] },
  rita: { kind: "human", reads: ["*"] },
  sam: { kind: "human" },
} satisfies Record<string, Parameters<Countersign["admin"]["putPrincipal"]>[1]>;

export type PrincipalId = keyof typeof testPrincipals | "admin";
export type Clients = Record<PrincipalId, Countersign>;

export const listingPolicy = { rule: "everyone" as const, roles: ["facts", "copy"] };
export const initialFacts = { room: "East Room", start: "14:00", capacity: 24 };
export const rescheduledFacts = { ...initialFacts, start: "15:00" };
export const initialPayload = { start: "14:00", text: "Join us in the East Room" };
export const rewordedPayload = { ...initialPayload, text: "Meet us in the East Room" };
export const rescheduledPayload = { ...rewordedPayload, start: "15:00" };

/** Creates each of `testPrincipals`, and returns a client for each. */
export async function createClients(connect: (token: string) => Countersign, admin: Countersign) {
  const clients = { admin } as Clients;
  for (const [principalId, grants] of Object.entries(testPrincipals)) {
    await admin.admin.putPrincipal(principalId, grants);
    clients[principalId] = connect((await admin.admin.issueToken(principalId)).token);
  }
  return clients;
}

/** Asserts that `request` rejects with `code`, and a message that matches `expectedMessage`. */
export function expectRefusal(
  request: Promise<unknown>,
  code: string,
  expectedMessage: string | RegExp = /./,
) {
  const message =
    typeof expectedMessage === "string"
      ? expect.stringContaining(expectedMessage)
      : expect.stringMatching(expectedMessage);
  return expect(request).rejects.toMatchObject({ code, message });
}

let scenarioCount = 0;

/** One event listing with its own context. Requests use the current digest unless it is overridden. */
export function createScenario(
  clients: Clients,
  destination: TestDestination,
  id = `E${++scenarioCount}`,
) {
  const key = `schedule:${id}`;
  const read = () => clients.admin.get(id);
  const action = { operation: "publish", target: id, payload: initialPayload };
  const decide = async (actorId: PrincipalId, verdict, overrides = {}) => {
    const { digest } = await read();
    const role = testPrincipals[actorId]?.roles?.[0] ?? "facts";
    return clients[actorId].decide(id, { digest, role, verdict, ...overrides });
  };
  const listEvents = async (type?: string) =>
    (await clients.admin.timeline(id, { limit: 1000 })).events
      .filter(({ event }) => !type || event.type === type)
      .map(({ event, content }) => ({ ...event, stored: content }) as Record<string, unknown>);
  return {
    id,
    key,
    action,
    read,
    decide,
    listEvents,
    propose: (overrides = {}, actorId: PrincipalId = "bot") =>
      clients[actorId].propose({
        id,
        ...action,
        contexts: [{ key, reason: "It has the time." }],
        ...overrides,
      }),
    writeFacts: (facts, version?: number) => clients.bot.putContext(key, facts, { version }),
    async approve(...approverIds: PrincipalId[]) {
      for (const principalId of approverIds.length > 0 ? approverIds : (["fay", "cal"] as const))
        await decide(principalId, "approve");
      return read();
    },
    revise: async (edits, actorId: PrincipalId = "bot") =>
      clients[actorId].revise(id, { digest: (await read()).digest, ...edits }),
    claim: (overrides = {}, actorId: PrincipalId = "bot") =>
      clients[actorId].claim(id, { ...action, ...overrides }),
    getStatus: async () => (await read()).status,
    getExecutionStatus: async () => (await read()).execution.status,
    listCountedPrincipals: async () =>
      (await read()).explanation.counted.map(({ principal }) => principal),
    listOutcomes: async () => (await listEvents("outcome-changed")).map(({ status }) => status),
    /** The payloads that took effect at the destination. */
    listEffects: () => destination.listEffects(id).map(({ payload }) => payload),
    onNextSend: (...behaviors: Parameters<TestDestination["onNextSend"]>[1][]) =>
      destination.onNextSend(id, ...behaviors),
  };
}

/** Handlers for `onNextSend`. */
export const sendBehaviors = {
  commitAndDrop: ({ apply, response }) => {
    apply();
    response.destroy();
  },
  drop: ({ response }) => response.destroy(),
  answer:
    (status: number) =>
    ({ response }) =>
      response.writeHead(status).end("{}"),
};
