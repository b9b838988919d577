import { afterAll, beforeAll, expect, test } from "vitest";
import { signDecision } from "../../client/signals.ts";
import { startWorker } from "../../worker/worker.ts";
import { payloadConverter } from "../../workflows/payload-converter.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";
import { createSigningPrincipal } from "./signing-fixture.ts";

const maxSignalCount = 30;
const failing = { publish: false, ledger: false };

let site;
let stack;
let worker;
let bot;
let fay;

beforeAll(async () => {
  site = await startDestination();
  stack = await startStack(
    {
      policies: { listing: { rule: "first", roles: ["facts"] } },
      destinations: { site: site.definition },
      operations: { publish: { policy: "listing", destination: "site", replyTo: ["*"] } },
    },
    {
      dynamicConfig: {
        "history.maximumSignalsPerExecution": maxSignalCount,
        "limit.historyCount.suggestContinueAsNew": 20,
      },
    },
  );
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  fay = await createSigningPrincipal(stack, "fay", { kind: "human", roles: ["facts"] });
  await stack.stopWorker();
  const { ledger } = stack.services;
  worker = await startWorker({
    ...stack.services,
    ledger: {
      ...ledger,
      get db() {
        if (failing.ledger) throw new Error("PRIVATE row");
        return ledger.db;
      },
    },
    async checkForRestore() {
      if (failing.publish) throw new Error("PRIVATE payload");
    },
  });
});
afterAll(async () => {
  await worker.stop();
  await Promise.all([stack.stop(), site.stop()]);
});

const pollProgress = (id) => expect.poll(() => stack.getWorkflowHandle(id).query("review"));
const buildApproval = ({ digest }) => ({ id: "d1", digest, role: "facts", verdict: "approve" });

/** Returns the review, and the handle of its first run. */
async function proposeReview(id, overrides = {}) {
  const review = await bot.propose({
    id,
    operation: "publish",
    target: id,
    payload: "14:00",
    ...overrides,
  });
  await pollProgress(id).toMatchObject({ status: "pending" });
  return {
    review,
    firstRun: stack.getWorkflowHandle(id, (await stack.getWorkflowHandle(id).describe()).runId),
  };
}

/** Waits for `run` to continue as new, and returns its events and the next run's input. */
async function waitForContinuation(run) {
  await expect.poll(async () => (await run.describe()).status.name).toBe("CONTINUED_AS_NEW");
  const { events } = await run.fetchHistory();
  const { input } = events.at(-1).workflowExecutionContinuedAsNewEventAttributes;
  return { events, input: payloadConverter.fromPayload(input.payloads[0]) };
}

test("a replyTo workflow that refuses signals delays no reconciliation, and is signaled later", async () => {
  const { workflow } = stack.services.temporal;
  const fullWaiter = await workflow.start("waiter", {
    workflowId: "waiter",
    taskQueue: "unpolled",
  });
  await Promise.all(Array.from({ length: maxSignalCount }, () => fullWaiter.signal("filler")));
  site.onNextSend("replied", ({ apply, response }) => {
    apply();
    response.destroy();
  });
  const { review } = await proposeReview("replied", { replyTo: { workflowId: "waiter" } });
  await fay.countersign.decide("replied", buildApproval(review));
  await pollProgress("replied").toMatchObject({
    execution: "succeeded",
    next: { timer: { reason: "the workflow in replyTo is signaled again" } },
  });

  const nextWaiter = await workflow.start("waiter", {
    workflowId: "waiter",
    taskQueue: "unpolled",
    workflowIdConflictPolicy: "TERMINATE_EXISTING",
  });
  await stack.getWorkflowHandle("replied").result();
  const { events } = await nextWaiter.fetchHistory();
  expect(events.at(-1).workflowExecutionSignaledEventAttributes.signalName).toBe(
    "countersignResult",
  );
  expect(site.listEffects("replied")).toHaveLength(1);
});

test("a publish that keeps throwing backs off, continues as new, and leaves no message in the history", async () => {
  failing.publish = true;
  const { review, firstRun } = await proposeReview("throwing");
  await fay.countersign.decide("throwing", buildApproval(review));
  const { events, input } = await waitForContinuation(firstRun);
  expect(input).toEqual({ cause: "history-limit" });
  expect(JSON.stringify(events)).toContain("Activity publish failed with Error.");
  expect(JSON.stringify(events)).not.toContain("PRIVATE");
  expect((await firstRun.query("review")).next.timer.reason).toMatch(/^publish is tried again/);

  failing.publish = false;
  expect(await stack.getWorkflowHandle("throwing").result()).toMatchObject({
    execution: "succeeded",
  });
  expect(site.listEffects("throwing")).toHaveLength(1);
});

test("a record that keeps throwing continues as new, and keeps the decision of a failed Update", async () => {
  const { review, firstRun } = await proposeReview("unrecorded");
  failing.ledger = true;
  const message = await signDecision(fay, "unrecorded", buildApproval(review));
  await expect(firstRun.executeUpdate("decide", { args: [message] })).rejects.toMatchObject({
    cause: { type: "unavailable" },
  });
  const { events, input } = await waitForContinuation(firstRun);
  expect(input).toEqual({ cause: "record-failed", signedDecisions: [message.jws] });
  expect(JSON.stringify(events)).not.toContain("PRIVATE");

  failing.ledger = false;
  expect(await stack.getWorkflowHandle("unrecorded").result()).toMatchObject({
    execution: "succeeded",
  });
  expect(site.listEffects("unrecorded")).toHaveLength(1);
});
