import {
  claimOverdueReviews,
  deferSweep,
  isIdleReview,
  type OverdueReview,
} from "../ledger/index.ts";
import { describeReviewWorkflow, signalReview } from "../workflows/dispatch.ts";
import { signalNames } from "../workflows/messages.ts";
import type { Services } from "./services.ts";

/** A page's calls to Temporal are concurrent, and other reviews' signals wait behind them. */
const sweepPageSize = 5;
const maxPagesPerSweep = 20;

/** Signals overdue reviews, which recovers from a lost signal, workflow or Temporal database. */
export async function signalOverdueReviews(services: Services): Promise<void> {
  for (let pageCount = 0; pageCount < maxPagesPerSweep; pageCount += 1)
    if (!(await sweepPage(services))) return;
}

/** Returns whether to continue: the page was full, and Temporal answered. */
async function sweepPage(services: Services): Promise<boolean> {
  const { ledger, log, onRepairs } = services;
  const overdue = await claimOverdueReviews(ledger, sweepPageSize);
  if (overdue.length === 0) return false;
  const results = await Promise.allSettled(overdue.map((review) => wakeReview(services, review)));
  await deferSweep(
    ledger,
    overdue.filter((_, index) => results[index]?.status === "fulfilled"),
  );
  const repairCount = results.filter((result) => "value" in result && result.value).length;
  onRepairs?.(repairCount);
  const failure = results.find((result) => result.status === "rejected");
  if (failure) log.warn({ cause: failure.reason.message }, "The sweep could not reach a workflow");
  return overdue.length === sweepPageSize && !failure;
}

/** Returns whether it signaled. Temporal bills a signal, and not a description. */
async function wakeReview(
  { ledger, temporal, log }: Services,
  review: OverdueReview,
): Promise<boolean> {
  const { id } = review;
  const isIdle = isIdleReview(review, ledger.now());
  const { isRunning, hasPendingTask } = await describeReviewWorkflow(temporal, id);
  // A workflow that is only behind in a backlog needs no signal, which would add to that backlog.
  if (isIdle ? isRunning : hasPendingTask) return false;
  const cause = isIdle ? "workflow-lost" : "overdue";
  // At the default priority: under sustained load, a lower one would starve the recovered review.
  await signalReview(temporal, id, signalNames.updated, { cause });
  log.info({ review: id }, "The sweep signaled an overdue review");
  return true;
}
