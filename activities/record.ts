import { ApplicationFailure } from "@temporalio/activity";
import { Problem } from "../domain/problem.ts";
import { Id } from "../domain/values.ts";
import {
  type RecordResult,
  reviewIdPrefix,
  unknownReviewFailureType,
} from "../workflows/messages.ts";
import { runWorkflowCommand } from "./progress.ts";
import type { Services } from "./services.ts";
import { recordSignedDecisions } from "./signed-decisions.ts";

/** Records the signed decisions, then the effects of elapsed time and changed facts on the review. */
export async function recordSignals(
  services: Services,
  workflowId: string,
  signedDecisions: string[],
): Promise<RecordResult> {
  const id = workflowId.slice(reviewIdPrefix.length);
  if (!workflowId.startsWith(reviewIdPrefix) || !Id.safeParse(id).success)
    throw createUnknownReviewFailure(workflowId);
  const receipts = await recordSignedDecisions(services, id, signedDecisions);
  try {
    const { progress } = await runWorkflowCommand(services, id, { type: "advance" });
    return receipts.length > 0 ? { ...progress, receipts } : progress;
  } catch (error) {
    throw error instanceof Problem && error.code === "not-found"
      ? createUnknownReviewFailure(workflowId)
      : error;
  }
}

function createUnknownReviewFailure(workflowId: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(
    `The ledger has no review for workflow ID ${workflowId}. Propose one with POST /v1/reviews or \`countersign propose\`, which starts the workflow review/{id} itself.`,
    unknownReviewFailureType,
  );
}
