import { ApplicationFailure, activityInfo } from "@temporalio/activity";
import {
  buildReviewResult,
  cancellationReason,
  isFinished,
  isFinishedWithoutEffect,
  type ReviewResult,
} from "../domain/api/review-result.ts";
import { nexusWorkflowPrefix } from "../domain/config/nexus.ts";
import type { Principal } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import type { RequestCommand } from "../domain/review/commands/command.ts";
import {
  executeCommand,
  findReviewRow,
  getPrincipal,
  type Ledger,
  lockPrincipalForShare,
  readReview,
  readRound,
  runWithPrecondition,
} from "../ledger/index.ts";
import { signalReview } from "../workflows/dispatch.ts";
import { signalNames } from "../workflows/messages.ts";
import type { Services } from "./services.ts";

/** Commits a request of an endpoint's principal, and signals the review's workflow. */
export async function commitEndpointRequest(
  { ledger, temporal }: Services,
  id: string,
  request: RequestCommand,
): Promise<void> {
  const { shouldSignal } = await runWithPrecondition(
    (db) => lockPrincipalForShare(ledger, db, request.sender),
    () => executeCommand(ledger, id, request),
  );
  if (shouldSignal) await signalReview(temporal, id, signalNames.updated, { cause: request.type });
}

/** Returns undefined until review `id` is finished or claimable. */
export async function collectResult(
  { ledger }: Services,
  id: string,
): Promise<ReviewResult | undefined> {
  const proposer = await getAwaitingPrincipal(ledger, id);
  const review = await readReview(ledger, proposer, id);
  if (!isFinished(review) && !review.execution.claimable) return undefined;
  return buildReviewResult(review, (_, round) => readRound(ledger, proposer, id, round));
}

/** False if it is too late: the action has happened, or may have. */
export async function withdrawAwaitedReview(services: Services, id: string): Promise<boolean> {
  const proposer = await getAwaitingPrincipal(services.ledger, id);
  const body = { id: crypto.randomUUID(), reason: cancellationReason };
  await commitEndpointRequest(services, id, { type: "withdraw", sender: proposer.id, body }).catch(
    (error) => {
      if (!(error instanceof Problem && ["already-used", "conflict"].includes(error.code)))
        throw error;
    },
  );
  return isFinishedWithoutEffect(await readReview(services.ledger, proposer, id));
}

/** Anyone on the namespace can start a workflow, so only the one in the review's `replyTo` acts as its sender. */
async function getAwaitingPrincipal(ledger: Ledger, id: string): Promise<Principal> {
  const { workflowId = "" } = activityInfo().workflowExecution ?? {};
  const state = (await findReviewRow(ledger, id))?.state;
  if (state?.replyTo !== workflowId || !workflowId.startsWith(nexusWorkflowPrefix))
    throw ApplicationFailure.nonRetryable(
      `Workflow ${workflowId} does not back a Nexus operation on review ${id}.`,
      "not-found",
    );
  return getPrincipal(ledger, state.via ?? state.proposer);
}
