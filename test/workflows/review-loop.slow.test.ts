import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { executeCommand } from "../../ledger/index.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
  sendBehaviors,
} from "../support/scenario.ts";
import { namespace, setUpStack } from "./stack-fixture.ts";

const { configureAndPropose, createDraft, configure, clients, resources, getTemporalClient } =
  setUpStack();

const getTimeAfterMs = (delayMs: number) => new Date(Date.now() + delayMs).toISOString();

test("a listing is reopened by a changed fact, corrected, approved and published once, in a run for each round", async () => {
  const review = await configureAndPropose(undefined, {
    title: "PRIVATE",
    labels: { team: "PRIVATE" },
  });
  await review.decide("fay", "approve", { reason: "PRIVATE" });
  await review.waitForProgress({ round: 1, awaiting: ["copy"] });
  await review.writeFacts(rescheduledFacts);
  await review.waitForProgress({ round: 2 });
  await expectRefusal(review.decide("cal", "approve", { digest: review.first.digest }), "stale");
  await review.revise({ payload: rescheduledPayload });
  await review.waitForProgress({ round: 3 });
  review.onNextSend(sendBehaviors.commitAndDrop);
  await review.approve();

  expect(await review.getWorkflowHandle().result()).toMatchObject({ execution: "succeeded" });
  expect(await review.listOutcomes()).toEqual(["unknown", "succeeded"]);
  const { operationId } = (await review.read()).execution;
  expect(resources.site.listEffects(review.id)).toEqual([
    { target: review.id, operationId, payload: rescheduledPayload },
  ]);

  const runs = await review.fetchRunHistories();
  const listActivityNames = (run) =>
    run.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  const signalNames = runs
    .flat()
    .map((event) => event.workflowExecutionSignaledEventAttributes?.signalName);
  expect(runs.map(listActivityNames)).toEqual([[], [], ["publish", "reconcile"]]);
  expect(signalNames).toEqual(expect.arrayContaining(["decision", "contextChanged"]));

  const extractText = (value) =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString()
      : typeof value === "object"
        ? Object.values(value ?? {})
            .map(extractText)
            .join()
        : value;
  expect(extractText(runs)).toContain(review.first.digest);
  expect(extractText(runs)).not.toMatch(/PRIVATE|East Room|It has the time|listed/);
});

test("a workflow started manually for an unknown ID fails, and says how to propose", async () => {
  const started = getTemporalClient().workflow.execute("reviewWorkflow", {
    workflowId: "review/never-proposed",
    taskQueue: "countersign",
    args: [{ approved: true }],
  });
  let failure = await started.catch((error) => error);
  while (failure.cause) failure = failure.cause;
  expect(failure.message).toContain("POST /v1/reviews");
});

test("undecodable, oversized and unsigned signals change nothing and stall nothing", async () => {
  const review = await configureAndPropose();
  await review.waitForProgress({ status: "pending" });
  const before = await review.listEvents();
  const unsigned = {
    id: "d1",
    digest: review.first.digest,
    role: "facts",
    verdict: "approve",
    principal: "fay",
  };
  const payloads = [
    ["json/protobuf", "{}"],
    ["no/such-encoding", "{}"],
    ["json/plain", "{not json"],
    ["binary/plain", "\0"],
    ...[unsigned, null, 7, { jws: {} }, { jws: "a.b.c" }, { jws: "a".repeat(500_000) }].map(
      (value) => ["json/plain", JSON.stringify(value)],
    ),
  ] as [string, string][];
  for (const signalName of ["decision", "contextChanged", "no-such-signal"]) {
    for (const [encoding, data] of payloads) {
      await getTemporalClient().workflowService.signalWorkflowExecution({
        namespace,
        workflowExecution: { workflowId: `review/${review.id}` },
        signalName,
        input: {
          payloads: [{ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) }],
        },
      });
    }
  }
  await review.waitForProgress({ status: "pending", round: 1 });
  expect(await review.listEvents()).toEqual(before);
  await review.approve();
  expect(await review.getWorkflowHandle().result()).toMatchObject({ execution: "succeeded" });
  expect(review.listEffects()).toEqual([initialPayload]);
});

const externalStorageReference = {
  metadata: {
    encoding: Buffer.from("json/protobuf"),
    messageType: Buffer.from("temporal.api.sdk.v1.ExternalStorageReference"),
  },
  data: Buffer.from('{"driverName":"bucket"}'),
};

test.each([
  ["a name that the SDK reserves", { signalName: "__temporal_signal" }],
  ["900,000 arguments", { input: { payloads: Array(900_000).fill({}) } }],
  ["an argument in external storage", { input: { payloads: [externalStorageReference] } }],
  ["a header in external storage", { header: { fields: { trace: externalStorageReference } } }],
])("a signal with %s does not stall the workflow", async (_, signalOverrides) => {
  const review = await configureAndPropose();
  await review.waitForProgress({ status: "pending" });
  await getTemporalClient().workflowService.signalWorkflowExecution({
    namespace,
    workflowExecution: { workflowId: `review/${review.id}` },
    signalName: "updated",
    ...signalOverrides,
  });
  await review.approve();
  await review.waitForExecutionStatus("succeeded");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("a reset after success publishes nothing again", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await review.waitForExecutionStatus("succeeded");
  await review.getWorkflowHandle().result();
  const eventsBefore = await review.listEvents();
  expect(await review.resetWorkflow()).toMatchObject({ execution: "succeeded" });
  expect(await review.listEvents()).toEqual(eventsBefore);
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("a reset that drops a rejection's signal does not drop the rejection", async () => {
  const review = await configureAndPropose(undefined, { notBefore: getTimeAfterMs(60_000) });
  await review.approve();
  await review.waitForProgress({ status: "approved" });
  await review.decide("fred", "reject");
  await review.getWorkflowHandle().result();
  expect(await review.resetWorkflow()).toMatchObject({ status: "rejected", execution: "none" });
  expect(review.listEffects()).toEqual([]);
});

test("a terminated or canceled workflow restarts on the next decision", async () => {
  const review = await configureAndPropose();
  await review.waitForProgress({ status: "pending" });
  await review.getWorkflowHandle().terminate();
  await review.approve("fay");
  await review.waitForProgress({ awaiting: ["copy"] });
  await review.getWorkflowHandle().cancel();
  await review.approve("cal");
  await review.waitForExecutionStatus("succeeded");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("the sweep recovers a decision whose signal was never sent", async () => {
  const review = await configureAndPropose();
  await review.approve("fay");
  await review.waitForProgress({ awaiting: ["copy"] });
  await review.getWorkflowHandle().terminate();
  const body = { id: "d1", digest: review.first.digest, role: "copy", verdict: "approve" } as const;
  await executeCommand(resources.stack.services.ledger, review.id, {
    type: "decide",
    sender: "cal",
    body,
  });
  await review.waitForExecutionStatus("succeeded");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("of decisions that stream in while the workflow restarts and finishes, each acknowledged one appears once", async () => {
  const review = await configureAndPropose();
  const acknowledged: string[] = [];
  let isStreaming = true;
  const streamDecisions = async (principal) => {
    for (let count = 0; isStreaming; count += 1) {
      const id = `${principal}-${count}`;
      await review.decide(principal, "ask", { id }).then(
        () => acknowledged.push(id),
        (error) => expect(error.status).toBe(409),
      );
      await sleep(20);
    }
  };
  const streams = [streamDecisions("fred"), streamDecisions("cleo")];
  await review.revise({ payload: rewordedPayload });
  await review.writeFacts(rescheduledFacts);
  await expect.poll(async () => (await review.read()).round).toBe(3);
  await review.approve();
  await review.waitForExecutionStatus("succeeded");
  isStreaming = false;
  await Promise.all(streams);

  const asked = (await review.listEvents("decided")).filter(
    ({ verdict, notCounted }) => verdict === "ask" && !notCounted,
  );
  expect(acknowledged.length).toBeGreaterThan(0);
  expect(asked.map(({ id }) => id).sort()).toEqual(acknowledged.sort());
  expect(review.listEffects()).toEqual([rewordedPayload]);
});

describe("the workflow's timers:", () => {
  test("it expires a round that nobody has decided", async () => {
    const review = await configureAndPropose({ policy: { decideWithin: "500ms" } });
    await review.waitForProgress({ status: "expired" });
    expect(await review.listEvents("status-changed")).toMatchObject([{ status: "expired" }]);
  });

  test("it escalates", async () => {
    const review = await configureAndPropose({
      policy: { escalate: { after: "500ms", to: "legal" } },
    });
    await expect.poll(() => review.listEvents("escalated")).toMatchObject([{ to: "legal" }]);
  });

  test("it publishes at notBefore, and not sooner", async () => {
    const notBefore = getTimeAfterMs(1000);
    const review = await configureAndPropose(undefined, { notBefore });
    await review.approve();
    await review.waitForExecutionStatus("succeeded");
    expect(Date.parse((await review.read()).execution.claimedAt ?? "")).toBeGreaterThanOrEqual(
      Date.parse(notBefore),
    );
  });

  test("it is not stalled by a deadline thousands of years away", async () => {
    const review = await configureAndPropose(undefined, { notAfter: "9999-12-31T23:59:59Z" });
    await review.waitForProgress({ status: "pending" });
    await review.approve();
    await review.waitForExecutionStatus("succeeded");
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("it records a caller's missing report as unknown", async () => {
    const review = await configureAndPropose({ destination: { type: "caller", lease: "300ms" } });
    await review.approve();
    await review.claim();
    await expect.poll(review.listOutcomes).toEqual(["unknown"]);
  });

  test("it reads a pulled context on its interval, and waits while its source is unavailable", async () => {
    let facts: object | undefined = initialFacts;
    const url = await startTestHttpServer((_, response) =>
      response.writeHead(facts ? 200 : 503).end(JSON.stringify(facts)),
    );
    await configure({
      sources: { "pulled:*": { type: "http", url: `${url}/{id}`, every: "200ms" } },
    });
    const review = createDraft();
    await review.propose({ contexts: [{ key: "pulled:1", reason: "It has the time." }] });
    facts = rescheduledFacts;
    await review.waitForProgress({ round: 2 });
    facts = undefined;
    await review.approve();
    await review.waitForProgress({ summary: expect.stringContaining("cannot be read") });
    expect(review.listEffects()).toEqual([]);
    facts = rescheduledFacts;
    await review.waitForExecutionStatus("succeeded");
  });
});

test("a review that waits behind an identical one resumes when that one is settled", async () => {
  const first = await configureAndPropose({ destination: { lookup: undefined } });
  first.onNextSend(sendBehaviors.drop);
  await first.approve();
  await first.waitForExecutionStatus("unknown");
  const second = createDraft();
  await second.propose({ target: first.id, contexts: [] });
  await second.approve();
  await second.waitForProgress({ summary: expect.stringContaining(first.id) });
  await clients.olga.settle(first.id, { status: "failed", evidence: "Not there." });
  await second.waitForExecutionStatus("succeeded");
  expect(first.listEffects()).toEqual([initialPayload]);
});

test("a rejected review's workflow ends, and a revision or a retry starts it again", async () => {
  const review = await configureAndPropose();
  await review.decide("fay", "reject");
  await review.waitForProgress({ status: "rejected" });
  await review.getWorkflowHandle().result();
  review.onNextSend(sendBehaviors.answer(422));
  await review.revise({ payload: rewordedPayload });
  await review.approve();
  await review.waitForExecutionStatus("failed");
  await clients.olga.retry(review.id);
  await review.waitForExecutionStatus("succeeded");
  expect(review.listEffects()).toEqual([rewordedPayload]);
});

test.each([
  ["the worker", () => resources.stack.stopWorker(), () => resources.stack.startWorker()],
  ["Temporal", () => resources.stack.temporal.kill(), () => resources.stack.temporal.restart()],
])(
  "with %s stopped, decisions are acknowledged, and the review finishes after the restart",
  async (_, stop, start) => {
    await stop();
    const review = await configureAndPropose();
    expect(await review.approve()).toMatchObject({
      status: "approved",
      execution: { status: "none", waitingFor: expect.stringContaining("worker") },
    });
    await start();
    await review.waitForExecutionStatus("succeeded");
    expect(review.listEffects()).toEqual([initialPayload]);
  },
);
