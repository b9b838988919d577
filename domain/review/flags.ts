import type { Flag } from "../api/review.ts";
import { listStages } from "../config/policy.ts";
import { listPersonIds } from "../policy/decider.ts";
import { listEditors } from "../policy/editors.ts";
import { isOverridden } from "../policy/override.ts";
import { listAttempts, type ReviewState } from "./state.ts";

export const flagDescriptions: Record<Flag, string> = {
  "self-approved": "Its proposer, the proposer's relay, an editor or their delegate approved.",
  escalated: "A stage escalated.",
  delegated: "A delegate decided.",
  overridden: "An override approved it.",
  relayed: "A service or Slack relayed a decision.",
  settled: "An operator settled an outcome.",
  unreviewed: "Its policy is `rule: none`.",
};

/** The exceptions to an ordinary review, in the current round or one that may have run. */
export function listFlags(state: ReviewState): Flag[] {
  const attempts = listAttempts(state);
  const flags = [...listRoundFlags(state), ...attempts.flatMap((attempt) => attempt.flags ?? [])];
  if (attempts.some(({ settledBy }) => settledBy)) flags.push("settled");
  return (Object.keys(flagDescriptions) as Flag[]).filter((flag) => flags.includes(flag));
}

export function listRoundFlags({ proposer, via, round }: ReviewState): Flag[] {
  const authors = [proposer, via, ...listEditors(round)];
  const conditions: Record<Exclude<Flag, "settled">, boolean> = {
    "self-approved": round.decisions
      .filter(({ verdict }) => verdict === "approve")
      .flatMap(listPersonIds)
      .some((id) => authors.includes(id)),
    escalated: round.escalated.length > 0,
    delegated: round.decisions.some(({ delegation }) => delegation),
    overridden: isOverridden(round),
    relayed: round.decisions.some(({ via, channel }) => via ?? channel),
    unreviewed: listStages(round.policy).length === 0,
  };
  return Object.entries(conditions).flatMap(([flag, applies]) => (applies ? (flag as Flag) : []));
}
