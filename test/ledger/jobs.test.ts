import { describe, expect, test } from "vitest";
import { pollJob } from "../../activities/poll.ts";
import { runWorkflowCommand } from "../../activities/progress.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { sendJson } from "../destinations/support.ts";
import { startJobService } from "../support/job-service.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialFacts, rescheduledFacts } from "../support/scenario.ts";

const { configureAndPropose, configure, createDraft, clients, clock, getServices, restart } =
  setUpLedger();

async function startJob({
  job = {},
  destination = (_origin: string) => ({}),
  overrides = {},
} = {}) {
  const service = await startJobService();
  Object.assign(service.overrides, overrides);
  const definition = { ...service.define({ deadline: "2h", ...job }), ...destination(service.url) };
  const review = await configureAndPropose({ destination: definition });
  await review.approve();
  await review.runWorkflow();
  return { service, review, job: service.jobs[0]! };
}

async function getNextStep(id: string) {
  return (await runWorkflowCommand(getServices(), id, { type: "advance" })).progress.next;
}

const defineLookup = (origin: string) => ({
  lookup: {
    url: `${origin}/operations/{operationId}`,
    match: { "/id": "{operationId}", "/status": "succeeded" },
  },
});

test.each([
  ["succeeded", "succeeded", "The destination's job succeeded."],
  ["failed", "incomplete", "The destination's job failed."],
])("a job that has %s is %s, and never unknown", async (jobStatus, status, why) => {
  const { service, review, job } = await startJob({
    destination: () => ({ deduplicatesFor: "1d" }),
  });
  await review.writeFacts(rescheduledFacts);
  await restart();
  expect((await review.runWorkflowAfter("1m")).execution).toMatchObject({
    status: "running",
    acceptedAt: expect.any(String),
    waitingFor: "the destination's job to end",
    receipt: { status: 202, location: "/jobs/job-1" },
  });
  await expectRefusal(clients.bot.withdraw(review.id), "already-used");
  job.status = jobStatus;

  const { execution } = await review.runWorkflowAfter("1m");
  expect(execution).toMatchObject({
    status,
    why,
    sends: 1,
    receipt: { body: { status: jobStatus } },
  });
  expect(await review.listOutcomes()).toEqual([status]);
  expect(service.jobs).toHaveLength(1);
  expect(await getNextStep(review.id)).toEqual({ step: "done" });
  expect((await verifyRecord(await clients.admin.record(review.id))).state.attempt?.status).toBe(
    status,
  );
});

test("polls start at pollInterval, back off to 15 minutes, and add nothing to the record", async () => {
  const { review, job } = await startJob({ job: { deadline: "30d" } });
  const eventCount = (await review.listEvents()).length;
  const delaysMs = [(await getNextStep(review.id)).timer.ms];
  await pollJob(getServices(), review.id);
  expect(job.pollCount).toBe(0);
  for (const duration of ["10s", "990s", "3d"]) {
    await review.runWorkflowAfter(duration);
    delaysMs.push((await getNextStep(review.id)).timer.ms);
  }
  expect(delaysMs).toEqual([10_000, 10_000, 100_000, 900_000]);
  expect(job.pollCount).toBe(3);
  expect(await review.listEvents()).toHaveLength(eventCount);
});

test("a throttled poll waits for Retry-After, but not past the deadline", async () => {
  const { service, review } = await startJob();
  const delaysMs = [];
  for (const seconds of ["600", "86400"]) {
    service.overrides.poll = (response) =>
      response.writeHead(429, { "retry-after": seconds }).end();
    await review.runWorkflowAfter("45m");
    delaysMs.push((await getNextStep(review.id)).timer.ms);
  }
  expect(delaysMs).toEqual([600_000, 1_800_000]);
});

describe("the deadline", () => {
  test.each([
    ["succeeded", "succeeded"],
    ["cancelled", "incomplete"],
  ])(
    "makes it unknown, and a job that has later %s is still recognised",
    async (jobStatus, status) => {
      const { service, review, job } = await startJob({
        destination: () => ({ deduplicatesFor: "1d" }),
      });
      await review.runWorkflowAfter("119m");
      expect((await getNextStep(review.id)).timer.ms).toBe(60_000);
      expect((await review.runWorkflowAfter("1m")).execution).toMatchObject({
        status: "unknown",
        needsOperator: true,
        why: "The destination's job was not seen to end within 2h.",
      });
      await review.runWorkflowAfter("1h");
      job.status = jobStatus;
      await clients.olga.reconcile(review.id);
      await review.runWorkflow();
      expect(await review.listOutcomes()).toEqual(["unknown", status]);
      expect(service.jobs).toHaveLength(1);
      await verifyRecord(await clients.admin.record(review.id));
    },
  );

  test("does not affect a job that ended while no worker ran", async () => {
    const { review, job } = await startJob();
    job.status = "succeeded";
    await review.runWorkflowAfter("1d");
    expect(await review.listOutcomes()).toEqual(["succeeded"]);
  });

  test("lets a lookup find a job that the destination has forgotten", async () => {
    const overrides = { poll: (response) => sendJson(response, 404, {}) };
    const { review, job } = await startJob({ destination: defineLookup, overrides });
    job.status = "succeeded";
    expect((await review.runWorkflowAfter("1h")).execution.status).toBe("running");
    expect((await review.runWorkflowAfter("1h")).execution).toMatchObject({
      status: "succeeded",
      why: "A lookup found it at the destination.",
    });
  });
});

test("an unusable poll response is explained, and each kind is recorded once", async () => {
  const { service, review } = await startJob();
  const responders = [
    [(response) => response.writeHead(302, { location: "/login" }).end(), "a redirect"],
    [(response) => response.end("<html>"), "was malformed"],
    [(response) => response.end(" ".repeat(2 ** 20 + 1)), "was too large"],
  ] as const;
  for (const [respond, explanation] of [...responders, ...responders]) {
    service.overrides.poll = respond;
    const { execution } = await review.runWorkflowAfter("1m");
    expect(execution).toMatchObject({
      status: "running",
      waitingFor: expect.stringContaining(explanation),
    });
  }
  expect(
    (await review.listEvents("observed")).filter(({ source }) => source === "job"),
  ).toHaveLength(3);
  expect((await review.runWorkflowAfter("2h")).execution).toMatchObject({
    status: "unknown",
    why: expect.stringContaining("within 2h (at the latest poll, the response was too large)"),
  });
});

test("a job's URL on another origin makes the outcome unknown, and the review says why", async () => {
  const other = await startJobService();
  const send = (response) => response.writeHead(202, { location: `${other.url}/jobs/job-1` }).end();
  const { review } = await startJob({ overrides: { send } });
  const { execution, explanation } = await review.runWorkflowAfter("1h");
  expect(execution).toMatchObject({ status: "unknown", needsOperator: true });
  expect(explanation.summary).toContain("the job's URL is on another origin");
  expect(other.requests).toEqual([]);
});

test("a resend after a lost 202 finds the job, and is the last send", async () => {
  const { service, review } = await startJob({
    destination: () => ({ deduplicatesFor: "1d" }),
    overrides: { send: (response) => response.destroy() },
  });
  service.overrides.send = (response) => {
    service.jobs.pop();
    response.writeHead(202, { location: "/jobs/job-1" }).end();
  };
  await review.runWorkflowAfter("1m");
  await review.runWorkflowAfter("1m");
  service.jobs[0]!.status = "succeeded";
  expect((await review.runWorkflowAfter("1m")).execution.sends).toBe(2);
  expect(await review.listOutcomes()).toEqual(["unknown", "running", "succeeded"]);
  await verifyRecord(await clients.admin.record(review.id));
});

test("a corrected job.success applies to a running job", async () => {
  const { service, review, job } = await startJob({ job: { success: { "/status": "done" } } });
  job.status = "succeeded";
  expect((await review.runWorkflowAfter("1m")).execution.status).toBe("running");
  await configure({ destination: service.define() });
  expect((await review.runWorkflowAfter("1m")).execution.status).toBe("succeeded");
});

test("a running job keeps its target's turn, and no slot of concurrency", async () => {
  const { service, review, job } = await startJob({ destination: () => ({ concurrency: 1 }) });
  const [sameTarget, otherTarget] = [createDraft(), createDraft()];
  for (const [draft, target] of [
    [sameTarget, review.id],
    [otherTarget, otherTarget.id],
  ] as const) {
    await draft.writeFacts(initialFacts);
    await draft.propose({ target, payload: { version: 2 } });
    await draft.approve();
    await draft.runWorkflow();
  }
  expect(service.jobs.map(({ target }) => target)).toEqual([review.id, otherTarget.id]);

  job.status = "failed";
  clock.advance("1m");
  await review.runWorkflow();
  expect((await sameTarget.runWorkflow()).execution.status).toBe("running");
});
