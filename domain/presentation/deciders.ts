import type { Review, ShownDecision } from "../api/review.ts";

const verbs: Record<string, string> = {
  approve: "approved",
  reject: "rejected",
  answer: "answered",
};

/** The approvals, rejections, answers and override that count, oldest first. */
export function listStandingDecisions({ explanation, override, status }: Review): ShownDecision[] {
  return [...explanation.counted, ...(override && status !== "stale" ? [override] : [])]
    .filter(({ verdict }) => Object.hasOwn(verbs, verdict))
    .sort((a, b) => Date.parse(a.decidedAt) - Date.parse(b.decidedAt));
}

export function getDecisionVerb({
  verdict,
  override,
}: Pick<ShownDecision, "verdict" | "override">): string {
  return override ? "overrode" : (verbs[verdict] ?? verdict);
}
