import { ApplicationFailure, activityInfo, heartbeat } from "@temporalio/activity";
import type { Action, Proposal } from "../domain/api/requests.ts";
import type { Review } from "../domain/api/review.ts";
import {
  buildReviewResult,
  cancellationReason,
  getRoundAction,
  isFinished,
  isFinishedWithoutEffect,
  type ReviewResult,
} from "../domain/api/review-result.ts";
import { Countersign } from "./countersign.ts";
import { CountersignError, hasErrorCode } from "./error.ts";
import { captureObservation, reportObservation, startLeaseRenewal } from "./gate/running.ts";

export { NothingHappened } from "./gate/call.ts";

export type { ReviewResult };

/** Executes an approved action. Its return value is recorded in the receipt. */
export type Runner = (approved: Action, operationId: string) => Promise<unknown>;

export interface ActivityOptions {
  /** By default, a client of `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`. */
  client?: Countersign;
  /** For each operation whose destination is of the type `caller`. */
  runners?: Record<string, Runner>;
}

export interface CountersignActivities {
  countersignPropose(proposal: Proposal): Promise<void>;
  /** Runs the action if it is claimable. Returns `undefined` until the review is finished. */
  countersignCollect(id: string): Promise<ReviewResult | undefined>;
  /** False if it is too late: the action has happened, or may have. */
  countersignWithdraw(id: string): Promise<boolean>;
}

/**
 * Creates the activities that a worker registers so that its workflows can call `awaitReview`.
 *
 * @example
 * const activities = { ...shopActivities, ...countersignActivities({ runners: { refund } }) };
 * const worker = await Worker.create({ taskQueue: "shop", workflowsPath, activities });
 */
export function countersignActivities({
  client = new Countersign(),
  runners = {},
}: ActivityOptions = {}): CountersignActivities {
  return {
    countersignPropose: wrapActivity(async ({ replyTo, ...proposal }) => {
      const { namespace } = activityInfo();
      await client.propose({ ...proposal, replyTo: replyTo && { ...replyTo, namespace } });
    }),

    countersignCollect: wrapActivity(async (id) => {
      let review = await client.get(id);
      if (review.execution.claimable) {
        await claimAndRun(client, runners, review);
        review = await client.get(id);
      }
      return isFinished(review)
        ? buildReviewResult(review, (_, round) => client.round(id, round))
        : undefined;
    }),

    countersignWithdraw: wrapActivity(async (id) => {
      await client
        .withdraw(id, { reason: cancellationReason })
        .catch((error) => hasErrorCode(error, "already-used", "conflict") || Promise.reject(error));
      return isFinishedWithoutEffect(await client.get(id));
    }),
  };
}

/** The claim is single-use, so however often Temporal retries this, the runner is called once. */
async function claimAndRun(
  client: Countersign,
  runners: Record<string, Runner>,
  review: Review,
): Promise<void> {
  const { id, operation } = review;
  const runner = Object.hasOwn(runners, operation) ? runners[operation] : undefined;
  if (!runner)
    throw new Error(`Review ${id} is approved, but this worker has no runner for ${operation}.`);
  const action = getRoundAction(review) as Action;
  // A rejected claim means that the review's state has just changed. The retry reads it again.
  const lease = await client.claim(id, action).catch((cause: Error) => {
    throw new Error(`Review ${id} could not be claimed. ${cause.message}`, { cause });
  });
  const stopLeaseRenewal = startLeaseRenewal(client, id, lease);
  try {
    const observation = await captureObservation(() => runner(action, lease.operationId));
    const reportError = await reportObservation(client, id, lease.operationId, observation);
    if (reportError)
      throw new Error(
        `The outcome of ${id} was ${observation.status}, but reporting it failed: ${reportError}`,
      );
  } finally {
    stopLeaseRenewal();
  }
}

/** Adds heartbeats. Transient and `unauthenticated` errors can be fixed during retries; other API errors are non-retryable. */
function wrapActivity<Input, Output>(
  handler: (input: Input) => Promise<Output>,
): (input: Input) => Promise<Output> {
  return async (input) => {
    const heartbeatTimer = setInterval(heartbeat, 2000);
    try {
      return await handler(input);
    } catch (error) {
      if (!(error instanceof CountersignError)) throw error;
      const nonRetryable = !error.isTransient && error.code !== "unauthenticated";
      throw ApplicationFailure.create({ message: error.message, type: error.code, nonRetryable });
    } finally {
      clearInterval(heartbeatTimer);
    }
  };
}
