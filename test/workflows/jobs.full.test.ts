import { Worker } from "@temporalio/worker";
import { beforeAll, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { getWorkflowBundlePath } from "../../worker/worker.ts";
import { startJobService } from "../support/job-service.ts";
import { setUpStack } from "./stack-fixture.ts";

const { configureAndPropose, clients, resources, launchProcess } = setUpStack({
  dynamicConfig: { "limit.historyCount.suggestContinueAsNew": 150 },
});

beforeAll(() => resources.stack.stopWorker());

test("jobs end as succeeded and incomplete, never unknown, though the worker is killed during a poll", {
  timeout: 120_000,
}, async () => {
  const service = await startJobService();
  const destination = { ...service.define({ pollInterval: "200ms" }), timeout: "3s" };
  const worker = await launchProcess("The worker is ready", "worker");
  const reviews = [
    await configureAndPropose({ destination }),
    await configureAndPropose({ destination }),
  ];
  for (const review of reviews) await review.approve();
  await expect.poll(() => service.jobs.filter(({ pollCount }) => pollCount >= 2)).toHaveLength(2);

  const pendingPolls = new Set<string>();
  service.overrides.poll = (_, { id }) => pendingPolls.add(id);
  await expect.poll(() => pendingPolls.size).toBe(2);
  await worker.kill();
  service.overrides.poll = undefined;
  for (const job of service.jobs)
    job.status = job.target === reviews[0]!.id ? "succeeded" : "failed";
  await launchProcess("The worker is ready", "worker");

  for (const [index, status] of ["succeeded", "incomplete"].entries()) {
    const review = reviews[index]!;
    expect(await review.getWorkflowHandle().result()).toMatchObject({ execution: status });
    expect(await review.listOutcomes()).toEqual([status]);
    const { searchAttributes } = await review.getWorkflowHandle().describe();
    expect(searchAttributes.CountersignExecution).toEqual([status]);
    await verifyRecord(await clients.admin.record(review.id));
    const history = await review.getWorkflowHandle().fetchHistory();
    await Worker.runReplayHistory(
      { workflowBundle: { codePath: getWorkflowBundlePath() } },
      history,
      `review/${review.id}`,
    );
  }
  expect(service.jobs).toHaveLength(2);
});

test("a long job continues in a new run, so that its history stays bounded", async () => {
  const service = await startJobService();
  await launchProcess("The worker is ready", "worker");
  const review = await configureAndPropose({
    destination: service.define({ pollInterval: "10ms" }),
  });
  await review.approve();
  await expect
    .poll(async () => (await review.fetchRunHistories()).length, {
      timeout: 90_000,
      interval: 1000,
    })
    .toBeGreaterThan(1);
  service.jobs[0]!.status = "succeeded";
  await review.waitForExecutionStatus("succeeded");

  for (const events of await review.fetchRunHistories()) expect(events.length).toBeLessThan(250);
  expect(await review.listOutcomes()).toEqual(["succeeded"]);
  expect(await review.listEvents("observed")).toHaveLength(2);
  expect(service.jobs).toHaveLength(1);
});
