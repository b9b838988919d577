import { toCanonicalJson } from "../digest.ts";
import { getActionKey } from "../execution/hold.ts";
import { listFactNames } from "../expressions/syntax.ts";
import { selectRoute } from "../policy/route-selection.ts";
import { getStoredRoute, RoutingRecord } from "../policy/routing-record.ts";
import { buildFactsScope } from "../policy/trusted-facts.ts";
import { Problem } from "../problem.ts";
import { type EventOfType, readRouting } from "../review/events.ts";
import type { Packet } from "../review/packet.ts";
import { findReviewedCause } from "../review/state.ts";
import { parseTarget } from "../target-pattern.ts";
import type { Replay } from "./replay.ts";
import { checkProposerAttributes } from "./reviewer-checks.ts";
import { assertRecord, validateShape } from "./verification-error.ts";

/** Selects the route again, from the recorded routes, the packet and the recorded budget usage. */
export function checkRouting(
  replay: Replay,
  event: EventOfType<"round-opened">,
  packet: Packet | null,
): void {
  const { state, evidence } = replay;
  const { outline } = event;
  checkStaysReviewed(replay, event, packet);
  validateShape(RoutingRecord.shape.budgets, evidence.getContent(event.budgets), "budgets");
  const routing = readRouting(event, evidence.getContent);
  if (!routing) {
    checkUnrouted(replay, event);
    return;
  }
  const route = getStoredRoute(routing, routing.route);
  const isUnreviewed = outline.policy.rule === "none";
  assertRecord(
    routing.staysReviewed
      ? route?.isUnreviewed && !isUnreviewed
      : route?.use === outline.policy.name && Boolean(route.isUnreviewed) === isUnreviewed,
    `Round ${outline.round} has the policy ${outline.policy.name}; expected the policy of route ${routing.route}, ${route?.use ?? "none"}.`,
  );
  checkProposerAttributes(state, routing.proposer, "routing.proposer");
  if (!packet) return;
  const [actual, expected] = [routing, selectRouteAgain(routing, packet)].map(summarizeRouting);
  assertRecord(actual === expected, `Field routing has ${actual}; expected ${expected}.`);
}

/** Release 0.1.0, whose reasons are text, neither recorded routes nor kept an action reviewed. */
function hasCodedReason({ why }: Pick<EventOfType<"round-opened">, "why">): boolean {
  return typeof why !== "string";
}

/** Applies with or without routes: an operation's only policy can become `none`. */
function checkStaysReviewed(
  { state }: Replay,
  event: EventOfType<"round-opened">,
  packet: Packet | null,
): void {
  const { policy, round } = event.outline;
  if (policy.rule !== "none" || !packet || !hasCodedReason(event)) return;
  const cause = findReviewedCause(state, getActionKey(packet.action));
  assertRecord(
    !cause,
    `Round ${round} is unreviewed, but its action had ${cause === "waited" ? "waited for reviewers in the previous round" : "been rejected in an earlier round"}.`,
  );
}

/** A round without `routing` says that its operation names one policy, and so has no routes. */
function checkUnrouted({ state }: Replay, event: EventOfType<"round-opened">): void {
  const { outline, budgets, routingFingerprint } = event;
  const hadRoutes = state.round?.routing && state.round.routingFingerprint === routingFingerprint;
  const factNames = outline.preconditions?.flatMap(({ expression }) => listFactNames(expression));
  // Under the rule `none`, only routes and preconditions have expressions.
  const hasRoutedFacts =
    outline.policy.rule === "none" &&
    outline.contexts.some(({ factName }) => factName && !factNames?.includes(factName));
  assertRecord(
    !budgets && !hadRoutes && !hasRoutedFacts,
    `Round ${outline.round} has no routing; expected it, since the record shows that its operation has routes.`,
  );
}

function selectRouteAgain(routing: RoutingRecord, packet: Packet): RoutingRecord {
  const { action, destination, contexts, targetPattern } = packet;
  const { payload, target } = action;
  const targetParts = parseTarget(targetPattern, target);
  const { proposer, staysReviewed } = routing;
  try {
    return selectRoute(routing.routes, {
      action,
      isMail: destination.type === "smtp",
      scope: { payload, target, targetParts, proposer, ...buildFactsScope(contexts) },
      readBudget: ({ number }) => {
        const check = routing.budgets?.find(({ route }) => route === number);
        assertRecord(
          check && check.used >= 0,
          `Field routing.budgets has no usage for route ${number}.`,
        );
        return { key: check.key, used: check.used, reservedAt: staysReviewed ? undefined : 0 };
      },
    });
  } catch (error) {
    assertRecord(
      !(error instanceof Problem),
      `The round opened on route ${routing.route}; expected a refusal. ${(error as Error).message}`,
    );
    throw error;
  }
}

/** Leaves out the wording of failures, which a later release may change. */
function summarizeRouting({ route, failures = [], budgets = [] }: RoutingRecord): string {
  return toCanonicalJson({
    route,
    failedRoutes: failures.map((failure) => failure.route),
    budgets: budgets.map(({ route, amount, reservedAt }) => ({
      route,
      amount,
      isReserved: reservedAt !== undefined,
    })),
  });
}
