import type { ReviewState } from "./state.ts";

export interface Question {
  principal: string;
  /** The proposer has not commented since. */
  isOpen: boolean;
}

/** The questions of a pending round. A later verdict or round replaces a question. */
export function listQuestions({ status, round }: ReviewState): Question[] {
  if (status !== "pending") return [];
  return round.decisions
    .filter(({ verdict }) => verdict === "ask")
    .map(({ principal }) => ({
      principal,
      isOpen: Boolean(round.openAskers?.includes(principal)),
    }));
}

export function listOpenAskers(state: ReviewState): string[] {
  return listQuestions(state).flatMap(({ principal, isOpen }) => (isOpen ? principal : []));
}
