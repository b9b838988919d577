import type { Explanation } from "../api/review.ts";
import { listStages } from "../config/policy.ts";
import { hasAssignment } from "../policy/assignment.ts";
import { listRejections } from "../policy/carry.ts";
import { listEditors } from "../policy/editors.ts";
import { evaluatePolicy } from "../policy/evaluation.ts";
import { listAwaitedReviewers } from "../policy/reviewers.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import { type CountedDecision, isOpen, type ReviewState } from "../review/state.ts";
import { formatIsoTime, parseDurationMs } from "../values.ts";
import { listAssignmentWarnings } from "./assignment-warnings.ts";
import { explainPreconditions } from "./preconditions.ts";
import { formatReason } from "./reasons.ts";
import { formatRoute, listRouteWarnings } from "./routes.ts";
import { showDecision } from "./shown-decision.ts";
import type { ReviewSummary } from "./summary.ts";

const maxCandidates = 20;

/** Extends `summary` with the decisions and candidates. `readReason` reads a decision's content. */
export function explainReview(
  state: ReviewState,
  { status, reason, missing }: ReviewSummary,
  inputs: ReviewInputs,
  readReason: (decision: CountedDecision) => string | undefined,
): Explanation {
  const { round } = state;
  // A rejection can still end a stale round, or prevent an approval from being carried.
  const isCounted = ({ verdict }: CountedDecision): boolean =>
    status !== "stale" || verdict === "reject";
  const staleDecisions = round.decisions
    .filter((decision) => !isCounted(decision))
    .map((decision) => ({ ...decision, why: reason }));

  const reviewers = missing.length > 0 ? listAwaitedReviewers(state, inputs) : [];
  const seats = missing.map((seat) => {
    const candidates = seat.roles.flatMap((role) =>
      reviewers.filter((reviewer) => reviewer.role === role),
    );
    return {
      ...seat,
      candidates: [...new Set(candidates.map(({ principal }) => principal))].slice(
        0,
        maxCandidates,
      ),
    };
  });
  const stageCount = listStages(round.policy).length;
  return {
    summary: formatReason(reason),
    cause: reason,
    counted: round.decisions
      .filter((decision) => isCounted(decision) && !decision.override)
      .map((decision) => showDecision(state, decision, readReason)),
    notCounted: [...state.invalidatedDecisions, ...staleDecisions].map((decision) => ({
      ...showDecision(state, decision, readReason),
      why: formatReason(decision.why),
      cause: decision.why,
    })),
    missing: seats,
    stage: stageCount > 1 ? { number: evaluatePolicy(round).stage + 1, of: stageCount } : undefined,
    editors: listEditors(round),
    route: round.routing && { number: round.routing.route, summary: formatRoute(round.routing) },
    preconditions: explainPreconditions(state, inputs),
    warnings: [
      ...listRouteWarnings(round),
      ...(isOpen(state)
        ? [...listQuorumWarnings(state), ...listLapseWarnings(state, inputs.now)]
        : []),
      ...(status === "pending" ? listAssignmentWarnings(state) : []),
      ...seats
        .filter(({ candidates }) => candidates.length === 0 && !hasAssignment(round.policy))
        .map(({ roles }) => `Nobody who holds ${roles.join(" or ")} can approve this round.`),
    ],
  };
}

function listQuorumWarnings({ round }: ReviewState): string[] {
  return listStages(round.policy).flatMap(({ endsAtRejections = 1 }, index) => {
    const rejections = listRejections(round).filter(({ stage }) => stage === index);
    const principals = [...new Set(rejections.map(({ principal }) => principal))];
    const remainingCount = endsAtRejections - principals.length;
    if (principals.length === 0 || remainingCount <= 0) return [];
    const remaining =
      remainingCount === 1 ? "1 more rejection stops" : `${remainingCount} more rejections stop`;
    return `It has ${principals.length === 1 ? "a rejection" : `${principals.length} rejections`}, but can still be approved and run. ${remaining} it.`;
  });
}

function listLapseWarnings({ round }: ReviewState, now: number): string[] {
  const { notBefore, policy } = round;
  if (!notBefore || !policy.approvalLasts) return [];
  const earliestTime = Date.parse(notBefore) - parseDurationMs(policy.approvalLasts);
  const hasEarlyApproval = round.decisions.some(
    ({ verdict, decidedAt }) => verdict === "approve" && Date.parse(decidedAt) <= earliestTime,
  );
  if (now > earliestTime && !hasEarlyApproval) return [];
  return [
    `An approval lasts ${policy.approvalLasts}, so one given before ${formatIsoTime(earliestTime)} will lapse before the action may start at ${notBefore}.`,
  ];
}
