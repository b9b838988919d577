import { useEffect, useMemo } from "react";
import type { Review } from "../../client/index.ts";
import { useIdentity } from "../shell/identity.ts";

// The browser stores the last two viewed rounds, so that a reload does not hide the comparison.

export function useViewedRoundsKey(reviewId: string): string {
  const { ledger, principal } = useIdentity();
  return `looked/${ledger}/${principal.id}/${reviewId}`;
}

function readViewedRounds(storageKey: string): number[] {
  return localStorage.getItem(storageKey)?.split(" ").map(Number) ?? [];
}

/** Records that the changes from `previousRound` (0 for none) to `round` have been on the screen. */
export function markRoundViewed(storageKey: string, previousRound: number, round: number): void {
  localStorage.setItem(storageKey, `${previousRound} ${round}`);
}

/** Keeps the changes that led to `round` in the next comparison. */
export function unmarkRoundViewed(storageKey: string, round: number): void {
  const [previousRound, viewedRound] = readViewedRounds(storageKey);
  if (previousRound && viewedRound === round) markRoundViewed(storageKey, 0, previousRound);
}

/**
 * The latest round before `round` that the principal viewed in this browser or decided on anywhere.
 * If there is one, `round` counts as viewed only once `Comparison` has shown what changed since.
 */
export function useLastViewedRound({ id, round, explanation }: Review): number | undefined {
  const { principal } = useIdentity();
  const storageKey = useViewedRoundsKey(id);
  const lastViewedRound = useMemo(() => {
    const decidedRounds = [...explanation.counted, ...explanation.notCounted]
      .filter((decision) => decision.principal === principal.id)
      .map((decision) => decision.round);
    const rounds = [...decidedRounds, ...readViewedRounds(storageKey)];
    return Math.max(0, ...rounds.filter((earlierRound) => earlierRound < round));
  }, [storageKey, round, explanation, principal.id]);
  useEffect(() => {
    if (!lastViewedRound) markRoundViewed(storageKey, 0, round);
  }, [storageKey, lastViewedRound, round]);
  return lastViewedRound || undefined;
}
