import { expect, test } from "vitest";
import { checkInvariants } from "./checker.ts";

const effect = { review: "E1", operationId: "op", payload: "text", at: 2 };
const claimed = { type: "claimed", operationId: "op" };
const decided = { type: "decided", id: "d1" };
const clientLog = {
  id: "E1",
  scenario: "approved",
  destination: "fencing",
  decisions: [{ id: "d1", counted: true }],
  approved: { payload: "text", at: 1 },
  expectedStatus: "approved",
};
const createReview = (execution, status = "approved") => ({
  status,
  execution: { status: execution },
});

function listFindingNames(overrides) {
  const consistentEvidence = {
    clientLog,
    review: createReview("succeeded"),
    events: [decided, claimed],
    effects: [effect],
  };
  const findings = Object.entries(checkInvariants([{ ...consistentEvidence, ...overrides }]));
  return findings.filter(([, messages]) => messages.length > 0).map(([name]) => name);
}

test("the checker reports nothing when the clients, the ledger and the destination agree", () => {
  expect(listFindingNames({})).toEqual([]);
});

test("an unknown outcome is quiescent when the destination has no lookup", () => {
  const plainClientLog = { ...clientLog, destination: "plain" };
  expect(listFindingNames({ clientLog: plainClientLog, review: createReview("unknown") })).toEqual(
    [],
  );
});

test.each([
  ["duplicate effects", "a second effect", { effects: [effect, effect] }],
  [
    "wrong outcomes",
    "a failed job shown as succeeded",
    { effects: [{ ...effect, job: { status: "failed" } }] },
  ],
  ["wrong outcomes", "a success shown as incomplete", { review: createReview("incomplete") }],
  [
    "wrong outcomes",
    "a job that is still running",
    {
      review: { ...createReview("succeeded"), updatedAt: new Date(3).toISOString() },
      effects: [{ ...effect, job: { status: "succeeded", endsAt: 4 } }],
    },
  ],
  [
    "wrong outcomes",
    "a healthy job that was unknown",
    {
      events: [
        decided,
        claimed,
        { type: "observed", result: "accepted" },
        { type: "outcome-changed", status: "unknown" },
      ],
    },
  ],
  ["unapproved effects", "a stopped review", { clientLog: { ...clientLog, approved: undefined } }],
  ["unapproved effects", "a different payload", { effects: [{ ...effect, payload: "other" }] }],
  ["unapproved effects", "an early effect", { effects: [{ ...effect, at: 0 }] }],
  ["unapproved effects", "an effect with no claim", { events: [decided] }],
  ["lost acknowledged decisions", "a missing decision", { events: [claimed] }],
  ["lost acknowledged decisions", "a duplicate decision", { events: [decided, decided, claimed] }],
  [
    "lost acknowledged decisions",
    "a decision that was not counted",
    { events: [{ ...decided, notCounted: "Late." }, claimed] },
  ],
  ["wrong outcomes", "a failure with an effect", { review: createReview("failed") }],
  ["wrong outcomes", "a success with no effect", { effects: [] }],
  [
    "wrong outcomes",
    "a failure that was corrected later",
    { events: [decided, claimed, { type: "outcome-changed", status: "failed" }] },
  ],
  [
    "wrong outcomes",
    "an unexpected status",
    { review: createReview("none", "pending"), effects: [] },
  ],
  [
    "stuck reviews",
    "an approval that is never sent",
    { review: createReview("none"), effects: [] },
  ],
  [
    "stuck reviews",
    "a round that never reopens",
    { review: createReview("none", "stale"), effects: [] },
  ],
  [
    "stuck reviews",
    "an unknown outcome that a fence would resolve",
    { review: createReview("unknown"), effects: [] },
  ],
])("the checker reports %s for %s", (finding, _, overrides) => {
  expect(listFindingNames(overrides)).toEqual([finding]);
});

test.each([
  ["reports an effect that overtook an earlier approval", "fencing", [], 1],
  ["allows passing an unknown outcome", "fencing", ["unknown"], 0],
  ["reports passing an unknown outcome that is resent", "deduplicating", ["unknown"], 1],
])("the checker %s", (_, destination, outcomes, findingCount) => {
  const createEvidence = (approvalNumber, at) => ({
    clientLog: { ...clientLog, destination, approvalNumber },
    review: createReview("succeeded"),
    events: [decided, claimed, ...outcomes.map((status) => ({ type: "outcome-changed", status }))],
    effects: [{ ...effect, at }],
  });
  const listFindings = (...evidence) => checkInvariants(evidence)["effects out of order"];
  expect(listFindings(createEvidence(1, 3), createEvidence(2, 2))).toHaveLength(findingCount);
  expect(listFindings(createEvidence(1, 2), createEvidence(2, 3))).toEqual([]);
});
