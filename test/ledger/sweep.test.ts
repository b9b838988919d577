import { expect, test } from "vitest";
import { signalOverdueReviews } from "../../activities/wake-ups.ts";
import { startFanOuts } from "../../workflows/dispatch.ts";
import { setUpLedger } from "../support/ledger.ts";

const { clock, configureAndPropose, proposeReview, getServices } = setUpLedger();

/** A Temporal client that records the workflow ID of each call, and fails those for `failingId`. */
function createRecordingClient(failingId?: string) {
  const workflowIds: string[] = [];
  const recordCall = async (_type, { workflowId }) => {
    if (workflowId === failingId) throw new Error("The workflow is busy.");
    workflowIds.push(workflowId);
  };
  const workflow = {
    start: recordCall,
    signalWithStart: recordCall,
    getHandle: () => ({ describe: async () => ({ status: { name: "RUNNING" }, raw: {} }) }),
  };
  return { workflowIds, temporal: { withDeadline: (_deadline, call) => call(), workflow } };
}

test("concurrent sweeps signal each overdue review once, and retry only the one that failed", async () => {
  const [failing, served] = [await configureAndPropose(), await proposeReview()];
  clock.advance("1m");
  const first = createRecordingClient(`review/${failing.id}`);
  const services = { ...getServices(), temporal: first.temporal };
  await Promise.all([1, 2, 3].map(() => signalOverdueReviews(services)));
  expect(first.workflowIds).toEqual([`review/${served.id}`]);

  clock.advance("3s");
  const second = createRecordingClient();
  await signalOverdueReviews({ ...getServices(), temporal: second.temporal });
  expect(second.workflowIds).toEqual([`review/${failing.id}`]);
  await Promise.all([failing.runWorkflow(), served.runWorkflow()]);
});

test("a decision during the daily check of an idle review is still swept", async () => {
  const review = await configureAndPropose();
  await review.runWorkflow();
  clock.advance("1d");
  const { temporal, workflowIds } = createRecordingClient();
  let approval;
  temporal.workflow.getHandle = (workflowId) => ({
    async describe() {
      if (workflowId === `review/${review.id}`) approval ??= review.approve("fay");
      await approval;
      return { status: { name: "RUNNING" }, raw: {} };
    },
  });
  await signalOverdueReviews({ ...getServices(), temporal });
  expect(workflowIds).toEqual([]);
  clock.advance("3s");
  await signalOverdueReviews({ ...getServices(), temporal });
  expect(workflowIds).toEqual([`review/${review.id}`]);
});

test("an overdue review is not signaled while its workflow task is queued, but is once that fails", async () => {
  const review = await configureAndPropose();
  const { temporal, workflowIds } = createRecordingClient();
  const sweepAtAttempt = (attempt) => {
    const description = { status: { name: "RUNNING" }, raw: { pendingWorkflowTask: { attempt } } };
    temporal.workflow.getHandle = () => ({ describe: async () => description });
    clock.advance("10m");
    return signalOverdueReviews({ ...getServices(), temporal });
  };
  await sweepAtAttempt(1);
  expect(workflowIds).toEqual([]);
  await sweepAtAttempt(2);
  expect(workflowIds).toContain(`review/${review.id}`);
});

test("a workflow that fails to start stops no other", async () => {
  const { temporal, workflowIds } = createRecordingClient("change/context/a");
  await expect(startFanOuts(temporal, ["context/a", "context/b"])).rejects.toThrow("busy");
  expect(workflowIds).toEqual(["change/context/b"]);
});
