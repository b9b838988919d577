import { getNextStep, type Step } from "../domain/execution/next-step.ts";
import { findOperatorNeed } from "../domain/execution/operator-need.ts";
import { listHeldRoles } from "../domain/policy/reviewers.ts";
import { formatRedactedReason } from "../domain/presentation/redacted-reason.ts";
import { buildReviewUrl } from "../domain/presentation/review-url.ts";
import { getReviewSummary } from "../domain/presentation/summary.ts";
import { getHead, type ReviewInputs } from "../domain/review/inputs.ts";
import type { ReviewSnapshot } from "../domain/review/snapshot.ts";
import type { CountedDecision, ReviewState } from "../domain/review/state.ts";
import { formatIsoTime } from "../domain/values.ts";
import type { AttributeName, NextStep, Progress, ProgressDecision } from "./messages.ts";

/** Each activity's result and each progress hint repeats them in the history. */
const maxListedDecisions = 20;

export interface ProgressServices {
  ledger: { now(): number };
  publicUrl?: string;
  unusableAttributes?: ReadonlySet<AttributeName>;
}

/** Describes a review after a command. Like `dispatch.ts`, it runs outside workflows. */
export function buildProgress(
  { ledger, publicUrl, unusableAttributes }: ProgressServices,
  committed: ReviewSnapshot & { inputs: ReviewInputs },
): Progress {
  const { state, inputs } = committed;
  const { id, round, attempt } = state;
  const { status, reason, missing } = getReviewSummary(committed, inputs);
  const need = findOperatorNeed(committed, inputs);
  const awaiting = missing.flatMap(({ roles }) => roles);
  const unheldRoles = listUnheldRoles(state, inputs).filter((role) => awaiting.includes(role));
  return {
    id,
    round: round.round,
    revision: round.revision,
    digest: round.digest,
    status,
    execution: attempt?.status ?? "none",
    operationId: attempt?.operationId,
    operation: round.operation,
    awaiting,
    contexts: round.contexts.map(({ key }) => key),
    summary: formatRedactedReason(reason),
    need: need && {
      kind: need.kind,
      // The summary gives every other cause.
      why: need.cause?.code === "seats-unfillable" ? formatRedactedReason(need.cause) : undefined,
    },
    unheldRoles: unheldRoles.length > 0 ? unheldRoles : undefined,
    proposer: state.proposer,
    openedBecause: formatRedactedReason(round.why),
    decisions: listDecisions(state, status === "stale"),
    asOf: formatIsoTime(inputs.wallTime),
    link: publicUrl && buildReviewUrl(publicUrl, id),
    unusableAttributes: unusableAttributes?.size ? [...unusableAttributes] : undefined,
    next: toRelativeTimer(ledger.now(), getNextStep(committed, inputs)),
  };
}

/** A command that opens a round has not loaded the roles that are new in it. */
function listUnheldRoles({ round }: ReviewState, inputs: ReviewInputs): string[] {
  return listHeldRoles(round.policy).filter(
    (role) => inputs.heads.has(`role/${role}`) && !getHead(inputs, "role", role)?.holders.length,
  );
}

/** The latest decisions, oldest first. Those that do not count are the first to be left out. */
function listDecisions(
  { round, invalidatedDecisions }: ReviewState,
  isStale: boolean,
): ProgressDecision[] {
  const decisions: (CountedDecision & { why?: { code: string } | string })[] = [
    ...invalidatedDecisions,
    ...round.decisions.map((decision) =>
      isStale && decision.verdict !== "reject"
        ? { ...decision, why: { code: "round-stale" } }
        : decision,
    ),
  ];
  return decisions
    .slice(-maxListedDecisions)
    .sort((first, second) => Date.parse(first.decidedAt) - Date.parse(second.decidedAt))
    .map(({ principal, via, delegation, role, verdict, override, round, decidedAt, why }) => ({
      principal,
      via,
      delegator: delegation?.delegator,
      role,
      verdict: override ? "override" : verdict,
      round,
      at: decidedAt,
      counted: !why,
      code: typeof why === "string" ? "invalidated" : why?.code,
    }));
}

/** Temporal's clock need not agree with ours, so a timer is a duration. `at` is only displayed. */
function toRelativeTimer(now: number, next: Step): NextStep {
  if (next.step !== "wait" || !next.until) return next;
  const { at, reason } = next.until;
  return { step: "wait", timer: { ms: Math.max(1, at - now), reason, at: formatIsoTime(at) } };
}
