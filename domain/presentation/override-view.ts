import type { Review } from "../api/review.ts";
import { listFollowUpSeats } from "../policy/follow-up.ts";
import { findOverride } from "../policy/override.ts";
import type { CountedDecision, ReviewState } from "../review/state.ts";
import { showDecision } from "./shown-decision.ts";

export function describeOverride(
  state: ReviewState,
  readReason: (decision: CountedDecision) => string | undefined,
): Review["override"] {
  const override = findOverride(state.round);
  return (
    override && {
      ...showDecision(state, override, readReason),
      followUps: (state.round.followUps ?? []).map((followUp) =>
        showDecision(state, followUp, readReason),
      ),
      missing: listFollowUpSeats(state).map(({ roles, count }) => ({ roles, count })),
    }
  );
}
