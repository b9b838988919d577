import { afterEach, expect, test } from "vitest";
import { findEntry } from "../records/support.ts";
import { expectViolation, setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal, rewordedPayload } from "../support/scenario.ts";

const { clients, clock, createPerson, delegate, deleteDelegations, proposeChange, updateGrants } =
  setUpReviewers();
afterEach(deleteDelegations);

// fay, fred, pat and bo hold facts; cal, cleo and bo hold copy; lee holds legal.
const delegateRoles = ["copy", "legal"];
const single = { rule: "first", roles: ["facts"], delegateRoles };
const quorum = { rule: "quorum", roles: ["facts"], need: 2, delegateRoles };
const both = { rule: "everyone", roles: ["facts", "copy"], delegateRoles };
const pooled = { ...quorum, roles: ["facts", "copy"], onePersonMayFillSeveralRoles: true };

// biome-ignore format: a table
test.each([
  ["a delegate decides", single, "fay>lee", "lee approve facts", "approved"],
  ["a delegate rejects", single, "fay>lee", "lee reject facts", "rejected"],
  ["the delegator still decides", single, "fay>lee", "fay approve facts", "approved"],
  ["it is off without delegateRoles", { ...single, delegateRoles: undefined }, "fay>lee", "lee approve facts", "forbidden"],
  ["the delegate needs a delegate role", single, "fay>olga", "olga approve facts", "forbidden"],
  ["the delegator needs the role", single, "cal>lee", "lee approve facts", "forbidden"],
  ["it is not passed on", single, "fay>lee lee>cal", "cal approve facts", "forbidden"],
  ["delegate, then delegator, count once", quorum, "fay>lee", "lee approve facts, fay approve facts, fred approve facts", "pending pending approved"],
  ["delegator, then delegate, count once", quorum, "fay>lee", "fay approve facts, lee approve facts", "pending conflict"],
  ["two delegates count once", quorum, "fay>lee fay>cal", "lee approve facts, cal approve facts", "pending conflict"],
  ["a delegate of two counts once", quorum, "fay>lee fred>lee", "lee approve facts, lee approve facts, fred approve facts", "pending pending approved"],
  ["a delegate stands in for whoever is missing", quorum, "fay>lee fred>lee", "fay approve facts, lee approve facts", "pending approved"],
  ["a delegate takes no second seat", both, "fay>cal", "cal approve facts, cal approve copy, cleo approve copy", "pending forbidden approved"],
  ["a delegator takes no second seat", both, "bo>lee", "lee approve facts, bo approve copy", "pending forbidden"],
  ["the two count once across pooled roles", pooled, "bo>lee", "lee approve facts, bo approve copy", "pending pending"],
  ["the delegator retracts the delegate's approval", single, "fay>lee", "lee approve facts, fay retract facts", "approved pending"],
  ["the delegate does not retract the delegator's", single, "fay>lee", "fay approve facts, lee retract facts", "approved conflict"],
  ["the delegator's rejection binds the delegate", { ...quorum, endsAtRejections: 2 }, "fay>lee", "fay reject facts, lee approve facts, lee reject facts", "pending conflict pending"],
])("%s", async (_, policy, delegations, steps, results) => {
  for (const pair of delegations.split(" ")) await delegate(...pair.split(">"));
  const review = await proposeChange(policy);
  expect(await review.runSteps(steps.split(", "))).toEqual(results.split(" "));
  await review.exportRecord();
});

test("nobody decides as a delegate on their own proposal or edit, or for the proposer", async () => {
  await updateGrants("lee", { proposes: ["*"] });
  await delegate("fay", "lee");
  await delegate("pat", "cal");
  const own = await proposeChange({ ...single, proposerMayApprove: true }, {}, { proposer: "lee" });
  expect(await own.runSteps(["lee approve facts"])).toEqual(["forbidden"]);
  const edited = await proposeChange({ ...single, editorMayApprove: true });
  await edited.revise({ payload: rewordedPayload }, "lee");
  expect(await edited.runSteps(["lee approve facts"])).toEqual(["forbidden"]);
  const delegators = await proposeChange(single, {}, { proposer: "pat" });
  expect(await delegators.runSteps(["cal approve facts"])).toEqual(["forbidden"]);
  expect(await delegators.getAccess("cal")).toEqual([true, true, false]);
});

test("a delegate's edit and approve stores nothing, although the delegator's is accepted", async () => {
  await delegate("fay", "lee");
  const review = await proposeChange({ ...single, editorMayApprove: true });
  const { digest } = await review.read();
  const request = { digest, role: "facts", verdict: "approve", payload: rewordedPayload } as const;
  await expect(clients.lee.decide(review.id, request)).rejects.toMatchObject({ code: "forbidden" });
  expect(await review.read()).toMatchObject({ digest, round: 1, status: "pending" });
  expect(await clients.fay.decide(review.id, request)).toMatchObject({
    round: 2,
    status: "approved",
  });
});

test("a delegate reads, lists and decides only within the period, and the approval outlasts it", async () => {
  await delegate("fay", "lee", { from: clock.getTimeAfter("1h") });
  const [review, other] = [await proposeChange(single), await proposeChange(single)];
  expect(await review.getAccess("lee")).toEqual([false, false, false]);
  expect(await review.runSteps(["lee approve facts"])).toEqual(["forbidden"]);
  clock.advance("1h");
  expect(await review.getAccess("lee")).toEqual([true, true, true]);
  expect((await review.read()).explanation.missing[0].candidates).toContain("lee");
  expect((await clients.lee.get(review.id)).you.seats).toMatchObject([{ delegator: "fay" }]);
  expect(JSON.stringify(await clients.lee.me())).not.toContain("chat:fay");
  await review.runSteps(["lee approve facts"]);
  clock.advance("23h");
  expect(await other.getAccess("lee")).toEqual([false, false, false]);
  expect((await review.read()).explanation.counted).toMatchObject([
    { principal: "lee", role: "facts", delegation: { delegator: "fay" } },
  ]);
  await review.claim();
});

test("an operator delegates one review, and no other", async () => {
  const [review, other] = [await proposeChange(single), await proposeChange(single)];
  await delegate("chat:fay", "lee", { review: review.id }, "olga");
  expect(await review.getAccess("lee")).toEqual([true, true, true]);
  expect(await other.getAccess("lee")).toEqual([false, false, false]);
  expect(await other.runSteps(["lee approve facts"])).toEqual(["forbidden"]);
  await review.decide("ci", "approve", { onBehalfOf: "lee" });
  expect((await review.read()).explanation.counted).toMatchObject([
    { principal: "lee", via: "ci", delegation: { delegator: "fay", grantedBy: "olga" } },
  ]);
});

test.each([
  [
    "the delegation",
    async ({ id, delegator, delegate, until }) => {
      await clients.fay.deleteDelegation(id);
      await clients.fay.putDelegation(id, { delegator, delegate, until });
    },
  ],
  [
    "the delegator's role",
    () => updateGrants("fay", { roles: [] }).then(() => updateGrants("fay", {})),
  ],
  [
    "the delegate's role",
    () => updateGrants("lee", { roles: ["x"] }).then(() => updateGrants("lee", {})),
  ],
])("revoking %s voids the approval, even if it is granted again", async (_, revokeAndGrant) => {
  const delegation = await delegate("fay", "lee");
  const review = await proposeChange(single);
  expect(await review.runSteps(["lee approve facts"])).toEqual(["approved"]);
  await revokeAndGrant(delegation);
  await expectRefusal(review.claim(), "not-approved");
  expect((await review.runWorkflow()).status).toBe("pending");
  await review.exportRecord();
});

test("revoking the delegator ends its delegations for good", async () => {
  await createPerson("gus", { roles: ["facts"] });
  await delegate("gus", "lee");
  await clients.admin.admin.revokePrincipal("gus");
  await createPerson("gus", { roles: ["facts"] });
  expect(await (await proposeChange(single)).getAccess("lee")).toEqual([false, false, false]);
});

test("a delegation that could never apply, or from someone else, is refused", async () => {
  const { id: review } = await proposeChange(single, {}, { proposer: "pat" });
  for (const [request, code, message] of [
    [() => delegate("fay", "lee", {}, "lee"), "forbidden", "Only the delegator"],
    [() => delegate("fay", "lee", {}, "olga"), "forbidden", "Only the delegator"],
    [() => delegate("fay", "fay"), "invalid", "someone other"],
    [() => delegate("fay", "checker"), "invalid", "/delegate: checker is not a person"],
    [() => delegate("fay", "nobody"), "invalid", "/delegate: nobody"],
    [() => delegate("fay", "lee", { until: "2020-01-01T00:00:00Z" }), "invalid", "/until"],
    [
      () => delegate("fay", "lee", { from: clock.getTimeAfter("2d") }),
      "invalid",
      "later than from",
    ],
    [() => delegate("fay", "olga", { review }), "forbidden", "delegateRoles: copy, legal"],
    [() => delegate("lee", "cal", { review }), "forbidden", "cannot be passed on"],
    [() => delegate("pat", "lee", { review }), "forbidden", "own proposal"],
  ])
    await expectRefusal(request(), code, message);
  const { id, until, warnings } = await delegate("fay", "olga");
  expect(warnings).toEqual([expect.stringContaining("no effect yet")]);
  const takeover = clients.fred.putDelegation(id, { delegator: "fred", delegate: "lee", until });
  await expectRefusal(takeover, "conflict", "another delegation");
  await expectRefusal(clients.fred.deleteDelegation(id), "forbidden");
});

test.each([
  [{ delegateRole: "intern" }, "delegateRoles do not include intern"],
  [{ until: "2020-01-01T00:00:00Z" }, "was not in force"],
  [{ from: "2040-01-01T00:00:00Z" }, "was not in force"],
  [{ review: "other" }, "does not let lee decide"],
  [{ delegate: "cal" }, "does not let lee decide"],
  [{ delegator: "bot" }, "own proposal"],
  [{ delegator: "fred" }, "counts once"],
])("a record whose delegation has %o fails verification", async (change, cause) => {
  await delegate("fay", "lee");
  const review = await proposeChange(quorum);
  await review.runSteps(["fred approve facts", "lee approve facts"]);
  const record = await review.exportRecord();
  Object.assign(findEntry(record, "decided", 1).event.delegation, change);
  await expectViolation(record, cause);
});
