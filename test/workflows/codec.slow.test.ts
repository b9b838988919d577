import { fileURLToPath } from "node:url";
import { Client, defaultPayloadConverter } from "@temporalio/client";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from "@temporalio/worker";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { loadTemporalModule } from "../../cli/temporal-module.ts";
import { signDecision, submitDecision } from "../../client/signals.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";
import { createCallerNamespace } from "./nexus-fixture.ts";
import { createSigningPrincipal } from "./signing-fixture.ts";
import { payloadCodecs, tracedActivities } from "./temporal-module.ts";

let site;
let stack;
let bot;
let fay;

const buildConfiguration = () => ({
  policies: { listing: { rule: "first", roles: ["facts"] } },
  destinations: { site: site.definition },
  operations: { publish: { policy: "listing", destination: "site" } },
});

beforeAll(async () => {
  site = await startDestination();
  stack = await startStack(buildConfiguration(), {
    environment: { COUNTERSIGN_TEMPORAL_MODULE: "test/workflows/temporal-module.ts" },
  });
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  fay = await createSigningPrincipal(stack, "fay", { kind: "human", roles: ["facts"] });
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const buildProposal = (id) => ({ id, operation: "publish", target: id, payload: "14:00" });
const buildApproval = ({ digest }) => ({ id: "d1", digest, role: "facts", verdict: "approve" });
async function proposeReview(id) {
  const review = await bot.propose(buildProposal(id));
  await expect.poll(() => stack.getWorkflowHandle(id).query("review")).toMatchObject({ round: 1 });
  return review;
}

test("the codec encodes the history, and a payload that it cannot decode stalls nothing", async () => {
  const review = await proposeReview("encoded");
  const plainClient = new Client({ connection: fay.temporal.connection });
  await plainClient.workflow.getHandle("review/encoded").signal("decision", { jws: "a.b.c" });
  expect(await submitDecision(fay, "encoded", buildApproval(review))).toEqual({ counted: true });
  expect(await stack.getWorkflowHandle("encoded").result()).toMatchObject({
    execution: "succeeded",
  });

  const history = await stack.getWorkflowHandle("encoded").fetchHistory();
  const payloads = JSON.stringify(history).match(/(?<="data":")[^"]*/g);
  const text = payloads.map((data) => Buffer.from(data, "base64")).join();
  expect(text).toContain("a.b.c");
  expect(text).not.toContain(review.digest);
});

test("a signal's headers reach the activities that follow it, unless they are oversized", async () => {
  const review = await proposeReview("traced");
  const headers = {
    traceparent: defaultPayloadConverter.toPayload("00-abc-def-01"),
    baggage: defaultPayloadConverter.toPayload("x".repeat(100_000)),
  };
  const tracingClient = new Client({
    connection: fay.temporal.connection,
    dataConverter: { payloadCodecs },
    interceptors: { workflow: [{ signal: (input, next) => next({ ...input, headers }) }] },
  });
  const message = await signDecision(fay, "traced", buildApproval(review));
  await tracingClient.workflow.getHandle("review/traced").signal("decision", message);
  await stack.getWorkflowHandle("traced").result();
  expect(tracedActivities).toEqual(
    expect.arrayContaining([
      ["record", "00-abc-def-01"],
      ["publish", "00-abc-def-01"],
    ]),
  );
  const { events } = await stack.getWorkflowHandle("traced").fetchHistory();
  const [{ header }] = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(Object.keys(header.fields)).toEqual(["traceparent"]);
});

test("a Nexus operation's input and result pass through the codec", async () => {
  await stack.admin.admin.applyConfiguration({
    ...buildConfiguration(),
    nexus: { endpoints: { shop: { principal: "bot" } } },
  });
  await createCallerNamespace(fay.temporal, "shop", ["shop"]);
  const connection = await NativeConnection.connect({ address: stack.temporal.address });
  onTestFinished(() => connection.close());
  const options = { namespace: "shop", dataConverter: { payloadCodecs } };
  const workflowBundle = await bundleWorkflowCode({
    workflowsPath: fileURLToPath(new URL("nexus-workflows.ts", import.meta.url)),
    logger: new DefaultLogger("WARN"),
  });
  const worker = await Worker.create({ ...options, connection, taskQueue: "shop", workflowBundle });
  const result = await worker.runUntil(async () => {
    const caller = new Client({ ...options, connection: fay.temporal.connection });
    const handle = await caller.workflow.start("callReviewOperation", {
      workflowId: "order",
      taskQueue: "shop",
      args: ["shop", buildProposal("order")],
    });
    await expect.poll(() => bot.get("order")).toMatchObject({ status: "pending" });
    await fay.countersign.decide("order", buildApproval(await bot.get("order")));
    return handle.result();
  });
  expect(result.execution.status).toBe("succeeded");
});

test.for([
  ["absent.js", "Cannot find module"],
  ["test/workflows/nexus-fixture.ts", "must export payloadCodecs or activityInterceptors"],
])("the module %s is refused", async ([path, expectedText]) => {
  await expect(loadTemporalModule({ COUNTERSIGN_TEMPORAL_MODULE: path })).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining(expectedText),
  });
});
