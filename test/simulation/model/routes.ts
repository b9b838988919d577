import { measureBudget } from "./budgets.ts";
import { buildScope, evaluateExpression, type Scope } from "./expressions.ts";
import type { BudgetCheck, Route } from "./rule-types.ts";
import { parseTarget } from "./target-pattern.ts";
import {
  type Draft,
  extractAction,
  isJsonEqual,
  type ModelState,
  type Operation,
  type Review,
  type Round,
} from "./types.ts";

const defaultRoutes: Route[] = [
  { target: "b", use: "special" },
  { when: { "/amount": { atMost: 500 } }, use: "small" },
  { use: "usual" },
];

export const listRoutes = ({ routed, routes = defaultRoutes }: Operation): Route[] =>
  routed ? routes : [{ use: "usual" }];

/** The operation's definition with those of its policies: all that its routes can depend on. */
export function serializeOperation({ configuration }: ModelState, name: string) {
  const operation = configuration.operations[name]!;
  const routes = listRoutes(operation);
  const policies = routes.map(({ use }) => use && configuration.policies[use]);
  return JSON.stringify([{ ...operation, routes }, policies]);
}

/** The required contexts that the expressions of the round's operation read. */
export const listReadKeys = (round: Pick<Round, "serializedOperation" | "requiredKeys">) =>
  round.serializedOperation.includes("facts.facts") ? round.requiredKeys : [];

/** Returns undefined if the configuration lacks the operation, or the target does not match. */
export function resolveOperation({ configuration }: ModelState, draft: Draft) {
  const operation = configuration.operations[draft.operation];
  const targetParts = operation && parseTarget(operation.targetPattern, draft.target);
  if (!operation || !targetParts) return undefined;
  const { destination, requires, targetPattern, exclusive, preconditions } = operation;
  const requiredKeys = requires ? [`facts:${targetParts.service ?? draft.target}`] : [];
  const dependencies = [
    ...requiredKeys.map((key) => ({ key })),
    ...draft.contexts.filter(({ key }) => !requiredKeys.includes(key)),
  ];
  const exclusiveTemplate = typeof exclusive === "string" ? exclusive : undefined;
  const terms = { targetPattern, exclusiveTemplate, preconditions };
  return { destination, requiredKeys, dependencies, terms };
}

/** Returns undefined if the route may or may not apply. */
function matchesRoute({ target, when }: Route, draft: Draft, scope: Scope) {
  if (target && !new RegExp(`^${target.replace("*", ".*")}$`).test(draft.target)) return false;
  if (typeof when === "string") return evaluateExpression(when, scope);
  const { amount } = draft.payload;
  if (!when) return true;
  return typeof amount === "number" ? amount <= when["/amount"].atMost : undefined;
}

/** Takes the strictest of the possible routes. The last one is always reviewed. */
export function selectRoute(model: ModelState, review: Review, draft: Draft) {
  const { operations, policies } = model.configuration;
  const scope = buildScope(model, review, draft, resolveOperation(model, draft)!.requiredKeys);
  const possibleRoutes: Route[] = [];
  let budget: BudgetCheck | undefined;
  let hasFailure = false;
  for (const route of listRoutes(operations[draft.operation]!)) {
    const isMatch = matchesRoute(route, draft, scope);
    if (isMatch === false) continue;
    if (route.budget) {
      budget = measureBudget(model, review, draft, route.budget, scope);
      if (!budget || budget.used + budget.amount > route.budget.limit) continue;
    }
    possibleRoutes.push(route);
    hasFailure ||= isMatch === undefined;
    if (isMatch) break;
  }
  if (possibleRoutes.some(({ deny }) => deny)) return { refusal: "forbidden" };
  const names = [...new Set(possibleRoutes.map(({ use }) => use!))];
  const reviewedNames = names.filter((name) => policies[name].stages.length > 0);
  if (reviewedNames.length > 1 || (hasFailure && reviewedNames.length === 0))
    return { refusal: "invalid" };
  const policyName = reviewedNames[0] ?? names[0]!;
  const isReserved = possibleRoutes.some((route) => route.budget && route.use === policyName);
  return { policyName, budget: budget && { ...budget, isReserved }, hasFailure };
}

export const getLastReviewed = (round?: Round) =>
  round?.policy.stages.length
    ? { policyName: round.policyName, policy: round.policy }
    : round?.lastReviewed;

/** The policy that the action keeps if it is waiting for people, or if they rejected it. */
export function findKeptPolicy(model: ModelState, { round, proposer, via }: Review, draft: Draft) {
  const action = extractAction(draft);
  const wasRejectedIn = (other?: Round) =>
    other?.rejectedActions.some((rejected) => isJsonEqual(rejected, action));
  const isWaiting = round?.policy.stages.length && isJsonEqual(extractAction(round.draft), action);
  if (isWaiting || wasRejectedIn(round)) return getLastReviewed(round);

  const hasDynamicRoutes = listRoutes(model.configuration.operations[draft.operation]!).some(
    ({ when, budget }) => budget || typeof when === "string",
  );
  if (!hasDynamicRoutes || draft === round?.draft) return undefined;
  const rejectedReview = [...model.reviews.values()].findLast(
    (other) =>
      !other.erased &&
      [other.proposer, other.via].includes(via ?? proposer) &&
      wasRejectedIn(other.round),
  );
  return getLastReviewed(rejectedReview?.round);
}
