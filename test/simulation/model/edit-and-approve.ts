import { getDecideExpectation } from "./decisions.ts";
import { getReviseExpectation, listEditorRefusals } from "./expectations.ts";
import type { Model } from "./model.ts";
import type { Expectation } from "./refusals.ts";
import { type Decision, type Draft, isJsonEqual, type Review } from "./types.ts";

/** An approval that would be late, or would not count, is refused and not recorded. */
function getCountedApprovalExpectation(
  model: Model,
  review: Review,
  decision: Decision,
): Expectation {
  const { refusals, applyEffect } = getDecideExpectation(model, review, decision);
  const approved = structuredClone(review);
  applyEffect?.(approved);
  const { votes, followUps } = approved.round;
  const isCounted = [...votes, ...followUps].some(({ id }) => id === decision.id);
  return { refusals: isCounted ? refusals : [...refusals, "forbidden"], applyEffect };
}

/** A revision to `payload` and an approval of it. If either is refused, nothing is stored. */
export function getEditAndApproveExpectation(
  model: Model,
  review: Review,
  decision: Decision,
  payload: Draft["payload"],
): Expectation {
  const { round } = review;
  if (isJsonEqual(payload, round.draft.payload)) {
    const { refusals, applyEffect } = getCountedApprovalExpectation(model, review, decision);
    if (decision.round !== round.number) refusals.push("stale");
    return { refusals: [...refusals, ...listEditorRefusals(model, review, decision)], applyEffect };
  }

  const draft = { ...round.draft, payload };
  const revision = getReviseExpectation(model, review, decision, decision.round, draft);
  // The reason belongs to the approval of the new round, whose policy may not require one.
  const seenRoundApproval = getDecideExpectation(model, review, { ...decision, reason: "Any." });
  const refusals = [...seenRoundApproval.refusals, ...revision.refusals];
  const route = model.routeNextRound(review, draft);
  if (!route) return { refusals };
  if (!route.policy.editorMayApprove) refusals.push("forbidden");

  const reviseAndGetApproval = (current: Review) => {
    revision.applyEffect!(current);
    model.applyElapsedTime(current);
    return getCountedApprovalExpectation(model, current, { ...decision, round: round.number + 1 });
  };
  return {
    refusals: [...refusals, ...reviseAndGetApproval(structuredClone(review)).refusals],
    applyEffect: (current) => reviseAndGetApproval(current).applyEffect!(current),
  };
}
