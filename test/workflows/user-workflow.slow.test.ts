import { fileURLToPath } from "node:url";
import { CancelledFailure } from "@temporalio/common";
import { NativeConnection, Worker } from "@temporalio/worker";
import { afterAll, beforeAll, expect, test } from "vitest";
import { countersignActivities, NothingHappened } from "../../client/activities.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";

let site;
let stack;
let shop;
let fin;
let worker;
let workerRun;
let connection;

const payments = [];
/** Overrides the refund runner's behavior by target. The default is to succeed. */
const refundBehaviors = new Map();
/** By review ID: a promise that `countersignCollect` awaits before it reads the review. */
const readBarriers = new Map();

beforeAll(async () => {
  site = await startDestination();
  const operation = { policy: "one", replyTo: ["shop-*"] };
  stack = await startStack({
    policies: { one: { rule: "first", roles: ["finance"], editorMayApprove: true } },
    destinations: { site: site.definition, shop: { type: "caller" } },
    operations: {
      publish: { ...operation, destination: "site" },
      refund: { ...operation, destination: "shop" },
    },
  });
  shop = await stack.createPrincipal("shop", { kind: "service", proposes: ["*"] });
  fin = await stack.createPrincipal("fin", { kind: "human", roles: ["finance"] });
  const refund = async (action) => {
    await refundBehaviors.get(action.target)?.();
    payments.push(action);
    return "paid";
  };
  const activities = countersignActivities({ client: shop, runners: { refund } });
  connection = await NativeConnection.connect({ address: stack.temporal.address });
  worker = await Worker.create({
    connection,
    taskQueue: "shop",
    workflowsPath: fileURLToPath(new URL("user-workflows.ts", import.meta.url)),
    activities: {
      ...activities,
      async countersignCollect(id) {
        await readBarriers.get(id);
        return activities.countersignCollect(id);
      },
    },
  });
  workerRun = worker.run();
});
afterAll(async () => {
  worker.shutdown();
  await workerRun;
  await connection.close();
  await Promise.all([stack.stop(), site.stop()]);
});

const buildProposal = (id, operation = "publish") => ({ id, operation, target: id, payload: 100 });
const listPayments = (id) => payments.filter(({ target }) => target === id);
const submitDecision = async (id, verdict, reason?) =>
  fin.decide(id, { digest: (await fin.get(id)).digest, role: "finance", verdict, reason });
const countHistoryEvents = async (handle, kind) =>
  (await handle.fetchHistory()).events.filter((event) => event[`${kind}EventAttributes`]).length;

function startWorkflow(workflowId, ...proposals) {
  const options = { workflowId, taskQueue: "shop", args: [proposals] };
  return stack.services.temporal.workflow.start("awaitAllReviews", options);
}

/** Resolves once each review has been proposed, and read once. */
async function startAndWaitForProposals(...proposals) {
  const handle = await startWorkflow(`shop-${proposals[0].id}`, ...proposals);
  await expect
    .poll(() => countHistoryEvents(handle, "activityTaskCompleted"))
    .toBe(2 * proposals.length);
  return handle;
}

test("a workflow gets the revision that was approved and its outcome, without polling", async () => {
  const handle = await startAndWaitForProposals(buildProposal("edited"));
  expect(await countHistoryEvents(handle, "timerStarted")).toBe(0);
  await fin.revise("edited", { digest: (await fin.get("edited")).digest, payload: 80 });
  await submitDecision("edited", "approve");

  expect(await handle.result()).toMatchObject([
    {
      status: "approved",
      revision: 2,
      action: { operation: "publish", target: "edited", payload: 80 },
      execution: { status: "succeeded", operationId: site.listEffects("edited")[0].operationId },
      decisions: [{ principal: "fin", verdict: "approve" }],
    },
  ]);
  expect(await countHistoryEvents(handle, "activityTaskScheduled")).toBe(3);
});

test("a workflow gets the revision that ran, when an attempt settled as failed proves to have succeeded", async () => {
  await shop.propose(buildProposal("given-up", "refund"));
  const { digest } = await submitDecision("given-up", "approve");
  const { countersignCollect } = countersignActivities({
    client: shop,
    runners: { refund: () => Promise.reject(new Error("timeout")) },
  });
  await countersignCollect("given-up");
  const { operationId } = (await shop.get("given-up")).execution;
  await stack.admin.settle("given-up", { status: "failed", evidence: "Not in the books" });
  await fin.revise("given-up", { digest, payload: 80 });
  await stack.admin.settle("given-up", {
    operationId,
    status: "succeeded",
    evidence: "Booked late",
  });

  expect(await countersignCollect("given-up")).toMatchObject({
    revision: 1,
    digest,
    action: { payload: 100 },
    execution: { status: "succeeded" },
  });
});

test("a workflow gets an incomplete outcome", async () => {
  refundBehaviors.set("half", () => Promise.reject(new Error("timeout")));
  const handle = await startAndWaitForProposals(buildProposal("half", "refund"));
  await submitDecision("half", "approve");
  await expect.poll(async () => (await shop.get("half")).execution.status).toBe("unknown");
  await stack.admin.settle("half", { status: "incomplete", evidence: "One of two entries" });
  expect(await handle.result()).toMatchObject([{ execution: { status: "incomplete" } }]);
});

test("several reviews in one workflow each get their own result, in any order", async () => {
  const handle = await startAndWaitForProposals(
    buildProposal("a"),
    buildProposal("b", "refund"),
    buildProposal("c"),
    buildProposal("a"),
  );
  await submitDecision("c", "answer", "Use the old listing.");
  await submitDecision("b", "approve");
  await submitDecision("a", "reject");
  expect(await handle.result()).toMatchObject([
    { id: "a", status: "rejected", execution: { status: "none" } },
    { id: "b", execution: { status: "succeeded", receipt: { result: "paid" } } },
    { id: "c", status: "answered", decisions: [{ reason: "Use the old listing." }] },
    { id: "a", status: "rejected" },
  ]);
  expect(listPayments("b")).toEqual([{ operation: "refund", target: "b", payload: 100 }]);
});

test("forged wake signals decide nothing, and many of them cost few reads", async () => {
  const handle = await startAndWaitForProposals(buildProposal("forged", "refund"));
  const forgery = { reviewId: "forged", status: "approved", execution: { status: "succeeded" } };
  for (const invalidPayload of [null, 7, { reviewId: "other" }])
    await handle.signal("countersignResult", invalidPayload);
  for (let sent = 0; sent < 40; sent += 1) await handle.signal("countersignResult", forgery);
  await expect.poll(() => countHistoryEvents(handle, "activityTaskCompleted")).toBeGreaterThan(2);
  await submitDecision("forged", "reject");

  expect(await handle.result()).toMatchObject([{ status: "rejected" }]);
  expect(listPayments("forged")).toEqual([]);
  expect(await countHistoryEvents(handle, "activityTaskScheduled")).toBeLessThan(12);
});

test("a result that came before the workflow started is found, and runs nothing again", async () => {
  const first = await startAndWaitForProposals(buildProposal("early", "refund"));
  await submitDecision("early", "approve");
  const result = await first.result();
  const again = await startWorkflow("shop-early", buildProposal("early", "refund"));
  expect(await again.result()).toEqual(result);
  expect(listPayments("early")).toHaveLength(1);
});

test("an approval that is retracted and given again still wakes the workflow", async () => {
  const handle = await startAndWaitForProposals(buildProposal("wavering", "refund"));
  let releaseRead;
  readBarriers.set("wavering", new Promise((resolve) => (releaseRead = resolve)));
  await submitDecision("wavering", "approve");
  await expect.poll(() => countHistoryEvents(handle, "workflowExecutionSignaled")).toBe(1);
  await submitDecision("wavering", "retract");
  releaseRead();
  await expect.poll(() => countHistoryEvents(handle, "activityTaskCompleted")).toBe(3);
  expect(listPayments("wavering")).toEqual([]);

  await submitDecision("wavering", "approve");
  expect(await handle.result()).toMatchObject([{ execution: { status: "succeeded" } }]);
  expect(listPayments("wavering")).toHaveLength(1);
});

test("a runner that throws leaves the outcome unknown, and the workflow waits for its settlement", async () => {
  let callCount = 0;
  refundBehaviors.set("unsure", () => Promise.reject(new Error(`reset ${++callCount}`)));
  refundBehaviors.set("declined", () => Promise.reject(new NothingHappened("The card is closed.")));
  const handle = await startAndWaitForProposals(
    buildProposal("unsure", "refund"),
    buildProposal("declined", "refund"),
  );
  await Promise.all([submitDecision("unsure", "approve"), submitDecision("declined", "approve")]);
  await shop.wait("unsure", { until: ({ execution }) => execution.status === "unknown" });
  await stack.admin.settle("unsure", { status: "succeeded", evidence: "It is on the statement." });

  expect(await handle.result()).toMatchObject([
    { execution: { status: "succeeded", settledBy: "admin" } },
    { execution: { status: "failed" } },
  ]);
  expect(callCount).toBe(1);
});

test("cancelling the workflow withdraws its reviews", async () => {
  const handle = await startAndWaitForProposals(buildProposal("x"), buildProposal("y", "refund"));
  await handle.cancel();
  await expect(handle.result()).rejects.toMatchObject({ cause: expect.any(CancelledFailure) });
  for (const id of ["x", "y"]) expect((await shop.get(id)).status).toBe("withdrawn");
});

test("a cancellation that comes after the claim returns the outcome", async () => {
  let finishRefund;
  refundBehaviors.set("late", () => new Promise((resolve) => (finishRefund = resolve)));
  const handle = await startAndWaitForProposals(buildProposal("late", "refund"));
  await submitDecision("late", "approve");
  await expect.poll(() => finishRefund).toBeDefined();
  await handle.cancel();
  await expect.poll(() => countHistoryEvents(handle, "activityTaskCompleted")).toBeGreaterThan(2);
  finishRefund();
  expect(await handle.result()).toMatchObject([{ execution: { status: "succeeded" } }]);
  expect(listPayments("late")).toHaveLength(1);
});

test("a workflow that the configuration does not list fails with the cause", async () => {
  const handle = await startWorkflow("payroll-1", buildProposal("unlisted"));
  await expect(handle.result()).rejects.toMatchObject({
    cause: { cause: { type: "forbidden", message: expect.stringContaining("/replyTo") } },
  });
});

test("on the wire, the wake signal carries the review's ID and nothing else", async () => {
  const { workflow } = stack.services.temporal;
  const handle = await workflow.start("InGo", { workflowId: "shop-go", taskQueue: "elsewhere" });
  await shop.propose({ ...buildProposal("wire"), replyTo: { workflowId: "shop-go" } });
  await submitDecision("wire", "reject", "Private words");
  await expect.poll(() => countHistoryEvents(handle, "workflowExecutionSignaled")).toBe(1);

  const { events } = await handle.fetchHistory();
  const { signalName, input } = events.at(-1).workflowExecutionSignaledEventAttributes;
  expect(signalName).toBe("countersignResult");
  expect(input.payloads.map(({ data }) => Buffer.from(data).toString())).toEqual([
    '{"reviewId":"wire"}',
  ]);
});
