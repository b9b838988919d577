import { listPolicyNames } from "../config/operation.ts";
import { listRouteExpressions } from "../config/operation-expressions.ts";
import { omitChannelOptions, type Policy } from "../config/policy.ts";
import { findIncompleteAttempt, getActionKey } from "../execution/hold.ts";
import { readsVariable } from "../expressions/syntax.ts";
import { type Routing, requireOperation, routeAction } from "../policy/routing.ts";
import type { RoutingRecord } from "../policy/routing-record.ts";
import type { StoredPolicy } from "../policy/stored-policy.ts";
import { getProposerAttributes } from "../policy/trusted-facts.ts";
import { getOwnValue } from "../values.ts";
import { getHead, type ReviewInputs } from "./inputs.ts";
import type { Draft } from "./packet.ts";
import {
  buildRouteScope,
  createBudgetReader,
  hasDynamicRoutes,
  isNewDraft,
} from "./route-inputs.ts";
import { findReviewedCause, getLastReviewedPolicy, type ReviewState } from "./state.ts";

/** Routes `draft` as the next round of `state`, which has no `round` yet for a proposal. */
export function routeNextRound(state: ReviewState, draft: Draft, inputs: ReviewInputs): Routing {
  const routing = keepReviewedPolicy(state, draft, routeDraft(state, draft, inputs), inputs);
  if (!state.round) return routing;
  const { destination } = state.round;
  const fingerprint =
    getHead(inputs, "fingerprint", destination.fingerprint)?.current ?? destination.fingerprint;
  const isSameDestination =
    routing.destination.name === destination.name &&
    routing.destination.fingerprint === fingerprint;
  return isSameDestination ? { ...routing, destination } : routing;
}

function routeDraft(state: ReviewState, draft: Draft, inputs: ReviewInputs): Routing {
  const scope = buildRouteScope(state, draft.action, inputs);
  const readBudget = createBudgetReader(state, draft, inputs);
  const result = routeAction(inputs.configuration, draft.action, { scope, readBudget });
  const { routing } = result;
  const sources = routing?.routes.flatMap(listRouteExpressions) ?? [];
  return routing && sources.some((source) => readsVariable(source, "proposer"))
    ? { ...result, routing: { ...routing, proposer: getProposerAttributes(state, inputs) } }
    : result;
}

/** An action that has waited for people, that they rejected or that is incomplete is never unreviewed. */
function keepReviewedPolicy(
  state: ReviewState,
  draft: Draft,
  result: Routing,
  inputs: ReviewInputs,
): Routing {
  if (result.policy.rule !== "none") return result;
  const actionKey = getActionKey(draft.action);
  const ownCause = findReviewedCause(state, actionKey);
  const previousPolicy = ownCause
    ? getLastReviewedPolicy(state)
    : isNewDraft(draft, inputs) && hasDynamicRoutes(draft.action, inputs)
      ? inputs.rejectedPolicies.get(actionKey)
      : undefined;
  const policy = previousPolicy ?? findRepeatPolicy(state, draft, inputs);
  if (!policy) return result;
  const cause: RoutingRecord["staysReviewed"] =
    ownCause ?? (previousPolicy ? "rejected" : "incomplete");
  const routing = result.routing && {
    ...result.routing,
    budgets: result.routing.budgets?.map(({ reservedAt: _, ...check }) => check),
    staysReviewed: cause,
  };
  return { ...result, policy: refreshPolicy(policy, inputs), routing };
}

/** For an action that another review left incomplete: the operation's last policy with reviewers. */
function findRepeatPolicy(
  { id }: ReviewState,
  { action }: Draft,
  inputs: ReviewInputs,
): StoredPolicy | undefined {
  const { configuration } = inputs;
  if (!findIncompleteAttempt(getHead(inputs, "hold", getActionKey(action)), id)) return undefined;
  return listPolicyNames(requireOperation(configuration, action.operation))
    .map((name) => ({ ...omitChannelOptions(configuration.policies[name] as Policy), name }))
    .findLast(({ rule }) => rule !== "none");
}

/** The current definition of `policy`, unless it was removed or no longer needs reviewers. */
function refreshPolicy(policy: StoredPolicy, { configuration }: ReviewInputs): StoredPolicy {
  const current = getOwnValue(configuration.policies, policy.name);
  return current && current.rule !== "none"
    ? { ...omitChannelOptions(current), name: policy.name }
    : policy;
}
