import type { Action } from "../api/requests.ts";
import { listMailRecipients } from "../config/mail-payload.ts";
import type { Condition } from "../config/operation.ts";
import { type ExpressionScope, evaluateExpression } from "../expressions/evaluation.ts";
import { matchesPattern } from "../patterns.ts";
import { resolvePointer } from "../pointers.ts";
import { formatReason } from "../presentation/reasons.ts";
import { Problem } from "../problem.ts";
import type { RouteRefusal } from "../review/reason.ts";
import type { Json } from "../values.ts";
import { evaluateBudget, fitsBudget } from "./budget.ts";
import type { BudgetCheck, RouteFailure, RoutingRecord, StoredRoute } from "./routing-record.ts";

export interface RouteInputs {
  action: Action;
  isMail: boolean;
  scope: ExpressionScope;
  /** The usage of `route`'s budget for `group`, and the time that a reservation would have. */
  readBudget(
    route: StoredRoute,
    request: { amount: number; group?: string },
  ): Omit<BudgetCheck, "route" | "amount">;
}

/** The routes refuse an action. `reason` blocks an open round for the same cause. */
export class RouteProblem extends Problem {
  readonly reason: RouteRefusal;

  constructor(code: "forbidden" | "invalid", reason: RouteRefusal) {
    super(code, `The action is refused: ${formatReason(reason)}.`);
    this.reason = reason;
  }
}

/** A route's result for one action, whatever the recipient. */
interface RouteResult {
  /** Undefined if a value is missing, mistyped or untrusted, so that the route may apply. */
  isMatch: boolean | undefined;
  failure?: RouteFailure;
  undecidedField?: string;
  budget?: BudgetCheck;
}

/**
 * Selects the first matching route; for a mail, each recipient's. Several routes can apply if one
 * is undecided. Then `deny` wins, a reviewed policy wins over `none`, and two are an error.
 */
export function selectRoute(routes: StoredRoute[], inputs: RouteInputs): RoutingRecord {
  const { action, isMail } = inputs;
  const results = new Map<StoredRoute, RouteResult>();
  const candidates = new Set<StoredRoute>();
  const normalizeCase = (text: string): string => (isMail ? text.toLowerCase() : text);
  for (const recipient of isMail ? listMailRecipients(action) : [action.target]) {
    const hasReviewedTarget =
      !action.target.includes("@") && [...candidates].some((route) => !route.isUnreviewed);
    for (const route of routes) {
      const { target = "*" } = route;
      if (!matchesPattern(normalizeCase(target), normalizeCase(recipient))) continue;
      const { isMatch } = results.getOrInsertComputed(route, () => evaluateRoute(route, inputs));
      if (isMatch === false) continue;
      // A target that is no address has chosen a review, which only a recipient's own route can add to.
      if (target === "*" && recipient !== action.target && hasReviewedTarget && !route.deny) break;
      candidates.add(route);
      if (isMatch) break;
    }
  }

  const selected = chooseCandidate([...candidates], results);
  const failures = [...results.values()].flatMap(({ failure }) => failure ?? []);
  const budgets = [...results].flatMap(([route, { budget }]) => {
    const isTaken = candidates.has(route) && route.use === selected.use;
    return budget ? { ...budget, reservedAt: isTaken ? budget.reservedAt : undefined } : [];
  });
  return {
    route: selected.number,
    routes: routes.filter((route) => results.has(route)),
    ...(failures.length > 0 && { failures }),
    ...(budgets.length > 0 && { budgets }),
  };
}

function chooseCandidate(
  candidates: StoredRoute[],
  results: Map<StoredRoute, RouteResult>,
): StoredRoute {
  const findResult = (route: StoredRoute): RouteResult => results.get(route) as RouteResult;
  const failure = [...results.values()].find((result) => result.failure)?.failure;
  const undecidedField = candidates
    .map(findResult)
    .find((result) => result.undecidedField)?.undecidedField;

  const denial = candidates.find(({ deny }) => deny);
  if (denial) {
    throw new RouteProblem("forbidden", {
      code: "route-denied",
      route: denial.number,
      message: denial.deny as string,
      failure: findResult(denial).isMatch ? failure : findResult(denial).failure,
      field: undecidedField,
    });
  }
  const reviewed = candidates.filter(({ isUnreviewed }) => !isUnreviewed);
  const policies = [...new Set(reviewed.map(({ use }) => use as string))];
  if (failure && policies.length !== 1)
    throw new RouteProblem("invalid", { code: "route-undecided", failure, policies });
  if (policies.length > 1) {
    const choice = policies.join(" and ");
    throw new Problem(
      "invalid",
      undecidedField === undefined
        ? `/payload: the recipients fall under the policies ${choice}. Send one mail for each policy.`
        : `/payload${undecidedField}: is missing or of the wrong type, and it chooses between the policies ${choice}.`,
    );
  }
  const selected = reviewed[0] ?? candidates[0];
  if (!selected) throw new Problem("invalid", "No route matches the action.");
  return selected;
}

function evaluateRoute(route: StoredRoute, inputs: RouteInputs): RouteResult {
  const result = evaluateWhen(route, inputs);
  if (!route.budget || result.isMatch === false) return result;
  const request = evaluateBudget(route.budget, inputs.scope);
  if ("cause" in request) return { isMatch: false, failure: { route: route.number, ...request } };
  const budget = {
    route: route.number,
    amount: request.amount,
    ...inputs.readBudget(route, request),
  };
  return { ...result, budget, isMatch: fitsBudget(budget, route.budget) && result.isMatch };
}

function evaluateWhen(
  { number, when = {} }: StoredRoute,
  { action, scope }: RouteInputs,
): RouteResult {
  if (typeof when === "string") {
    const { value, cause } = evaluateExpression(when, scope, "bool");
    const failure = cause === undefined ? undefined : { route: number, expression: when, cause };
    return { isMatch: value, failure };
  }
  const results = Object.entries(when).map(([field, condition]) => ({
    field,
    isMatch: evaluateCondition(condition, resolvePointer(action.payload, field)),
  }));
  if (results.some(({ isMatch }) => isMatch === false)) return { isMatch: false };
  const undecided = results.find(({ isMatch }) => isMatch === undefined);
  return undecided ? { isMatch: undefined, undecidedField: undecided.field } : { isMatch: true };
}

/** Undefined when the value is not of the type that the condition is about. */
function evaluateCondition(condition: Condition, value: Json | undefined): boolean | undefined {
  const { is, oneOf, ...bounds } = condition;
  const lists = [...(is === undefined ? [] : [[is]]), ...(oneOf ? [oneOf] : [])];
  if (lists.some((list) => !list.some((item) => typeof item === typeof value))) return undefined;
  const isListed = lists.every((list) => list.some((item) => item === value));
  if (Object.keys(bounds).length === 0) return isListed;
  if (typeof value !== "number") return undefined;
  const { atLeast = -Infinity, atMost = Infinity, over = -Infinity, under = Infinity } = bounds;
  return isListed && value >= atLeast && value <= atMost && value > over && value < under;
}
