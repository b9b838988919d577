import { continueAsNew, proxyActivities, workflowInfo } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";

/** No retries: the ledger stores each notification's retry time, and a worker then starts a run. */
const activities = proxyActivities<Activities>({
  summary: "Send the notifications that are due",
  startToCloseTimeout: "2m",
  heartbeatTimeout: "10s",
  retry: { maximumAttempts: 1 },
});

/** Sends the due notifications of `channel`. One workflow per channel, so none blocks another. */
export async function notifyWorkflow(channel: unknown): Promise<void> {
  while (await activities.notify(String(channel))) {
    if (workflowInfo().continueAsNewSuggested) return continueAsNew(channel);
  }
}
