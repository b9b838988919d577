import type { Principal } from "../principal.ts";
import type { Refusal } from "../review/reason.ts";
import type { CountedDecision, ReviewState, Round } from "../review/state.ts";
import { findConflict } from "./conflicts.ts";
import type { Decider } from "./decider.ts";

// An override is counted as an approval in no stage, so that it lapses and is voided like one.

export const overrideStage = -1;

export function findOverride({ decisions }: Pick<Round, "decisions">): CountedDecision | undefined {
  return decisions.find(({ override }) => override);
}

export function isOverridden(round: Pick<Round, "decisions">): boolean {
  return findOverride(round) !== undefined;
}

export function findOverrideRole(
  { policy }: Pick<Round, "policy">,
  { kind, roles }: Principal,
): string | undefined {
  return kind === "human" ? policy.override?.roles.find((role) => roles.includes(role)) : undefined;
}

/** Why a holder of an override role may not override an open round. The verifier shares it. */
export function findOverrideRefusal(state: ReviewState, decider: Decider): Refusal | undefined {
  const { round, status } = state;
  const rejection = round.decisions.find(({ verdict }) => verdict === "reject");
  if (rejection)
    return {
      code: "conflict",
      reason: { code: "override-rejected", principal: rejection.principal },
    };
  if (isOverridden(round)) return { code: "conflict", reason: "This round is already overridden." };
  if (status === "approved" && !hasOverridablePrecondition(round))
    return {
      code: "conflict",
      reason: "This round is approved, and has no precondition that an override passes.",
    };
  return findConflict(state, decider);
}

function hasOverridablePrecondition({ preconditions }: Round): boolean {
  return Boolean(preconditions?.some(({ overridable }) => overridable));
}
