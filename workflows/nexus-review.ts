import { proxyActivities } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";
import type { ReviewResult } from "../domain/api/review-result.ts";
import { handleResultSignals, waitForResult, withdrawOnCancellation } from "./result-waiter.ts";

/**
 * Backs the Nexus operation `review`, whose handler has proposed review `id`. It is separate from
 * the review's workflow, which may be terminated and started again while the operation waits.
 */
export function nexusReviewWorkflow(id: string): Promise<ReviewResult> {
  const activities = proxyActivities<Activities>({
    startToCloseTimeout: "20s",
    retry: { maximumInterval: "10m" },
  });
  const waiter = { id, isSignaled: false, collect: () => activities.collectResult(id) };
  handleResultSignals([waiter]);
  return withdrawOnCancellation(
    () => activities.withdrawAwaited(id),
    () => waitForResult(waiter),
  );
}
