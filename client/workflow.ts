import {
  CancellationScope,
  createNexusServiceClient,
  proxyActivities,
  TemporalFailure,
  TerminatedFailure,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import { operation, service } from "nexus-rpc";
import type { Proposal } from "../domain/api/requests.ts";
import type { ReviewResult } from "../domain/api/review-result.ts";
import { nexusNames } from "../workflows/messages.ts";
import {
  handleResultSignals,
  type ResultWaiter,
  waitForResult,
  withdrawOnCancellation,
} from "../workflows/result-waiter.ts";
import type { CountersignActivities } from "./activities.ts";

export type { ReviewResult };

type AwaitedProposal = Omit<Proposal, "replyTo">;

export interface AwaitReviewOptions {
  /** The Nexus endpoint through which to reach Countersign, from any namespace. */
  endpoint?: string;
}

/** The sandbox gives each run its own copy. */
const waiters = new Set<ResultWaiter<ReviewResult>>();

const nexusService = service(nexusNames.service, {
  [nexusNames.operation]: operation<AwaitedProposal, ReviewResult>(),
});

/**
 * Proposes an action, and waits, with no timeout, until its review is finished.
 *
 * Cancelling withdraws the review, so a cancellation that is thrown means that nothing ran. If the
 * action has begun by then, this keeps waiting and returns its outcome.
 *
 * @example
 * const { execution } = await awaitReview(
 *   { id: `refund-${order}`, operation: "refund", target: order, payload: { amount } },
 *   { endpoint: "countersign-shop" },
 * );
 */
export function awaitReview(
  proposal: AwaitedProposal,
  options: AwaitReviewOptions,
): Promise<ReviewResult>;
export function awaitReview(proposal: AwaitedProposal): Promise<ReviewResult>;
export async function awaitReview(
  proposal: AwaitedProposal,
  options?: AwaitReviewOptions,
): Promise<ReviewResult> {
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) await scope.cancelRequested;
  return options?.endpoint
    ? awaitThroughNexus(proposal, options.endpoint)
    : awaitThroughSignal(proposal);
}

async function awaitThroughSignal(proposal: AwaitedProposal): Promise<ReviewResult> {
  const { id } = proposal;
  // Register the handler first: the result signal may arrive before the propose activity completes.
  const waiter = { id, isSignaled: false, collect: () => collectResult(id) };
  waiters.add(waiter);
  handleResultSignals(waiters);
  try {
    const replyTo = { workflowId: workflowInfo().workflowId };
    // Non-cancellable: an abandoned proposal could be committed after its own withdrawal.
    await CancellationScope.nonCancellable(() =>
      createActivityProxy(`Propose review ${id}`).countersignPropose({ ...proposal, replyTo }),
    );
    return await withdrawOnCancellation(
      () => withdrawReview(id),
      () => waitForResult(waiter),
    );
  } finally {
    waiters.delete(waiter);
  }
}

/** The operation withdraws on cancellation by itself. Only a `caller` destination needs the activities. */
async function awaitThroughNexus(
  proposal: AwaitedProposal,
  endpoint: string,
): Promise<ReviewResult> {
  const firstResult = await executeReviewOperation(proposal, endpoint);
  if (!firstResult.execution.claimable) return firstResult;
  return withdrawOnCancellation(
    () => withdrawReview(proposal.id),
    async () => {
      for (;;) {
        const result =
          (await collectResult(proposal.id)) ?? (await executeReviewOperation(proposal, endpoint));
        if (!result.execution.claimable) return result;
      }
    },
  );
}

/** Temporal limits an operation's duration. After a timeout or a termination, a new one joins the same review. */
async function executeReviewOperation(
  proposal: AwaitedProposal,
  endpoint: string,
): Promise<ReviewResult> {
  const client = createNexusServiceClient({ endpoint, service: nexusService });
  const callerScope = CancellationScope.current();
  // Only a started operation withdraws the review, so a cancellation is passed on after the start.
  const executeOperation = async (): Promise<ReviewResult> => {
    const operationScope = CancellationScope.current();
    const handle = await client.startOperation(nexusNames.operation, proposal, {
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      summary: sanitizeSummary(`Await review ${proposal.id}`),
    });
    if (callerScope.cancellable) callerScope.cancelRequested.catch(() => operationScope.cancel());
    return handle.result();
  };
  for (;;) {
    try {
      return await CancellationScope.nonCancellable(() =>
        CancellationScope.cancellable(executeOperation),
      );
    } catch (error) {
      const cause = error instanceof TemporalFailure ? error.cause : undefined;
      if (!(cause instanceof TimeoutFailure || cause instanceof TerminatedFailure)) throw error;
    }
  }
}

function collectResult(id: string): Promise<ReviewResult | undefined> {
  return createActivityProxy(`Collect review ${id}`).countersignCollect(id);
}

function withdrawReview(id: string): Promise<boolean> {
  return createActivityProxy(`Withdraw review ${id}`).countersignWithdraw(id);
}

/** Each activity is idempotent. `heartbeatTimeout` detects a dead worker, so a runner may run for long. */
function createActivityProxy(summary: string): CountersignActivities {
  return proxyActivities<CountersignActivities>({
    summary: sanitizeSummary(summary),
    startToCloseTimeout: "7 days",
    heartbeatTimeout: "15s",
    retry: { maximumInterval: "1m" },
  });
}

function sanitizeSummary(summary: string): string {
  return summary.replace(/[^\w .:@+/#-]/g, "?").slice(0, 200);
}
