import assert from "node:assert/strict";
import type { Verdict } from "../../client/index.ts";
import type { Destination, SendBehavior } from "./destination.ts";
import type { Service } from "./service.ts";

export const facts = { room: "East Room", start: "14:00" };
const payload = { start: "14:00", text: "Café 'talk' \\ 東" };

export type ReviewDriver = ReturnType<typeof createReviewDriver>;

/** Returns the steps that scenarios are made of, bound to the review `id`. */
export function createReviewDriver(service: Service, destination: Destination, id: string) {
  const proposer = service.getClient("proposer");
  const contextKey = `schedule:${id}`;
  const getReview = () => service.admin.get(id);
  const advanceReview = () => service.advanceReview(id);
  const writeContext = (changes = {}) => proposer.putContext(contextKey, { ...facts, ...changes });

  async function proposeAction(operation = "one-role", overrides = {}) {
    const review = await proposer.propose({ id, operation, target: id, payload, ...overrides });
    await advanceReview();
    return review;
  }

  /** Decides on the current digest. The sender defaults to the reviewer who holds `role`. */
  async function submitDecision(
    role: string,
    verdict: Verdict = "approve",
    { sender = `${role}-reviewer`, ...overrides }: Record<string, string> = {},
  ) {
    const { digest } = await getReview();
    return service.getClient(sender).decide(id, { digest, role, verdict, ...overrides });
  }

  return {
    id,
    proposer,
    operator: service.getClient("operator"),
    getReview,
    advanceReview,
    writeContext,
    proposeAction,
    submitDecision,
    deleteContext: () => proposer.deleteContext(contextKey),
    async proposeWithContext(operation?: string, fields?: string[]) {
      await writeContext();
      const contexts = [{ key: contextKey, reason: "Holds the start time.", fields }];
      return proposeAction(operation, { contexts });
    },
    async proposeAndApprove(operation?: string, overrides = {}) {
      await proposeAction(operation, overrides);
      await submitDecision("facts");
    },
    async reviseText(text = "Revised text") {
      return proposer.revise(id, {
        digest: (await getReview()).digest,
        payload: { ...payload, text },
      });
    },
    claimAction: () => proposer.claim(id, { operation: "caller", target: id, payload }),
    async publishAction(behavior: SendBehavior = { applies: true }) {
      destination.setNextSendBehavior(id, behavior);
      return service.publishAction(id);
    },
    /** Reconciles at once, without waiting for the backoff. */
    async reconcileOutcome() {
      await service.getClient("operator").reconcile(id);
      await service.reconcileOutcome(id);
    },
    /** Starts a send that the destination receives and never answers. */
    async startHangingSend(applies: boolean) {
      destination.setNextSendBehavior(id, { applies, response: "hang" });
      const received = destination.waitForRequest();
      // The activity rejects once the service stops, because its ledger is closed by then.
      service.publishAction(id).catch(() => {});
      await received;
    },
    async submitLateDecision(role: string, code: string, overrides = {}) {
      await assert.rejects(submitDecision(role, "approve", overrides), { code });
    },
  };
}
