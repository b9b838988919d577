import { fitsBudget } from "../policy/budget.ts";
import { getStoredRoute, type RoutingRecord } from "../policy/routing-record.ts";
import type { Round } from "../review/state.ts";
import { formatRouteFailure } from "./reasons.ts";
import { formatConditions } from "./route-conditions.ts";

const staysReviewedSentences = {
  waited: "This action has waited for reviewers, so it still needs them.",
  rejected: "An identical action was rejected, so this one needs reviewers.",
  incomplete: "An identical action ran without completing, so this one needs reviewers.",
};

/** The route that matched, as in `Route 2: payload.amount <= 50; reserves 20 of a budget…`. */
export function formatRoute(routing: RoutingRecord): string {
  const route = getStoredRoute(routing, routing.route);
  const check = routing.budgets?.find((other) => other.route === route.number);
  const reservation =
    route.budget && check?.reservedAt !== undefined
      ? [
          `reserves ${check.amount} of ${route.budget.limit} in ${route.budget.period}, with ${check.used} already used`,
        ]
      : [];
  const clauses = [...formatConditions(route), ...reservation];
  return `Route ${route.number}: ${clauses.join("; ") || "the default"}`;
}

/** Why a round did not take a route that it might have taken, and which facts are untrusted. */
export function listRouteWarnings({
  routing,
  contexts,
}: Pick<Round, "routing" | "contexts">): string[] {
  const exceededBudgets = (routing?.budgets ?? []).flatMap((check) => {
    const { budget } = getStoredRoute(routing as RoutingRecord, check.route);
    if (!budget || fitsBudget(check, budget)) return [];
    return `The budget of route ${check.route} is exceeded: ${check.used} of ${budget.limit} in ${budget.period} is used, and this action needs ${check.amount}.`;
  });
  return [
    ...contexts
      .filter(({ selfWrittenBy }) => selfWrittenBy)
      .map(
        ({ key }) => `The proposer itself wrote the facts of ${key}, so no rule relies on them.`,
      ),
    ...(routing?.failures ?? []).map(
      (failure) => `This needs review, because ${formatRouteFailure(failure)}.`,
    ),
    ...exceededBudgets,
    ...(routing?.staysReviewed ? [staysReviewedSentences[routing.staysReviewed]] : []),
  ];
}
