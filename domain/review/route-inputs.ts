import type { Action } from "../api/requests.ts";
import { listRouteExpressions } from "../config/operation-expressions.ts";
import { coversFields } from "../context-fields.ts";
import { getActionKey } from "../execution/hold.ts";
import type { ExpressionScope } from "../expressions/evaluation.ts";
import {
  evaluateBudget,
  getBudgetKey,
  isProvablyUnexecuted,
  listReservations,
  measureUsage,
  releaseBudget,
} from "../policy/budget.ts";
import type { Proposer } from "../policy/proposer.ts";
import type { RouteInputs } from "../policy/route-selection.ts";
import { listRequiredContexts, listStoredRoutes, requireOperation } from "../policy/routing.ts";
import type { StoredRoute } from "../policy/routing-record.ts";
import { findSelfWriters, getProposerAttributes, loadFactsScope } from "../policy/trusted-facts.ts";
import { Problem } from "../problem.ts";
import { parseTarget } from "../target-pattern.ts";
import { getHead, type InputRequest, type ReviewInputs } from "./inputs.ts";
import type { Draft, PacketOutline } from "./packet.ts";
import type { ReviewState } from "./state.ts";

// What routes read besides the action: facts, the proposer and budgets, as they are now.

/** The required contexts that expressions read, as a round would have them now, if they have facts. */
function resolveNamedContexts(
  proposer: Proposer,
  action: Action,
  inputs: ReviewInputs,
): PacketOutline["contexts"] {
  return listRequiredContexts(inputs.configuration, action).flatMap((context) => {
    const head =
      context.factName === undefined ? undefined : getHead(inputs, "context", context.key);
    if (!head?.facts || !coversFields(head, context.fields)) return [];
    const { revision, facts } = head;
    return { ...context, revision, facts, selfWrittenBy: findSelfWriters(head, proposer) };
  });
}

export function buildRouteScope(
  proposer: Proposer,
  action: Action,
  inputs: ReviewInputs,
): ExpressionScope {
  const { targetPattern } = requireOperation(inputs.configuration, action.operation);
  return {
    payload: action.payload,
    target: action.target,
    targetParts: parseTarget(targetPattern, action.target),
    proposer: getProposerAttributes(proposer, inputs),
    ...loadFactsScope(resolveNamedContexts(proposer, action, inputs), inputs),
  };
}

function getRouteBudgetKey(
  { operation }: Action,
  route: StoredRoute,
  group: string | undefined,
  { ledgerId, configuration }: ReviewInputs,
): string {
  const routes = listStoredRoutes(configuration, operation);
  return getBudgetKey({ ledgerId, operation, routes }, route, group);
}

/** Only a proposal or a revision has the salt of the current command. */
export function isNewDraft({ salt }: Draft, inputs: ReviewInputs): boolean {
  return salt === inputs.salt;
}

export function createBudgetReader(
  state: ReviewState,
  draft: Draft,
  inputs: ReviewInputs,
): RouteInputs["readBudget"] {
  return (route, { amount, group }) => {
    const key = getRouteBudgetKey(draft.action, route, group, inputs);
    const earlierCheck = isNewDraft(draft, inputs)
      ? undefined
      : state.round.routing?.budgets?.find((check) => check.key === key && check.amount === amount);
    // The next round of one revision keeps its reservation, though its route may have another number.
    if (earlierCheck?.reservedAt !== undefined)
      return { key, used: earlierCheck.used, reservedAt: earlierCheck.reservedAt };
    const releasable = isProvablyUnexecuted(state) ? listReservations(state) : [];
    const usage = releasable
      .filter((reservation) => reservation.key === key)
      .reduce(releaseBudget, getHead(inputs, "budget", key));
    const budget = route.budget as NonNullable<StoredRoute["budget"]>;
    const { used, reservedAt } = measureUsage(usage, budget, inputs.wallTime);
    // A budget that has been freed since does not reroute a revision.
    return { key, used: Math.max(used, earlierCheck?.used ?? 0), reservedAt };
  };
}

/** Whether one action can take different routes under one configuration. */
export function hasDynamicRoutes({ operation }: Action, { configuration }: ReviewInputs): boolean {
  return listStoredRoutes(configuration, operation).some(
    (route) => route.budget || listRouteExpressions(route).length > 0,
  );
}

/** The facts that the expressions for `draft` read. */
export function requestNamedFacts(
  proposer: Proposer,
  { action }: Draft,
  inputs: ReviewInputs,
): InputRequest {
  return requestUnlessRefused(() => ({
    contents: resolveNamedContexts(proposer, action, inputs).map(({ facts }) => facts),
  }));
}

/** The budgets that the routes of `draft` could draw on, and an earlier rejection of its action. */
export function requestRouteHistory(
  proposer: Proposer,
  draft: Draft,
  inputs: ReviewInputs,
): InputRequest {
  const { action } = draft;
  return requestUnlessRefused(() => {
    if (!hasDynamicRoutes(action, inputs)) return {};
    const scope = buildRouteScope(proposer, action, inputs);
    const budgets = listStoredRoutes(inputs.configuration, action.operation).flatMap((route) => {
      const request = route.budget && evaluateBudget(route.budget, scope);
      if (!request || "cause" in request) return [];
      return `budget/${getRouteBudgetKey(action, route, request.group, inputs)}` as const;
    });
    const rejection = {
      actionKey: getActionKey(action),
      sender: proposer.via ?? proposer.proposer,
    };
    return { contendedHeads: budgets, rejections: isNewDraft(draft, inputs) ? [rejection] : [] };
  });
}

/** An input phase sees unvalidated drafts. The rules refuse an invalid one before they route it. */
function requestUnlessRefused(request: () => InputRequest): InputRequest {
  try {
    return request();
  } catch (error) {
    if (error instanceof Problem) return {};
    throw error;
  }
}
