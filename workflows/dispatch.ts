import type { Client } from "@temporalio/client";
import type { Priority, SearchAttributePair } from "@temporalio/common";
import type { Logger } from "pino";
import { hashText } from "../domain/digest.ts";
import type { WokenReview } from "../domain/execution/queue.ts";
import {
  type RunInput,
  reviewIdPrefix,
  reviewWorkflowType,
  type SignalPayload,
  signalNames,
  taskQueue,
} from "./messages.ts";
import { listSearchAttributes } from "./search-attributes.ts";

/** Temporal RPC deadline. After a timeout, the sweep signals the review. */
const rpcTimeoutMs = 10_000;
/** gRPC's INVALID_ARGUMENT. */
const invalidArgumentCode = 3;
/** The limit of a Temporal server on SQL. */
const maxWorkflowIdBytes = 255;

/** Below Temporal's default of 3: a backlog of such workflows' tasks delays no other review. */
export const bulkPriority: Priority = { priorityKey: 4 };

/** Signals a review's workflow. If none is running, it starts one, which keeps `priority` for good. */
export async function signalReview(
  temporal: Client,
  reviewId: string,
  signalName: string,
  payload?: unknown,
  priority?: Priority,
): Promise<void> {
  const { cause = signalName, progress }: Partial<RunInput & SignalPayload> = Object(payload);
  const sendSignal = (typedSearchAttributes?: SearchAttributePair[]): Promise<unknown> =>
    temporal.withDeadline(Date.now() + rpcTimeoutMs, () =>
      temporal.workflow.signalWithStart(reviewWorkflowType, {
        workflowId: reviewIdPrefix + reviewId,
        taskQueue,
        args: [{ cause, round: progress?.round }],
        signal: signalName,
        signalArgs: [payload],
        priority,
        typedSearchAttributes,
      }),
    );
  if (cause !== "propose" || !progress) return void (await sendSignal());
  const attributes = listSearchAttributes(progress).filter(({ value }) => value !== null);
  // Temporal refuses an attribute that the namespace lacks. The workflow then sets the others.
  await sendSignal(attributes).catch((error) =>
    error.cause?.code === invalidArgumentCode ? sendSignal() : Promise.reject(error),
  );
}

/** Compares the error's name, so that this module does not load Temporal's SDK. */
export async function describeReviewWorkflow(
  temporal: Client,
  reviewId: string,
): Promise<{ isRunning: boolean; hasPendingTask: boolean }> {
  try {
    const { status, raw } = await temporal.withDeadline(Date.now() + rpcTimeoutMs, () =>
      temporal.workflow.getHandle(reviewIdPrefix + reviewId).describe(),
    );
    const isRunning = status.name === "RUNNING";
    // A later attempt follows a failure, which a signal may repair.
    return { isRunning, hasPendingTask: isRunning && raw.pendingWorkflowTask?.attempt === 1 };
  } catch (error) {
    if ((error as Error).name !== "WorkflowNotFoundError") throw error;
    return { isRunning: false, hasPendingTask: false };
  }
}

/** Signals the reviews that a queue has admitted. It empties `reviews`, so no other listener repeats that. */
export function createWakeUpListener(
  temporal: Client | Promise<Client>,
  log: Logger,
): (reviews: WokenReview[]) => void {
  return (reviews) => {
    for (const { id: review, publishWithin } of reviews.splice(0))
      Promise.resolve(temporal)
        .then((client) =>
          signalReview(client, review, signalNames.updated, { cause: "queue", publishWithin }),
        )
        .catch(({ message: cause }: Error) =>
          log.warn({ review, cause }, "Could not signal Temporal; the sweep will retry"),
        );
  };
}

export function startFanOuts(temporal: Client, subjects: string[]): Promise<void> {
  return ensureWorkflowsRunning(temporal, "contextChangeWorkflow", subjects, buildFanOutId);
}

export function startNotifications(temporal: Client, channels: string[]): Promise<void> {
  return ensureWorkflowsRunning(temporal, "notifyWorkflow", channels, (name) => `notify/${name}`);
}

/** Starts a workflow for each of `inputs` that has none running. It tries all, then throws the first error. */
async function ensureWorkflowsRunning(
  temporal: Client,
  workflowType: string,
  inputs: string[],
  buildWorkflowId: (input: string) => string,
): Promise<void> {
  if (inputs.length === 0) return;
  const results = await temporal.withDeadline(Date.now() + rpcTimeoutMs, () =>
    Promise.allSettled(
      inputs.map((input) =>
        temporal.workflow.start(workflowType, {
          workflowId: buildWorkflowId(input),
          taskQueue,
          args: [input],
          workflowIdConflictPolicy: "USE_EXISTING",
        }),
      ),
    ),
  );
  const failure = results.find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

/** A context key may be longer than a workflow ID, which then ends in the subject's hash. */
function buildFanOutId(subject: string): string {
  const workflowId = `change/${subject}`;
  if (Buffer.byteLength(workflowId) <= maxWorkflowIdBytes) return workflowId;
  return `${[...workflowId].slice(0, 45).join("")}/${hashText(subject)}`;
}
