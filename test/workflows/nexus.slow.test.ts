import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { CancelledFailure } from "@temporalio/common";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from "@temporalio/worker";
import { afterAll, beforeAll, expect, test } from "vitest";
import { countersignActivities } from "../../client/activities.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";
import { createCallerNamespace } from "./nexus-fixture.ts";

const namespace = "shop";
const payments = [];
const refundBehaviors = new Map();
const bundles = new Map();
let site;
let stack;
let shop;
let fin;
let caller: Client;
let connection;
let stopWorkers;

async function startCallerWorkers() {
  const refund = async (action) => {
    await refundBehaviors.get(action.target)?.();
    payments.push(action.target);
  };
  const activitiesByQueue = {
    "nexus-workflows": undefined,
    "user-workflows": countersignActivities({ client: shop, runners: { refund } }),
  };
  const stops = [];
  for (const [taskQueue, activities] of Object.entries(activitiesByQueue)) {
    const workflowsPath = fileURLToPath(new URL(`${taskQueue}.ts`, import.meta.url));
    if (!bundles.has(taskQueue))
      bundles.set(
        taskQueue,
        await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("WARN") }),
      );
    const workflowBundle = bundles.get(taskQueue);
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      activities,
      workflowBundle,
      stickyQueueScheduleToStartTimeout: "1s",
    });
    const stopped = worker.run();
    stops.push(() => Promise.all([worker.shutdown(), stopped]));
  }
  stopWorkers = () => Promise.all(stops.map((stop) => stop()));
}

beforeAll(async () => {
  site = await startDestination();
  stack = await startStack({
    policies: { one: { rule: "first", roles: ["finance"] } },
    destinations: { site: site.definition, shop: { type: "caller" } },
    operations: {
      publish: { policy: "one", destination: "site", replyTo: ["*"] },
      refund: { policy: "one", destination: "shop", exclusive: true },
    },
    nexus: { endpoints: { shop: { principal: "shop" }, blog: { principal: "blog" } } },
  });
  shop = await stack.createPrincipal("shop", { kind: "service", proposes: ["*"] });
  fin = await stack.createPrincipal("fin", { kind: "human", roles: ["finance"] });
  await stack.createPrincipal("blog", { kind: "service", proposes: ["publish"] });
  await createCallerNamespace(stack.services.temporal, namespace, ["shop", "blog"]);
  caller = new Client({ connection: stack.services.temporal.connection, namespace });
  connection = await NativeConnection.connect({ address: stack.temporal.address });
  await startCallerWorkers();
});
afterAll(async () => {
  await stopWorkers();
  await connection.close();
  await Promise.all([stack.stop(), site.stop()]);
});

const buildProposal = (id, operation = "publish") => ({ id, operation, target: id, payload: 100 });
const submitDecision = async (id, verdict) =>
  fin.decide(id, { digest: (await fin.get(id)).digest, role: "finance", verdict });
const getOwnHandle = (workflowId) => stack.services.temporal.workflow.getHandle(workflowId);
const waitForWorkflow = (workflowId) =>
  expect.poll(async () => (await getOwnHandle(workflowId).describe()).status.name).toBe("RUNNING");
const waitForEvent = (handle, attributesKey) =>
  expect
    .poll(async () => (await handle.fetchHistory()).events.some((event) => event[attributesKey]))
    .toBe(true);
const startCaller = (type, taskQueue, ...args) =>
  caller.workflow.start(type, { workflowId: crypto.randomUUID(), taskQueue, args });
const callOperation = (proposal, endpoint = "shop") =>
  startCaller("callReviewOperation", "nexus-workflows", endpoint, proposal);
const callAwaitReview = (proposal, options: object = { endpoint: "shop" }) =>
  startCaller("awaitOneReview", "user-workflows", proposal, options);

async function readRootCause(handle) {
  let error = await handle.result().then(
    () => expect.unreachable(),
    (failure) => failure,
  );
  while (error.cause) error = error.cause;
  return error;
}

test("a worker with no token and no Countersign code gets its result, through a termination and restarts", async () => {
  const handle = await callOperation(buildProposal("durable"));
  await waitForWorkflow("countersign-nexus/shop/durable");
  await getOwnHandle("review/durable").terminate();
  await Promise.all([stack.stopWorker(), stopWorkers()]);
  await submitDecision("durable", "approve");
  await Promise.all([stack.startWorker(), startCallerWorkers()]);

  expect(await handle.result()).toMatchObject({
    id: "durable",
    status: "approved",
    action: { payload: 100 },
    execution: { status: "succeeded", operationId: site.listEffects("durable")[0].operationId },
    decisions: [{ principal: "fin" }],
  });
  expect(site.listEffects("durable")).toHaveLength(1);
  expect((await fin.get("durable")).proposer).toBe("shop");
});

test("concurrent and later operations with one ID join one review", async () => {
  const handles = [
    await callOperation(buildProposal("shared")),
    await callAwaitReview(buildProposal("shared")),
  ];
  await waitForWorkflow("countersign-nexus/shop/shared");
  await submitDecision("shared", "reject");
  await handles[0].result();
  handles.push(await callOperation(buildProposal("shared")));
  for (const handle of handles)
    expect(await handle.result()).toMatchObject({
      status: "rejected",
      execution: { status: "none" },
    });
});

test("cancellation withdraws the review", async () => {
  const handle = await callAwaitReview(buildProposal("cancelled"));
  await waitForWorkflow("countersign-nexus/shop/cancelled");
  await handle.cancel();
  expect(await readRootCause(handle)).toBeInstanceOf(CancelledFailure);
  expect((await fin.get("cancelled")).status).toBe("withdrawn");
});

test("a cancellation after the claim returns the outcome", async () => {
  const { promise: isReleased, resolve: release } = Promise.withResolvers<void>();
  refundBehaviors.set("late", () => isReleased);
  const handle = await callAwaitReview(buildProposal("late", "refund"));
  await waitForWorkflow("countersign-nexus/shop/late");
  await submitDecision("late", "approve");
  await expect.poll(async () => (await fin.get("late")).execution.status).toBe("running");
  await handle.cancel();
  await waitForWorkflow("countersign-nexus/shop/late");
  release();
  expect(await handle.result()).toMatchObject({ execution: { status: "succeeded" } });
  expect(payments.filter((target) => target === "late")).toHaveLength(1);
});

test("awaitReview outlives the operation's workflow, and runs a caller's action once", async () => {
  const handle = await callAwaitReview(buildProposal("paid", "refund"));
  await waitForWorkflow("countersign-nexus/shop/paid");
  await getOwnHandle("countersign-nexus/shop/paid").terminate();
  await waitForWorkflow("countersign-nexus/shop/paid");
  await submitDecision("paid", "approve");
  expect(await handle.result()).toMatchObject({ execution: { status: "succeeded" } });
  expect(payments.filter((target) => target === "paid")).toHaveLength(1);
});

test("a cancellation withdraws the review, even if the operation's workflow was terminated", async () => {
  const handle = await callAwaitReview(buildProposal("orphan"));
  await waitForEvent(handle, "nexusOperationStartedEventAttributes");
  await stopWorkers();
  await getOwnHandle("countersign-nexus/shop/orphan").terminate();
  await waitForEvent(handle, "nexusOperationFailedEventAttributes");
  await handle.cancel();
  await startCallerWorkers();
  expect(await readRootCause(handle)).toBeInstanceOf(CancelledFailure);
  expect((await fin.get("orphan")).status).toBe("withdrawn");
});

// Each suspends an approved review with no command on it, and returns the function that ends that.
const suspensions = {
  async pause() {
    await stack.admin.pause("refund", { reason: "The shop is down." });
    return () => stack.admin.resume("refund");
  },
  async hold() {
    const action = { operation: "refund", target: "hold", payload: 5 };
    await shop.propose({ id: "holder", ...action });
    await submitDecision("holder", "approve");
    const { operationId } = await shop.claim("holder", action);
    return () => shop.report("holder", { operationId, status: "succeeded" });
  },
};

test.for(Object.keys(suspensions))(
  "a caller that read its approved review during a %s is signaled after it",
  async (id) => {
    const handle = await callAwaitReview(buildProposal(id, "refund"));
    await waitForEvent(handle, "nexusOperationStartedEventAttributes");
    await stopWorkers();
    await submitDecision(id, "approve");
    await waitForEvent(handle, "nexusOperationCompletedEventAttributes");
    await expect
      .poll(() => getOwnHandle(`review/${id}`).query("review"))
      .toMatchObject({ status: "approved", next: { step: "wait" } });
    const endSuspension = await suspensions[id]();
    await startCallerWorkers();
    const workflowId = `countersign-nexus/shop/${id}`;
    await waitForWorkflow(workflowId);
    await waitForEvent(getOwnHandle(workflowId), "activityTaskCompletedEventAttributes");
    await endSuspension();
    await expect.poll(() => payments).toContain(id);
    expect(await handle.result()).toMatchObject({ execution: { status: "succeeded" } });
  },
);

test.for([
  ["forbidden", "blog may not propose refund", buildProposal("a", "refund")],
  ["invalid", "/target", { id: "b", operation: "publish" }],
  ["invalid", "replyTo", { ...buildProposal("c"), replyTo: { workflowId: "other" } }],
  ["too-large", "exceeds the limit", { ...buildProposal("d"), payload: "x".repeat(1_100_000) }],
])("a refusal fails the operation with the type %s: %s", async ([type, message, proposal]) => {
  expect(await readRootCause(await callOperation(proposal, "blog"))).toMatchObject({
    type,
    message: expect.stringContaining(message as string),
  });
});

test("a 64-bit number from another language is refused, not rounded", async () => {
  const json = '{"id":"long","operation":"publish","target":"long","payload":9007199254740993}';
  const handle = await startCaller("callWithJson", "nexus-workflows", "shop", json);
  expect((await readRootCause(handle)).message).toContain("9007199254740993");
});

test("no other workflow or proposer can act as an endpoint", async () => {
  const replyTo = { workflowId: "countersign-nexus/blog/private" };
  await expect(shop.propose({ ...buildProposal("private"), replyTo })).rejects.toMatchObject({
    code: "forbidden",
  });
  await shop.propose(buildProposal("private"));
  const handle = await stack.services.temporal.workflow.start("nexusReviewWorkflow", {
    workflowId: "countersign-nexus/shop/private",
    taskQueue: "countersign",
    args: ["private"],
  });
  expect((await readRootCause(handle)).message).toContain("does not back a Nexus operation");
});

test("without an endpoint, awaitReview in another namespace fails at once and says why", async () => {
  const error = await readRootCause(await callAwaitReview(buildProposal("elsewhere"), {}));
  expect(error).toMatchObject({
    type: "invalid",
    message: expect.stringContaining("{ endpoint }"),
  });
  await expect(fin.get("elsewhere")).rejects.toMatchObject({ code: "not-found" });
});
