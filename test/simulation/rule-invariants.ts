import assert from "node:assert/strict";
import type { Review as ReviewView } from "../../domain/api/review.ts";
import { listSkippedRoles } from "./model/override.ts";
import { findOverride } from "./model/policy.ts";
import { listPreconditionStatuses } from "./model/preconditions.ts";
import { isOpen, isPulled, type Review } from "./model/types.ts";
import type { Simulation } from "./simulation.ts";

/** Compares what the view says of preconditions, an override and its follow-ups. */
export function assertRulesMatchModel(simulation: Simulation, review: Review, view: ReviewView) {
  const { model, recordCoverage } = simulation;
  const { id, round } = review;
  if (isOpen(review) && view.status !== "stale") {
    const statuses = listPreconditionStatuses(model, review);
    assert.deepEqual(
      view.explanation.preconditions?.map(({ status }) => status) ?? [],
      statuses,
      `Model: the preconditions of ${id} are not [${statuses}]`,
    );
  }
  const override = findOverride(round.votes);
  if (view.status === "stale" || review.erased) return;
  const expected = override && {
    principal: override.person,
    followUps: round.followUps.map((vote) => vote.id),
    skippedRoles: listSkippedRoles(round),
  };
  const actual = view.override && {
    principal: view.override.principal,
    followUps: view.override.followUps.map((decision) => decision.id),
    skippedRoles: [...new Set(view.override.missing.flatMap(({ roles }) => roles))].sort(),
  };
  assert.deepEqual(
    actual,
    expected,
    `Model: the override of ${id} is ${JSON.stringify(actual)}; expected ${JSON.stringify(expected)}`,
  );
  for (const { verdict } of round.followUps) recordCoverage(`follow-up ${verdict}`);
}

/** Compares the reviewers that a new round's packet names. */
export function assertValidAssignment(
  { recordCoverage }: Simulation,
  { id, round }: Review,
  packet: NonNullable<ReviewView["packet"]>,
) {
  const { assignees, excludedReviewers, hasFailed } = round.assignment;
  assert.deepEqual(
    [packet.assignees, packet.excludedReviewers, Boolean(packet.reviewerErrors)],
    [assignees, excludedReviewers, Boolean(hasFailed)],
    `Model: the packet of ${id} does not have the assignment ${JSON.stringify(round.assignment)}`,
  );
  if (hasFailed) recordCoverage("opened with a failed assignment");
  if (round.untrustedKeys.length > 0) recordCoverage("opened on untrusted facts");
  if (round.hasFailure) recordCoverage("opened on an undecided route");
  if (round.budget)
    recordCoverage(`opened ${round.budget.isReserved ? "within" : "past"} a budget`);
}

/** Asserts that a send or claim has just read the sources of its preconditions. */
export function assertPreconditionsFresh(simulation: Simulation, review: Review) {
  const { model, source, recordCoverage } = simulation;
  const { id, round } = review;
  listPreconditionStatuses(model, review).forEach((status, index) => {
    recordCoverage(`ran with a precondition ${status}`);
    if (status === "overridden" || !isPulled(round.terms.preconditions![index]!.context)) return;
    assert(
      source.readInStep === simulation.step && !source.isDown,
      `Freshness: ${id} was sent without reading the source of its precondition`,
    );
    recordCoverage("ran on a pulled precondition");
  });
}
