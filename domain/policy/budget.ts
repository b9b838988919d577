import { hashJson } from "../digest.ts";
import { type ExpressionScope, evaluateExpression } from "../expressions/evaluation.ts";
import { listAttempts, type ReviewState } from "../review/state.ts";
import { parseDurationMs } from "../values.ts";
import { type BudgetCheck, getStoredRoute, type StoredRoute } from "./routing-record.ts";

type Budget = NonNullable<StoredRoute["budget"]>;

/**
 * A budget's reservations, merged into time buckets so that its size has a bound. A bucket counts
 * until one period after its last reservation: never too briefly, and at most 1% too long.
 */
export interface BudgetUsage {
  buckets: { start: number; end: number; amount: number }[];
}

export interface BudgetReservation {
  key: string;
  amount: number;
  reservedAt: number;
  period: string;
}

const bucketsPerPeriod = 100;

/** Rounds away the binary error of decimal amounts, so that 0.1 and 0.2 fit into 0.3. */
function addAmounts(left: number, right: number): number {
  return Number((left + right).toPrecision(15));
}

/** What an action asks of `budget`. A negative or missing amount is a failure. */
export function evaluateBudget(
  { sum, groupBy }: Budget,
  scope: ExpressionScope,
): { amount: number; group?: string } | { expression: string; cause: string } {
  const group = groupBy === undefined ? undefined : evaluateExpression(groupBy, scope, "key");
  if (groupBy && group?.cause !== undefined) return { expression: groupBy, cause: group.cause };
  if (sum === undefined) return { amount: 1, group: group?.value };
  const { value: amount, cause = "its result is negative" } = evaluateExpression(
    sum,
    scope,
    "number",
  );
  return amount === undefined || amount < 0
    ? { expression: sum, cause }
    : { amount, group: group?.value };
}

/**
 * Identifies the usage of `route`'s budget. It is unchanged by a new `when`, `limit` or `period`,
 * and by other routes, except earlier ones with the same `sum` and `groupBy`.
 */
export function getBudgetKey(
  { ledgerId, operation, routes }: { ledgerId: string; operation: string; routes: StoredRoute[] },
  route: StoredRoute,
  group: string | undefined,
): string {
  const { sum, groupBy } = route.budget as Budget;
  const index = routes
    .filter(({ budget }) => budget && budget.sum === sum && budget.groupBy === groupBy)
    .findIndex(({ number }) => number === route.number);
  return hashJson({ ledgerId, operation, sum, groupBy, index, group });
}

export function fitsBudget({ used, amount }: BudgetCheck, { limit }: Budget): boolean {
  return addAmounts(used, amount) <= limit;
}

function listCurrentBuckets(
  usage: BudgetUsage | undefined,
  period: string,
  now: number,
): BudgetUsage["buckets"] {
  return (usage?.buckets ?? []).filter(({ end }) => now < end + parseDurationMs(period));
}

/** The amount in use at `now`, and the time of a new reservation, which never precedes another. */
export function measureUsage(
  usage: BudgetUsage | undefined,
  { period }: Budget,
  now: number,
): { used: number; reservedAt: number } {
  const buckets = listCurrentBuckets(usage, period, now);
  return {
    used: buckets.reduce((sum, { amount }) => addAmounts(sum, amount), 0),
    reservedAt: Math.max(now, buckets.at(-1)?.end ?? now),
  };
}

export function reserveBudget(
  usage: BudgetUsage | undefined,
  { amount, reservedAt, period }: BudgetReservation,
): BudgetUsage {
  const buckets = listCurrentBuckets(usage, period, reservedAt);
  const last = buckets.at(-1);
  if (
    !last ||
    reservedAt > Math.max(last.end, last.start + parseDurationMs(period) / bucketsPerPeriod)
  )
    return { buckets: [...buckets, { start: reservedAt, end: reservedAt, amount }] };
  const merged = { ...last, end: reservedAt, amount: addAmounts(last.amount, amount) };
  return { buckets: buckets.with(-1, merged) };
}

export function releaseBudget(
  usage: BudgetUsage | undefined,
  { amount, reservedAt }: BudgetReservation,
): BudgetUsage {
  const buckets = (usage?.buckets ?? []).map((bucket) =>
    bucket.start <= reservedAt && reservedAt <= bucket.end
      ? { ...bucket, amount: Math.max(0, addAmounts(bucket.amount, -amount)) }
      : bucket,
  );
  return { buckets };
}

/** The reservations of a round that has run or still can. A failed attempt can be retried. */
export function listReservations({ status, round }: ReviewState): BudgetReservation[] {
  const routing = status === "pending" || status === "approved" ? round.routing : undefined;
  return (routing?.budgets ?? []).flatMap(({ route, key, amount, reservedAt }) => {
    const { period } = (routing && getStoredRoute(routing, route).budget) as Budget;
    return reservedAt === undefined ? [] : { key, amount, reservedAt, period };
  });
}

/** A failure that a claimant or an operator reported is no proof: either can correct it later. */
export function isProvablyUnexecuted(state: ReviewState): boolean {
  return listAttempts(state).every(
    ({ status, claimant, settledBy }) => status === "failed" && !claimant && !settledBy,
  );
}

/** What a command that turns `before` into `after` does to budgets. */
export function diffReservations(
  before: ReviewState | undefined,
  after: ReviewState,
): Record<"released" | "reserved", BudgetReservation[]> {
  const [previous, current] = [before ? listReservations(before) : [], listReservations(after)];
  const subtract = (left: BudgetReservation[], right: BudgetReservation[]): BudgetReservation[] =>
    left.filter(
      ({ key, amount }) =>
        before?.round.draft !== after.round.draft ||
        !right.some((other) => other.key === key && other.amount === amount),
    );
  return {
    released: isProvablyUnexecuted(after) ? subtract(previous, current) : [],
    reserved: subtract(current, previous),
  };
}
