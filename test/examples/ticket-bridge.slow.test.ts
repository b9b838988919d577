import { text } from "node:stream/consumers";
import { Countersign } from "countersign";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { syncTickets } from "../../examples/ticket-bridge/bridge.ts";
import { setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { rescheduledFacts } from "../support/scenario.ts";

const { clients, resources, configureAndPropose } = setUpLedger();
let relay: Countersign;
let decisionCount = 0;

beforeAll(async () => {
  const url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
  await clients.admin.admin.putPrincipal("desk", { kind: "service", relaysFor: ["fay", "cal"] });
  relay = new Countersign({ url, token: (await clients.admin.admin.issueToken("desk")).token });
});

async function startTicketSystem() {
  const tickets = new Map<string, any>();
  const system = { tickets, failsPatches: false };
  const url = await startTestHttpServer(async (request, response) => {
    const [, , id, , decisionId] = request.url!.split("/").map(decodeURIComponent);
    const body = JSON.parse((await text(request)) || "{}");
    const ticket = tickets.get(id!);
    if (request.method === "PUT") tickets.set(id!, { id, ...body });
    if (request.method === "PATCH" && system.failsPatches) return response.writeHead(503).end();
    if (request.method === "PATCH")
      Object.assign(ticket.decisions.find(({ id }) => id === decisionId) ?? ticket, body);
    response.end(JSON.stringify([...tickets.values()].filter(({ resolution }) => !resolution)));
  });
  return Object.assign(system, {
    sync: (approvers = ["chat:fay", "cal"]) => syncTickets(relay, url, approvers),
    decide(id: string, approver: string, overrides = {}) {
      const { digest, approvers, decisions } = tickets.get(id);
      const fields = { digest, approver, role: approvers[approver], verdict: "approve" };
      decisions.push({ id: String(++decisionCount), ...fields, ...overrides });
      return decisions.at(-1);
    },
  });
}

test("a round becomes a ticket, a new round resets it, and decisions count only on their digest", async () => {
  const system = await startTicketSystem();
  const review = await configureAndPropose();
  const { id, first } = review;
  await system.sync();
  expect(system.tickets.get(id)).toMatchObject({
    digest: first.digest,
    approvers: { "chat:fay": "facts", cal: "copy" },
    body: expect.stringMatching(/Join us in the East Room.*"capacity": 24/s),
  });

  const lateDecision = system.decide(id, "chat:fay");
  await review.writeFacts(rescheduledFacts);
  const second = await review.runWorkflow();
  await system.sync();
  expect(lateDecision.result).toMatch(/^Refused: .*round 2/i);
  expect(system.tickets.get(id)).toMatchObject({ digest: second.digest, decisions: [] });
  expect(system.tickets.get(id).body).toContain("15:00");

  // From a page that was loaded before the reset.
  const outdatedDecision = system.decide(id, "cal", { digest: first.digest });
  system.decide(id, "chat:fay");
  await system.sync();
  expect(outdatedDecision.result).toMatch(/^Refused/);
  expect(system.tickets.get(id).approvers).toEqual({ cal: "copy" });

  system.decide(id, "cal");
  await system.sync();
  expect(system.tickets.get(id)).toMatchObject({ resolution: "approved", body: "" });
  expect((await review.runWorkflow()).explanation.counted).toMatchObject([
    { principal: "fay", via: "desk", digest: second.digest },
    { principal: "cal", via: "desk", digest: second.digest },
  ]);
  expect(resources.site.listEffects(id)).toHaveLength(1);
});

test("a decision is relayed once, although the ticket system fails before it is marked", async () => {
  const system = await startTicketSystem();
  const review = await configureAndPropose();
  await system.sync();
  const decision = system.decide(review.id, "cal", { verdict: "reject", comment: "Wrong room." });
  system.failsPatches = true;
  await expect(system.sync()).rejects.toThrow("status 503");
  system.failsPatches = false;
  await system.sync();
  expect([decision.result, system.tickets.get(review.id).resolution]).toEqual([
    "Counted.",
    "rejected",
  ]);
  expect(await review.listEvents("decided")).toMatchObject([{ stored: { reason: "Wrong room." } }]);
});

test("approvers whom the bridge may not relay for are reported, and the others get their tickets", async () => {
  const logError = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logError.mockRestore());
  const system = await startTicketSystem();
  const { id } = await configureAndPropose();
  await system.sync(["rita", "chat:fay", "nobody@example.com", "cal"]);
  expect(system.tickets.get(id).approvers).toEqual({ "chat:fay": "facts", cal: "copy" });
  expect(logError.mock.calls).toEqual([
    [expect.stringMatching(/^Skipped the approver rita\. Refused/)],
    [expect.stringMatching(/^Skipped the approver nobody@example.com\. Refused/)],
  ]);
});
