import { evaluateExpression, type Scope } from "./expressions.ts";
import type { Budget, BudgetCheck } from "./rule-types.ts";
import { type Draft, listRuns, type ModelState, type Review } from "./types.ts";

/** No multiple of the clock's 30 s step lies within the 1% by which a period may be extended. */
export const budgetPeriodSeconds = 1780;

/** A failure that a claimant or an operator reported can be corrected later. */
const mayHaveRun = (review: Review) =>
  listRuns(review).some(
    ({ status, claimant, settled }) => status !== "failed" || claimant || settled,
  );

/** Measures `draft` as the next round of `review`. Returns undefined for a negative or missing amount. */
export function measureBudget(
  model: ModelState,
  review: Review,
  draft: Draft,
  { sum, groupBy }: Budget,
  scope: Scope,
): BudgetCheck | undefined {
  const amount = sum ? (evaluateExpression(sum, scope) as number | undefined) : 1;
  if (amount === undefined || amount < 0) return undefined;
  const key = JSON.stringify([draft.operation, sum, groupBy && evaluateExpression(groupBy, scope)]);
  const isSameRevision = draft === review.round?.draft && review.round.budget?.key === key;
  const earlierCheck = isSameRevision ? review.round.budget : undefined;
  if (earlierCheck?.isReserved) return { key, amount, used: earlierCheck.used };
  const used = model.reservations
    .filter(
      (other) => other.key === key && model.now < other.reservedAt + budgetPeriodSeconds * 1000,
    )
    .filter((other) => other.reviewId !== review.id || other.isRetained || mayHaveRun(review))
    .reduce((total, other) => total + other.amount, 0);
  return { key, amount, used: Math.max(used, earlierCheck?.used ?? 0) };
}

/** Reserves and releases the amounts of `review`, once a change to it has committed. */
export function updateReservations(model: ModelState, review: Review) {
  const { id, status, round } = review;
  const { budget, revision } = round;
  const isReserved = budget?.isReserved && (status === "pending" || status === "approved");
  const current = model.reservations.find((other) => other.reviewId === id && !other.isRetained);
  if (isReserved && current?.revision === revision && current.key === budget.key) return;
  if (current && mayHaveRun(review)) current.isRetained = true;
  else model.reservations = model.reservations.filter((other) => other !== current);
  if (isReserved) {
    const { key, amount } = budget;
    model.reservations.push({ reviewId: id, revision, key, amount, reservedAt: model.now });
  }
}
