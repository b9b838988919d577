import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { sendBehaviors } from "../support/scenario.ts";

const { configureAndPropose, clients, clock } = setUpLedger();

const policy = { rule: "first", roles: ["facts"] };

const scenarios = {
  "self-approved": [{ proposerMayApprove: true }, (review) => review.approve("pat")],
  escalated: [
    { escalate: { after: "1h", to: "legal" } },
    (review) => review.runWorkflowAfter("1h"),
  ],
  delegated: [
    { delegateRoles: ["legal"] },
    async (review) => {
      const delegation = { delegator: "fay", delegate: "lee", until: clock.getTimeAfter("1h") };
      await clients.fay.transport.request("PUT", "/v1/delegations/holiday", { body: delegation });
      expect((await clients.lee.queue()).reviews.map(({ id }) => id)).toContain(review.id);
      await review.decide("lee", "approve", { role: "facts" });
    },
  ],
  overridden: [
    { override: { roles: ["legal"] } },
    async ({ id, first: { digest }, runWorkflow }) => {
      await clients.lee.override(id, { digest, reason: "The site is down." });
      await runWorkflow();
      expect((await clients.fred.queue()).reviews.map((review) => review.id)).toContain(id);
    },
  ],
  relayed: [{}, (review) => review.decide("ci", "approve", { onBehalfOf: "fay" })],
  settled: [
    {},
    async (review) => {
      review.onNextSend(({ response }) => response.writeHead(500).end());
      await review.approve("fay");
      const { operationId } = (await review.runWorkflow()).execution;
      await clients.olga.settle(review.id, { operationId, status: "succeeded", evidence: "Seen." });
    },
  ],
  unreviewed: [{ rule: "none" }, () => {}],
};

test.each(Object.keys(scenarios))("the flag %s marks and finds its review", async (flag) => {
  const [policyFields, runScenario] = scenarios[flag];
  const review = await configureAndPropose({
    policy: flag === "unreviewed" ? policyFields : { ...policy, ...policyFields },
    proposer: flag === "self-approved" ? "pat" : "bot",
  });
  await runScenario(review);
  const { reviews } = await clients.rita.list({ flag });
  expect(reviews.map(({ id, flags }) => ({ id, flags }))).toEqual([
    { id: review.id, flags: [flag] },
  ]);
});

test("a round that was sent keeps its flags through a revision, and one that was not does not", async () => {
  const review = await configureAndPropose({
    policy: { ...policy, override: { roles: ["legal"] }, proposerMayApprove: true },
    proposer: "pat",
  });
  await review.approve("pat");
  const { digest, flags } = await review.revise({ payload: 2 }, "pat");
  expect(flags).toEqual([]);

  review.onNextSend(sendBehaviors.commitAndDrop);
  await clients.lee.override(review.id, { digest, reason: "The site is down." });
  const { operationId } = (await review.runWorkflow()).execution;
  await clients.olga.settle(review.id, { operationId, status: "failed", evidence: "Not seen." });
  await review.revise({ payload: 3 }, "pat");
  const { reviews } = await clients.rita.list({ flag: "overridden", limit: 1 });
  expect(reviews).toMatchObject([{ id: review.id, round: 3, flags: ["overridden", "settled"] }]);
});

test("an approval by the proposer's delegate is a self-approval", async () => {
  const review = await configureAndPropose({
    policy: { ...policy, delegateRoles: ["copy"], proposerMayApprove: true },
    proposer: "pat",
  });
  const until = clock.getTimeAfter("1h");
  await clients.pat.putDelegation("leave", { delegator: "pat", delegate: "cal", until });
  const { flags } = await review.decide("cal", "approve", { role: "facts" });
  expect(flags).toEqual(["self-approved", "delegated"]);
});
