import { type Actor, listTruthyKeys, type ModelState, type Review } from "./types.ts";

/** The expected result of a request: any one of `refusals` or, if there is none, `applyEffect`. */
export interface Expectation {
  refusals: string[];
  /** The request is refused, but still recorded. */
  isRecorded?: boolean;
  applyEffect?(review: Review, operationId?: string): void;
}

export const isRelayRevoked = (model: ModelState, { via }: Pick<Actor, "via">) =>
  via && model.revoked.has(via);

/** Every reason why a decision or an override on round `roundNumber` comes too late. */
export const listLateRefusals = (review: Review, roundNumber: number, isStale: unknown) =>
  listTruthyKeys({
    stale: roundNumber !== review.round.number || isStale,
    "already-used": review.run,
    expired: review.status === "expired",
    conflict: ["rejected", "answered", "withdrawn"].includes(review.status),
  });
