import { continueAsNew, proxyActivities, workflowInfo } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";

const activities = proxyActivities<Activities>({
  summary: "Signal the next page of dependent reviews",
  startToCloseTimeout: "30s",
  retry: { maximumInterval: "15s" },
});

/**
 * Sends `contextChanged` to every live review that depends on `subject`: a context, a principal, an
 * operation's configuration or a hold. The cursor is in the ledger, so any run can resume.
 */
export async function contextChangeWorkflow(subject: unknown): Promise<void> {
  while (await activities.tellWatchers(String(subject))) {
    if (workflowInfo().continueAsNewSuggested) return continueAsNew(subject);
  }
}
