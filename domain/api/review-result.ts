import type { Action } from "./requests.ts";
import type { Review } from "./review.ts";

/** How a review ended. Only `execution.status` says whether the action happened. */
export interface ReviewResult
  extends Pick<Review, "id" | "status" | "revision" | "round" | "digest" | "execution"> {
  /** The action as executed, or else as last reviewed, including edits. Absent once it has been erased. */
  action?: Action;
  summary: string;
  decisions: Review["explanation"]["counted"];
}

export type RoundPacket = Pick<Review, "round" | "digest" | "packet">;
type RoundReader = (id: string, round: number) => Promise<RoundPacket>;

export const cancellationReason = "The workflow that waited for it was cancelled.";

/**
 * Whether the review is in a final state, which only a manual command can change.
 *
 * @example
 * const review = await countersign.wait("E17", { until: isFinished });
 */
export function isFinished({ status, execution }: Review): boolean {
  if (execution.status !== "none")
    return execution.status !== "running" && execution.status !== "unknown";
  return status !== "pending" && status !== "stale" && status !== "approved";
}

/**
 * Whether the review is finished, claimable by its proposer, or `unknown` and in need of an operator.
 *
 * @example
 * if (!hasResult(await countersign.get("E17"))) console.log("Still waiting.");
 */
export function hasResult(review: Review): boolean {
  return (
    isFinished(review) || Boolean(review.execution.claimable || review.execution.needsOperator)
  );
}

export function isFinishedWithoutEffect(review: Review): boolean {
  return isFinished(review) && ["none", "failed"].includes(review.execution.status);
}

/**
 * The round that the execution is of, or else the current one. It is an earlier one if an attempt was
 * given up and revised, and then turned out to have succeeded.
 */
export async function getExecutionRound(
  review: Review,
  readRound: RoundReader,
): Promise<RoundPacket> {
  const { round = review.round } = review.execution;
  return round === review.round ? review : readRound(review.id, round);
}

/** There is none once the review has been erased. */
export function getRoundAction({ packet }: RoundPacket): Action | undefined {
  return packet ? pickAction(packet.action) : undefined;
}

export function pickAction({ operation, target, payload }: Action): Action {
  return { operation, target, payload };
}

export async function buildReviewResult(
  review: Review,
  readRound: RoundReader,
): Promise<ReviewResult> {
  const { id, status, execution } = review;
  const { summary, counted: decisions } = review.explanation;
  const executionRound = await getExecutionRound(review, readRound);
  const { round, digest } = executionRound;
  const { revision } = executionRound.packet ?? review;
  const action = getRoundAction(executionRound);
  return { id, status, revision, round, digest, action, execution, summary, decisions };
}
