import {
  ApplicationFailure,
  type Client,
  WithStartWorkflowOperation,
  WorkflowUpdateFailedError,
} from "@temporalio/client";
import type { Decision } from "../domain/api/requests.ts";
import {
  type DecideResult,
  reviewIdPrefix,
  reviewWorkflowType,
  taskQueue,
  unknownReviewFailureType,
  updateNames,
} from "../workflows/messages.ts";
import { generateId } from "./countersign.ts";
import { CountersignError } from "./error.ts";
import { type Signer, signDecision } from "./signing.ts";
import { type CallOptions, sleep } from "./transport.ts";

export interface SignalOptions extends CallOptions {
  /** How long the signature is valid. By default `1h`. */
  lasts?: string;
  /** How long to wait for the ledger to record the decision, in milliseconds. By default a minute. */
  timeout?: number;
}

const retryDelayMs = 250;

/**
 * Signs a decision, sends it as the Update `decide`, and returns whether it counted. It needs no
 * token, and starts the review's workflow if that has finished or was lost.
 *
 * @example
 * const { counted, why } = await submitDecision(
 *   { temporal, key, keyId: "2030-a", principal: "desk", ledger },
 *   "E17",
 *   { digest, role: "facts", verdict: "approve" },
 * );
 */
export async function submitDecision(
  { temporal, ...signer }: Signer & { temporal: Client },
  reviewId: string,
  body: Omit<Decision, "id"> & { id?: string },
  { lasts, timeout = 60_000, signal = new AbortController().signal }: SignalOptions = {},
): Promise<DecideResult> {
  const deadlineMs = Date.now() + timeout;
  const decision = { ...body, id: body.id ?? generateId() };
  const message = await signDecision(signer, reviewId, decision, { lasts });
  for (;;) {
    signal.throwIfAborted();
    try {
      return await temporal.withAbortSignal(signal, () =>
        temporal.withDeadline(deadlineMs, () => executeUpdate(temporal, reviewId, message)),
      );
    } catch (error) {
      signal.throwIfAborted();
      // An Update fails if its run ends first, as by termination. The decision's ID makes a repeat safe.
      const { cause } = error as Error;
      if (cause instanceof ApplicationFailure && cause.type === unknownReviewFailureType)
        throw new CountersignError("not-found", `There is no review ${reviewId}.`);
      const hasTimedOut = Date.now() + retryDelayMs >= deadlineMs;
      if (hasTimedOut || !(error instanceof WorkflowUpdateFailedError)) {
        throw new CountersignError(
          hasTimedOut ? "timeout" : "unreachable",
          `Decision ${decision.id} has no result yet: ${(error as Error).message}. It may still count; repeat it under the same ID to find out.`,
          undefined,
          { cause: error },
        );
      }
    }
    await sleep(retryDelayMs, signal);
  }
}

function executeUpdate(
  temporal: Client,
  reviewId: string,
  message: { jws: string },
): Promise<DecideResult> {
  const startWorkflowOperation = new WithStartWorkflowOperation(reviewWorkflowType, {
    workflowId: reviewIdPrefix + reviewId,
    taskQueue,
    args: [{ cause: updateNames.decide }],
    workflowIdConflictPolicy: "USE_EXISTING",
  });
  return temporal.workflow.executeUpdateWithStart(updateNames.decide, {
    args: [message],
    startWorkflowOperation,
  });
}
