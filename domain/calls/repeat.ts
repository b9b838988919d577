import type { Call } from "../api/call.ts";
import type { Review } from "../api/review.ts";
import { hashJson } from "../digest.ts";
import { getHoldKeys } from "../execution/hold.ts";
import type { ReviewState } from "../review/state.ts";
import type { CallProposal } from "./request.ts";

/** After this long, people decide whether a repeat is a retry or a new request. */
const repeatWindowMs = 3_600_000;
const earlierNotePattern = /^This follows review \S+, of \S+Z: .*/;

/** Calls with the same value of this label count as acting on one target. */
export const scopeLabel = "countersign.scope";

/** An action on a target, as keys. */
export interface TargetRun {
  target: string;
  action: string;
}

/** The target is the scope, or the part that `exclusive` names, if any. Without a target, it is the operation. */
function toTargetRun(
  operation: string,
  target: string | undefined,
  scope: string | undefined,
  keys: TargetRun,
): TargetRun {
  const ownKey = target === "" ? hashJson([operation]) : keys.target;
  return {
    target: (scope ? hashJson({ scope }) : ownKey).slice(-32),
    action: keys.action.slice(-32),
  };
}

/** Undefined once the review is erased. */
export function getTargetRun({ round, heading, holdKeys }: ReviewState): TargetRun | undefined {
  const scope = heading?.labels[scopeLabel];
  return holdKeys && toTargetRun(round.operation, heading?.target, scope, holdKeys);
}

/** What the review `state` of `call` ran. `call` stands in for the content of an erased review. */
export function getCallRun({ round, heading, holdKeys }: ReviewState, call: Call): TargetRun {
  const { target } = heading ?? call;
  const keys = holdKeys ?? getHoldKeys(call, round);
  return toTargetRun(round.operation, target, call.labels?.[scopeLabel], keys);
}

/** Whether the caller asks for the review that follows `review`. */
export function isDeliberateRepeat({ again }: Call, { id }: Review): boolean {
  return again === true || again === id;
}

/** Whether a repeat of the finished `review` gets a new review, provided that people would decide it. */
export function allowsReviewedRepeat({ attempt, updatedAt }: ReviewState, now: number): boolean {
  return attempt?.status === "incomplete" || now - Date.parse(updatedAt) >= repeatWindowMs;
}

/** Describes the outcome of the `earlier` review, for the reviewers of a repeat. */
export function addEarlierNote(proposal: CallProposal, earlier: Review): CallProposal {
  const note = `This follows review ${earlier.id}, of ${earlier.updatedAt}: ${earlier.explanation.summary}`;
  return { ...proposal, description: [note, proposal.description].filter(Boolean).join("\n\n") };
}

export function findEarlierNote({ packet }: Review): string | undefined {
  return packet?.action.description?.match(earlierNotePattern)?.[0];
}
