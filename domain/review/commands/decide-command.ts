import { claimAction, renewLease, reportOutcome } from "../../execution/claim.ts";
import { finishPoll, startPoll } from "../../execution/job.ts";
import { getNextReplyRetry, getResultKey } from "../../execution/next-step.ts";
import {
  eraseReview,
  requestReconciliation,
  retryAttempt,
  settleOutcome,
} from "../../execution/operator-commands.ts";
import { recordBlock } from "../../execution/operator-need.ts";
import { recordObservation } from "../../execution/outcome.ts";
import {
  finishReconciliation,
  markUnknownAfterRestore,
  skipBackoff,
  startReconciliation,
  startSend,
} from "../../execution/send.ts";
import { Problem } from "../../problem.ts";
import { ReviewChange } from "../change.ts";
import { measureClock } from "../clock.ts";
import { createInitialState } from "../evolve.ts";
import type { ReviewInputs } from "../inputs.ts";
import { assertRecordLimit } from "../record-size.ts";
import type { ReviewSnapshot } from "../snapshot.ts";
import { requireAttempt } from "../state.ts";
import type { Command, CommandResult } from "./command.ts";
import { recordDecision } from "./decision.ts";
import { overrideRound } from "./override.ts";
import { addComment, proposeAction, reviseAction, withdrawReview } from "./proposal.ts";
import { refreshReview } from "./refresh.ts";
import { reopenStaleRound } from "./round.ts";

export function createNotFoundProblem(reviewId: string): Problem {
  return new Problem("not-found", `There is no review ${reviewId} that you may see.`);
}

/**
 * Decides every change to a review, as a pure function. `snapshot` is undefined only for a
 * proposal. If it throws a `Problem`, nothing is written.
 */
export function decideCommand(
  snapshot: ReviewSnapshot | undefined,
  command: Command,
  inputs: ReviewInputs,
): { change: ReviewChange; result: CommandResult } {
  const change = new ReviewChange(snapshot ?? createSnapshot(command), inputs);
  const { id, erased } = change.state;
  if (snapshot && command.type === "propose") {
    throw new Problem(
      "conflict",
      `/id: review ${id} exists, and was proposed differently. Revise it, or choose another ID.`,
    );
  }
  if (erased && "sender" in command && command.type !== "report")
    throw new Problem("conflict", `The content of review ${id} has been erased, which is final.`);

  if (snapshot) change.schedule.clock = measureClock(snapshot, inputs);
  // The ledger then updates the ticket. Anything else is left for the review's workflow to record.
  if (command.type === "requeue") {
    if (command.skipsBackoff) skipBackoff(change);
    return { change, result: {} };
  }
  // Before the refresh, which could conclude that nothing was sent.
  if (command.type === "restored") markUnknownAfterRestore(change);
  if (snapshot) refreshReview(change);
  const result = dispatchCommand(change, command) ?? {};
  if (result.contextsToPull) return { change, result };
  if (snapshot) assertRecordLimit(snapshot.state, change);
  refreshReview(change);
  recordBlock(change);
  // A result that is retracted and then reached again is signaled both times.
  if (change.schedule.signaledResultKey && !getResultKey(change, inputs))
    change.schedule.signaledResultKey = undefined;
  return { change, result };
}

function createSnapshot(command: Command): ReviewSnapshot {
  if (command.type !== "propose") throw new Error(`Command ${command.type} requires a snapshot.`);
  return { state: createInitialState(command.body.id), schedule: { attempts: {} } };
}

function dispatchCommand(change: ReviewChange, command: Command): CommandResult | undefined {
  switch (command.type) {
    case "propose":
      return proposeAction(change, command.sender, command.body);
    case "revise":
      return reviseAction(change, command.sender, command.body, command.approvingRole);
    case "decide":
      return recordDecision(
        change,
        command.sender,
        command.body,
        command.signature,
        command.slackUserId,
      );
    case "override":
      return overrideRound(change, command.sender, command.body);
    case "comment":
      return addComment(change, command.sender, command.body);
    case "withdraw":
      return withdrawReview(change, command.sender, command.body);
    case "claim":
      return claimAction(change, command.sender, command.body);
    case "heartbeat":
      return renewLease(change, command.sender, command.body);
    case "report":
      return reportOutcome(change, command.sender, command.body);
    case "settle":
      return settleOutcome(change, command.sender, command.body);
    case "retry":
      return retryAttempt(change, command.sender, command.body);
    case "reconcile-now":
      return requestReconciliation(change, command.sender);
    case "erase":
      return eraseReview(change, command.sender);
    case "advance":
      return reopenStaleRound(change);
    case "start-send":
      return startSend(change, command.sendId);
    case "finish-send": {
      const attempt = requireAttempt(change.state, command.operationId);
      return recordObservation(change, attempt, command.observation);
    }
    case "start-poll":
      return startPoll(change);
    case "finish-poll":
      return finishPoll(change, command.operationId, command.observation);
    case "start-reconciliation":
      return startReconciliation(change);
    case "finish-reconciliation":
      return finishReconciliation(change, command.operationId, command.observations);
    case "requeue":
    case "restored":
      return undefined;
    case "replied":
      change.schedule.signaledResultKey = command.result;
      change.schedule.replyRetry = undefined;
      return undefined;
    case "reply-failed":
      change.schedule.replyRetry = getNextReplyRetry(change.schedule, change.inputs.now);
      return undefined;
    default:
      return command satisfies never;
  }
}
