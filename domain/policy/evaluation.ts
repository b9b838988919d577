import { listStageSeats, listStages, type Stage } from "../config/policy.ts";
import type { CountedDecision, Round } from "../review/state.ts";
import { countPersons, listPersonIds } from "./decider.ts";
import { isOverridden } from "./override.ts";
import type { Provenance, Verdict } from "./verdict.ts";

/** `count` more decisions are needed, from holders of any of `roles`. */
export interface OpenSeats {
  roles: string[];
  count: number;
}

export interface Evaluation {
  status: "pending" | "approved" | "rejected" | "answered";
  /** The index of the first unfinished stage, or of the last stage once all have finished. */
  stage: number;
  missing: OpenSeats[];
  /** Every seat is filled, but only its author has approved the latest revision. */
  needsFreshApproval?: boolean;
}

interface StageResult {
  isRejected: boolean;
  isAnswered: boolean;
  missing: OpenSeats[];
}

/** The status that a round's counted decisions give it under its policy. */
export function evaluatePolicy(
  round: Pick<Round, "policy" | "author" | "decisions" | "escalated">,
): Evaluation {
  const stages = listStages(round.policy);
  const results = stages.map((stage, index) => {
    const decisions = round.decisions.filter((decision) => decision.stage === index);
    return evaluateStage(stage, decisions, round.escalated.includes(index));
  });
  const unfinishedIndex = results.findIndex(({ missing }) => missing.length > 0);
  const stage = unfinishedIndex < 0 ? Math.max(0, stages.length - 1) : unfinishedIndex;

  if (results.some(({ isRejected }) => isRejected))
    return { status: "rejected", stage, missing: [] };
  if (results.some(({ isAnswered }) => isAnswered))
    return { status: "answered", stage, missing: [] };
  // Every stage has then started, so that any skipped reviewer can still reject.
  if (isOverridden(round)) return { status: "approved", stage: stages.length - 1, missing: [] };
  if (unfinishedIndex >= 0)
    return { status: "pending", stage, missing: results[stage]?.missing ?? [] };
  if (needsFreshApproval(round)) {
    const roles = [...new Set(stages.flatMap(({ roles }) => roles))];
    return { status: "pending", stage, missing: [{ roles, count: 1 }], needsFreshApproval: true };
  }
  return { status: "approved", stage, missing: [] };
}

function evaluateStage(
  stage: Stage,
  decisions: CountedDecision[],
  isEscalated: boolean,
): StageResult {
  const byVerdict: Record<Verdict, CountedDecision[]> = {
    approve: [],
    reject: [],
    answer: [],
    ask: [],
    retract: [],
  };
  for (const decision of decisions) byVerdict[decision.verdict].push(decision);
  const { approve: approvals, reject: rejections } = byVerdict;
  const isAnswered = byVerdict.answer.length > 0;

  if (stage.rule === "all-respond") {
    const missing = listOpenSeats(stage, [...approvals, ...rejections], isEscalated);
    return { isRejected: rejections.length > 0 && missing.length === 0, isAnswered, missing };
  }
  const isRejected = countPersons(rejections) >= (stage.endsAtRejections ?? 1);
  return { isRejected, isAnswered, missing: listOpenSeats(stage, approvals, isEscalated) };
}

export function listOpenSeats(
  stage: Stage,
  decisions: CountedDecision[],
  isEscalated: boolean,
): OpenSeats[] {
  const countFilledSeats = (roles: string[]): number =>
    countPersons(decisions.filter(({ role }) => roles.includes(role)));
  const openSeats = listStageSeats(stage)
    .map(({ roles, count }) => ({ roles, count: count - countFilledSeats(roles) }))
    .filter(({ count }) => count > 0);

  // Each holder of the escalation role fills one open seat of any role.
  const escalationRoles = stage.escalate ? [stage.escalate.to] : [];
  const addedRoles = isEscalated ? escalationRoles : [];
  const substituteCount = countFilledSeats(escalationRoles);
  if (substituteCount === 0)
    return openSeats.map(({ roles, count }) => ({ roles: [...roles, ...addedRoles], count }));
  const count = openSeats.reduce((sum, seat) => sum + seat.count, 0) - substituteCount;
  const roles = [...openSeats.flatMap(({ roles }) => roles), ...addedRoles];
  return count > 0 ? [{ roles, count }] : [];
}

function needsFreshApproval({ decisions, author }: Pick<Round, "decisions" | "author">): boolean {
  const approvals = decisions.filter(({ verdict }) => verdict === "approve");
  return (
    approvals.some(({ carried }) => carried === "latest-change") &&
    !approvals.some(
      (approval) =>
        !approval.carried &&
        !listPersonIds(approval).includes(author) &&
        mayApproveLatestChange(decisions, approval.provenance),
    )
  );
}

/** An automated check cannot give the fresh approval if a person's approval was carried. */
export function mayApproveLatestChange(
  decisions: CountedDecision[],
  provenance: Provenance,
): boolean {
  return (
    provenance !== "automated" ||
    decisions.every((decision) => !decision.carried || decision.provenance === "automated")
  );
}
