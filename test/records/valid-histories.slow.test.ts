import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ReviewEvent } from "../../domain/review/events.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  initialFacts,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
  sendBehaviors,
  testPrincipals,
} from "../support/scenario.ts";

const { configureAndPropose, clients, clock, updateGrants } = setUpLedger();

const scopes = {
  facts: { fields: ["/start"], contexts: ["schedule:*"] },
  copy: { fields: ["/text"] },
};
const policies = [
  { ...listingPolicy, approvalLasts: "90m", decideWithin: "4h" },
  { ...listingPolicy, carry: scopes, editorMayApprove: true },
  { ...listingPolicy, carry: "latest-change", approvalLasts: "150m" },
  { ...listingPolicy, rule: "all-respond", escalate: { after: "30m", to: "legal" } },
  {
    stages: [
      { rule: "first", roles: ["facts"] },
      { rule: "quorum", need: 2, roles: ["copy"] },
    ],
  },
  { rule: "none" },
];
const destinations = [
  {},
  { lookup: undefined },
  { lookup: undefined, deduplicatesFor: "2h" },
  callerDestination,
];

const createReportStep = (status) => async (review) => {
  const [{ operationId = "" } = {}] = await review.listEvents("claimed");
  return clients.bot.report(review.id, { operationId, status, evidence: "seen" });
};
const createExecutionStep = (sendBehavior?) => async (review) => {
  for (const name of ["fay", "cal", "cleo"]) await review.decide(name, "approve").catch(() => {});
  if (sendBehavior) review.onNextSend(sendBehavior);
  await review.runWorkflow();
  await review.claim();
};
const steps = {
  execute: createExecutionStep(),
  executeAndDropRequest: createExecutionStep(sendBehaviors.drop),
  executeAndDropResponse: createExecutionStep(sendBehaviors.commitAndDrop),
  executeAndGetRefusal: createExecutionStep(sendBehaviors.answer(422)),
  approveFacts: (review) => review.decide("fay", "approve"),
  approveCopy: (review) => review.decide("cal", "approve"),
  approveAsEscalationRole: (review) => review.decide("lee", "approve"),
  relay: ({ id, first }) =>
    clients.ci.decide(id, {
      digest: first.digest,
      role: "facts",
      verdict: "approve",
      onBehalfOf: "fred",
    }),
  approveAsService: (review) => review.decide("checker", "approve"),
  reject: (review) => review.decide("cleo", "reject"),
  retract: (review) => review.decide("fay", "retract"),
  ask: (review) => review.decide("bo", "ask", { reason: "Why?" }),
  comment: ({ id }) => clients.bot.comment(id, { text: "Because." }),
  relabel: (review) => review.revise({ labels: { team: "events" } }),
  editText: (review) => review.revise({ payload: rewordedPayload }),
  editAsReviewer: (review) => review.revise({ payload: rescheduledPayload }, "fay"),
  revertEdit: (review) =>
    review.revise({ payload: initialPayload, notAfter: clock.getTimeAfter("2h") }),
  narrowContext: (review) =>
    review.revise({ contexts: [{ key: review.key, reason: "r", fields: ["/start"] }] }),
  changeFacts: (review) => review.writeFacts(rescheduledFacts).then(review.runWorkflow),
  changeOtherFacts: (review) => review.writeFacts({ ...initialFacts, room: "West" }),
  eraseFacts: ({ key }) => clients.admin.admin.eraseContextHistory(key),
  wait: (review) => review.runWorkflowAfter("1h"),
  revoke: async (review) => {
    await updateGrants("fay", { roles: [] });
    await review.runWorkflow().finally(() => updateGrants("fay", testPrincipals.fay));
  },
  retry: (review) => clients.olga.retry(review.id).then(review.runWorkflow),
  settleFailed: ({ id }) => clients.olga.settle(id, { status: "failed", evidence: "Looked." }),
  settleSucceeded: ({ id }) =>
    clients.olga.settle(id, { status: "succeeded", evidence: "Looked." }),
  reportSucceeded: createReportStep("succeeded"),
  reportFailed: createReportStep("failed"),
};
const finalSteps = {
  none: () => {},
  withdraw: ({ id }) => clients.bot.withdraw(id, { reason: "Enough." }),
  erase: ({ id }) => clients.admin.erase(id),
};

const historyArbitrary = fc.record({
  policy: fc.constantFrom(...policies),
  destination: fc.constantFrom(...destinations),
  stepNames: fc.array(fc.constantFrom(...Object.keys(steps)), { minLength: 8, maxLength: 16 }),
  finalStep: fc.constantFrom(...Object.keys(finalSteps)),
});
const examples = [
  {
    policy: policies[3],
    destination: {},
    stepNames: ["reject", "changeFacts", "relabel"],
    finalStep: "erase",
  },
  {
    policy: policies[0],
    destination: callerDestination,
    stepNames: ["execute", "wait", "settleFailed", "editText", "reportSucceeded"],
    finalStep: "erase",
  },
  {
    policy: policies[0],
    destination: {},
    stepNames: ["executeAndGetRefusal", "retry"],
    finalStep: "none",
  },
];

const reviewerRules = {
  assignees: { facts: "proposer.manager" },
  excludedReviewers: "['cleo']",
  delegateRoles: ["legal"],
  override: { roles: ["legal"] },
};
const createManagerStep = (manager) => (review) =>
  updateGrants("bot", { manager }).then(review.runWorkflow).then(review.runWorkflow);
const reviewerSteps = {
  override: async ({ id, read }) =>
    clients.lee.override(id, { digest: (await read()).digest, reason: "Urgent." }),
  delegate: () =>
    clients.fay.putDelegation("away", {
      delegator: "fay",
      delegate: "lee",
      until: clock.getTimeAfter("90m"),
    }),
  undelegate: () => clients.fay.deleteDelegation("away"),
  approveAsDelegate: (review) => review.decide("lee", "approve", { role: "facts" }),
  restoreManager: createManagerStep("fay"),
  deleteFacts: (review) => clients.admin.deleteContext(review.key).then(review.runWorkflow),
  restoreFacts: (review) => review.writeFacts(initialFacts).then(review.runWorkflow),
  nameUnknownManager: createManagerStep("nobody"),
  run: (review) => review.runWorkflow(),
  read: ({ id }) => Promise.all(["lee", "cal", "olga"].map((name) => clients[name].get(id))),
};
const reviewerHistoryArbitrary = fc.record({
  policy: fc.constantFrom(
    ...policies.slice(0, -1).map((policy) => ({ ...policy, ...reviewerRules })),
  ),
  destination: fc.constantFrom(...destinations),
  stepNames: fc.array(
    fc.oneof(...[steps, reviewerSteps].map((group) => fc.constantFrom(...Object.keys(group)))),
    { minLength: 10, maxLength: 20 },
  ),
  finalStep: fc.constantFrom(...Object.keys(finalSteps)),
});
const reviewerExample = {
  policy: { ...listingPolicy, ...reviewerRules },
  destination: {},
  stepNames: [
    "deleteFacts",
    "restoreFacts",
    "nameUnknownManager",
    "restoreManager",
    "override",
    "run",
    "approveFacts",
  ],
  finalStep: "erase",
};

test("the record of any valid history verifies, and replays to the review's final state", async () => {
  const seenEventTypes = new Set();
  const checkHistory = async ({ policy, destination, stepNames, finalStep }) => {
    const review = await configureAndPropose({ policy, destination });
    for (const step of [
      ...stepNames.map((name) => steps[name] ?? reviewerSteps[name]),
      finalSteps[finalStep],
    ]) {
      try {
        await step(review);
      } catch (error) {
        if (!(error.status < 500)) throw error;
      }
    }
    const { execution, round } = await review.runWorkflow();
    const record = await clients.admin.record(review.id);
    const { state } = await verifyRecord(record);
    expect([state.round.round, state.attempt?.status ?? "none"]).toEqual([round, execution.status]);
    for (const { event } of record.events) seenEventTypes.add(event.type);
  };
  await fc.assert(fc.property(historyArbitrary, checkHistory), {
    seed: 8,
    numRuns: 40,
    examples: examples.map((example) => [example]),
  });
  await updateGrants("bot", { manager: "fay" });
  await fc.assert(fc.property(reviewerHistoryArbitrary, checkHistory), {
    seed: 8,
    numRuns: 20,
    examples: [[reviewerExample]],
  });
  expect(seenEventTypes).toEqual(new Set(ReviewEvent.options.map(({ shape }) => shape.type.value)));
});
