import { type ActivityOptions, patched, proxyActivities } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";

/** No retries: the workers sweep twice a second. */
const activityOptions: ActivityOptions = {
  startToCloseTimeout: "30s",
  retry: { maximumAttempts: 1 },
};

/** One sweep. Workers sweep without it; release 0.1.0 started it, and the restore mark's schedule names it. */
export async function sweepWorkflow(): Promise<void> {
  const { wakeOverdue, pullDue } = proxyActivities<Activities & { pullDue(): Promise<void> }>({
    ...activityOptions,
    summary: "Signal overdue reviews",
  });
  // A run that 0.1.0 started also scheduled `pullDue`. Workers now pull contexts without a workflow.
  await Promise.allSettled(
    patched("pull-outside-sweep") ? [wakeOverdue()] : [wakeOverdue(), pullDue()],
  );
}
