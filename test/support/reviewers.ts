import { expect } from "vitest";
import { findVerificationError, resignRecord } from "../records/support.ts";
import { callerDestination, setUpLedger } from "./ledger.ts";

/** `setUpLedger`, for reviews whose reviewers come from `facts.service`, a delegation or an override. */
export function setUpReviewers() {
  const fixture = setUpLedger();
  const { clients, clock, configure, createDraft, createClient } = fixture;
  let delegationCount = 0;
  const delegationIds: string[] = [];

  async function proposeChange(
    policy,
    facts = {},
    { operation = {}, proposer = "bot", proposal = {} } = {},
  ) {
    await configure({
      policy,
      destination: callerDestination,
      operation: { requires: ["service:{target}"], ...operation },
    });
    const review = createDraft();
    const writeFacts = (newFacts) => clients.admin.putContext(`service:${review.id}`, newFacts);
    await writeFacts(facts);
    await review.propose({ contexts: [], ...proposal }, proposer);
    return {
      ...review,
      writeFacts,
      /** Runs steps such as "fay approve facts". Returns the status or the error code after each. */
      runSteps: (steps: string[]) =>
        Array.fromAsync(steps, async (step) => {
          const [id, verdict, role] = step.split(" ");
          const { digest } = await review.read();
          const request =
            verdict === "override"
              ? clients[id].override(review.id, { digest, reason: "The site is down." })
              : clients[id].decide(review.id, { digest, role, verdict });
          return request.then(
            ({ status }) => status,
            ({ code }) => code,
          );
        }),
      /** Whether `id` can read the review, finds it in a list, and has it in their own list. */
      async getAccess(id) {
        const isListed = async (filter) =>
          (await Array.fromAsync(clients[id].listAll(filter))).some(
            (other) => other.id === review.id,
          );
        const canRead = await clients[id].get(review.id).then(
          () => true,
          () => false,
        );
        return [canRead, await isListed({}), await isListed({ waitingForMe: true })];
      },
      async exportRecord() {
        const record = await clients.admin.record(review.id);
        expect(await findVerificationError(resignRecord(record))).toBeUndefined();
        // A copy, since expressions cache their inputs by identity and tests change the record.
        return structuredClone(record);
      },
    };
  }

  return {
    ...fixture,
    proposeChange,
    async createPerson(id, grants = {}) {
      await clients.admin.admin.putPrincipal(id, { kind: "human", name: id, ...grants });
      clients[id] = createClient((await clients.admin.admin.issueToken(id)).token);
    },
    async delegate(delegator, delegate, terms = {}, sender = delegator) {
      const id = `delegation-${++delegationCount}`;
      const until = clock.getTimeAfter("1d");
      const delegation = await clients[sender].putDelegation(id, {
        delegator,
        delegate,
        until,
        ...terms,
      });
      delegationIds.push(id);
      return delegation;
    },
    async deleteDelegations() {
      for (const id of delegationIds.splice(0))
        await clients.admin
          .deleteDelegation(id)
          .catch((error) => expect(error.code).toBe("not-found"));
    },
  };
}

/** Re-signs `record`, so that only replaying the rules can detect its change. */
export async function expectViolation(record, cause: string) {
  expect((await findVerificationError(resignRecord(record)))?.cause).toContain(cause);
}
