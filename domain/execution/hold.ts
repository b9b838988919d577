import type { Action } from "../api/requests.ts";
import { hashJson } from "../digest.ts";
import { expandTargetTemplate } from "../target-pattern.ts";

/**
 * An attempt that other reviews of the action must be shown. It is `incomplete`, or it succeeded
 * after being `unknown` or `failed`, or after an `incomplete` one.
 */
export interface LateSuccess {
  review: string;
  operationId: string;
  /** Absent in holds that release 0.1.0 wrote. */
  claimedAt?: string;
  isIncomplete?: true;
}

/** A lock that reviews share, on an action or an exclusive target. */
export interface Hold {
  /** At most one: the review that holds it. */
  reservations?: { holder: string }[];
  /** The latest, then the latest of another review, so each review finds one that is not its own. */
  lateSuccesses?: LateSuccess[];
}

export function reserveHold(hold: Hold, reviewId: string): Hold {
  const [other] = releaseHold(hold, reviewId).reservations ?? [];
  if (other)
    throw new Error(`Review ${reviewId} claimed a hold that review ${other.holder} has reserved.`);
  return { ...hold, reservations: [{ holder: reviewId }] };
}

export function releaseHold(hold: Hold, reviewId: string): Hold {
  return {
    ...hold,
    reservations: (hold.reservations ?? []).filter(({ holder }) => holder !== reviewId),
  };
}

export function addLateSuccess(hold: Hold | undefined, success: LateSuccess): Hold {
  const other = findLateSuccess(hold, success.review);
  return { ...hold, lateSuccesses: other ? [success, other] : [success] };
}

export function findLateSuccess(
  hold: Hold | undefined,
  exceptReviewId: string,
): LateSuccess | undefined {
  return hold?.lateSuccesses?.find(({ review }) => review !== exceptReviewId);
}

/** The attempt of another review that left the action incomplete, unless the action has since succeeded. */
export function findIncompleteAttempt(
  hold: Hold | undefined,
  exceptReviewId: string,
): LateSuccess | undefined {
  const latest = findLateSuccess(hold, exceptReviewId);
  return latest?.isIncomplete && latest;
}

/** Identifies a late success in the events of `reviewId` without disclosing its operation ID. */
export function hashLateSuccess(
  reviewId: string,
  { operationId, isIncomplete }: Pick<LateSuccess, "operationId" | "isIncomplete">,
): string {
  return hashJson([reviewId, operationId, ...(isIncomplete ? ["incomplete"] : [])]);
}

/** `target` is the key of the whole target, or of the part that `exclusive` names. */
export function getHoldKeys(
  action: Action,
  { targetPattern, exclusive }: { targetPattern?: string; exclusive?: string | boolean } = {},
): { action: string; target: string } {
  const part =
    typeof exclusive === "string"
      ? expandTargetTemplate(exclusive, targetPattern, action.target)
      : undefined;
  return { action: getActionKey(action), target: hashJson(part ?? action.target) };
}

/** By payload: one command needs the key of the same action, of up to 1 MiB, several times. */
const actionKeyCache = new WeakMap<object, { operation: string; target: string; key: string }>();

export function getActionKey({ operation, target, payload }: Action): string {
  const cached = actionKeyCache.get(payload as object);
  if (cached?.operation === operation && cached.target === target) return cached.key;
  const key = hashJson([operation, target, payload]);
  if (payload instanceof Object) actionKeyCache.set(payload, { operation, target, key });
  return key;
}
