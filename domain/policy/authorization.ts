import { findApprovalBlocker } from "../execution/blockers.ts";
import { supportsReconciliation } from "../execution/corrected-destination.ts";
import { getAttemptSchedule } from "../execution/schedule.ts";
import { toProblem } from "../presentation/reasons.ts";
import type { Principal } from "../principal.ts";
import type { ProblemCode } from "../problem.ts";
import type { ReviewChange } from "../review/change.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import type { Refusal } from "../review/reason.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import {
  type Attempt,
  awaitsResend,
  findAttempt,
  hasTakenEffect,
  isFinal,
  isLive,
  type ReviewState,
} from "../review/state.ts";
import { isParticipant, isProposer, mayOperateReview, resolveActor } from "./access.ts";
import { findExclusion } from "./conflicts.ts";
import {
  authorizeDecision,
  authorizeOverride,
  type CommandRefusal,
  type DecisionIntent,
} from "./decision-authorization.ts";
import { listSeats } from "./reviewers.ts";

type OperatorIntent = {
  type: "settle" | "retry" | "reconcile";
  operationId?: string;
  status?: "succeeded" | "failed" | "incomplete";
};

/** The parts of a command that decide whether a principal may send it. */
export type CommandIntent =
  | DecisionIntent
  | OperatorIntent
  | { type: "override"; digest?: string }
  | { type: "revise" | "comment" | "withdraw" | "claim" | "erase" };

/**
 * Returns why `principal` may not send the command now, or undefined if it may. Commands and views
 * both call it, so a view offers only what a command accepts.
 */
export function authorizeCommand(
  snapshot: ReviewSnapshot,
  intent: CommandIntent,
  principal: Principal,
  inputs: ReviewInputs,
): CommandRefusal | undefined {
  const { state } = snapshot;
  switch (intent.type) {
    case "decide":
      return authorizeDecision(state, intent, principal, inputs);
    case "override":
      return authorizeOverride(state, intent.digest, principal, inputs);
    case "revise":
      return (
        findEditorRefusal(state, principal) ??
        findChangeRefusal(state) ??
        findReopeningRefusal(state)
      );
    case "withdraw":
      if (!isProposer(state, principal) && !mayOperateReview(state, principal))
        return createRefusal("forbidden", "Only the proposer and operators may withdraw a review.");
      return awaitsResend(state) ? undefined : findChangeRefusal(state);
    case "comment":
      return isParticipant(state, principal)
        ? undefined
        : createRefusal(
            "forbidden",
            "Only the proposer, the review's role holders and operators may comment on it.",
          );
    case "claim":
      return isProposer(state, principal)
        ? findClaimRefusal(state)
        : createRefusal(
            "forbidden",
            principal.id === state.proposer
              ? `${principal.id} may no longer propose ${state.round.operation}.`
              : "Only the proposer may claim.",
          );
    case "settle":
    case "retry":
    case "reconcile":
      return mayOperateReview(state, principal)
        ? findOperatorRefusal(snapshot, intent, inputs)
        : createRefusal("forbidden", `${principal.id} is not an operator of this review.`);
    case "erase":
      if (!principal.administrator)
        return createRefusal("forbidden", "Only an administrator may erase.");
      return isLive(state)
        ? createRefusal(
            "conflict",
            "Only a finished review can be erased. Withdraw or settle it first.",
          )
        : undefined;
    default:
      return intent satisfies never;
  }
}

export function assertAuthorized(
  change: ReviewChange,
  intent: CommandIntent,
  principalId: string,
): void {
  const { inputs } = change;
  const { person } = resolveActor(inputs, principalId);
  const refusal = authorizeCommand(change, intent, person, inputs);
  if (refusal) throw toProblem(refusal);
}

function findEditorRefusal(state: ReviewState, principal: Principal): Refusal | undefined {
  const exclusions = listSeats(state, principal).map((seat) => findExclusion(state, seat));
  if (isProposer(state, principal) || exclusions.includes(undefined)) return undefined;
  return (
    exclusions[0] ??
    createRefusal("forbidden", "Only the proposer and the review's role holders may revise it.")
  );
}

/** A retry claims the override again, and an override never passes a rejection. */
function findObjectionRefusal({ round }: ReviewState): Refusal | undefined {
  const rejection = round.followUps?.find(({ verdict }) => verdict === "reject");
  return (
    rejection &&
    createRefusal(
      "conflict",
      `${rejection.principal} rejected this round in a follow-up to its override. Running it again takes a revision and a new round.`,
    )
  );
}

function findChangeRefusal({ attempt, status }: ReviewState): Refusal | undefined {
  if (attempt && attempt.status !== "failed") return createAlreadyUsedRefusal(attempt);
  if (isFinal(status)) return createRefusal("conflict", `The review is ${status}, which is final.`);
  return undefined;
}

/** The `replyTo` workflow continues once it has a result, so the action must not run afterwards. */
function findReopeningRefusal(state: ReviewState): Refusal | undefined {
  if (!state.replyTo || isLive(state)) return undefined;
  return createRefusal(
    "conflict",
    "A workflow awaited this review, so its result is final. Propose the action under a new ID.",
  );
}

function findClaimRefusal({ attempt, round: { destination } }: ReviewState): Refusal | undefined {
  if (destination.type === "caller") return attempt && createAlreadyUsedRefusal(attempt);
  return createRefusal(
    "forbidden",
    `Countersign itself sends this action to ${destination.name}; it cannot be claimed.`,
  );
}

function findOperatorRefusal(
  { state, schedule }: ReviewSnapshot,
  intent: OperatorIntent,
  inputs: ReviewInputs,
): Refusal | undefined {
  const { operationId } = intent;
  const attempt = operationId === undefined ? state.attempt : findAttempt(state, operationId);
  if (!attempt)
    return createRefusal(
      "conflict",
      `Review ${state.id} has claimed no operation ${operationId ?? "yet"}.`,
    );
  const { status, claimant, settledBy } = attempt;

  switch (intent.type) {
    case "settle":
      // A failure can be corrected to an outcome with an effect.
      if (
        status !== "unknown" &&
        !(status === "failed" && intent.status && intent.status !== "failed")
      )
        return createRefusal(
          "conflict",
          `Only an unknown outcome can be settled, and this one is ${status}.`,
        );
      return intent.status === "failed" && getAttemptSchedule(schedule, attempt).lease
        ? createRefusal(
            "conflict",
            "A send is under way. Wait for it to end before you settle this as failed.",
          )
        : undefined;
    case "retry":
      if (status !== "failed") {
        return createRefusal(
          hasTakenEffect(attempt) ? "already-used" : "conflict",
          `Only a confirmed failure can be retried, and this execution is ${status}.`,
        );
      }
      return settledBy
        ? createRefusal(
            "conflict",
            `${settledBy} settled this as failed, but the destination did not confirm it. Running it again takes a revision and a new round.`,
          )
        : (findObjectionRefusal(state) ??
            findReopeningRefusal(state) ??
            findApprovalBlocker(state, inputs));
    case "reconcile":
      if (status !== "unknown")
        return createRefusal(
          "conflict",
          `There is nothing to reconcile: the execution is ${status}.`,
        );
      if (supportsReconciliation(attempt, inputs)) return undefined;
      return createRefusal(
        "conflict",
        claimant
          ? `Only ${claimant}, who ran it, or a settlement can say what happened.`
          : `${attempt.destination} has no lookup, so only a settlement can say what happened.`,
      );
  }
}

function createAlreadyUsedRefusal({ status }: Attempt): Refusal {
  return createRefusal("already-used", `The approval has been used: the execution is ${status}.`);
}

function createRefusal(code: ProblemCode, message: string): Refusal {
  return { code, reason: message };
}
