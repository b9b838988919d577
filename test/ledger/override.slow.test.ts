import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { recordSignedDecisions } from "../../activities/signed-decisions.ts";
import { signDecision } from "../../client/signing.ts";
import { findEntry, replaceContent } from "../records/support.ts";
import { expectViolation, setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal, rewordedPayload } from "../support/scenario.ts";

const { clients, clock, getServices, proposeChange, resources, updateGrants } = setUpReviewers();

// lee holds legal; fay, fred and pat hold facts; cal, cleo and the service checker hold copy.
const override = { roles: ["legal"] };
const both = { rule: "everyone", roles: ["facts", "copy"], override };
const allRespond = { ...both, rule: "all-respond" };
const staged = {
  stages: ["facts", "copy"].map((role) => ({ rule: "first", roles: [role] })),
  override,
};

// biome-ignore format: a table
test.each([
  ["it passes the missing approvals", both, "fay approve facts, lee override", "pending approved"],
  ["it passes every stage", staged, "lee override", "approved"],
  ["it is off by default", { ...both, override: undefined }, "lee override", "forbidden"],
  ["it needs the role", both, "fay override, olga override, admin override", "forbidden forbidden forbidden"],
  ["it needs a person", { ...both, override: { roles: ["copy"] } }, "checker override", "forbidden"],
  ["its role gives no seat", both, "lee approve legal, lee approve facts", "forbidden forbidden"],
  ["it never passes a rejection", both, "fay reject facts, lee override", "rejected conflict"],
  ["nor one that leaves the round pending", allRespond, "fay reject facts, lee override", "pending conflict"],
  ["a rejection before the claim stops it", both, "lee override, fay reject facts", "approved rejected"],
  ["so does one that leaves the round pending", allRespond, "lee override, fay reject facts", "approved pending"],
  ["so does one from a later stage", staged, "lee override, cal reject copy", "approved rejected"],
  ["a round is overridden once", both, "lee override, lee override", "approved conflict"],
  ["an approved round needs none", both, "fay approve facts, cal approve copy, lee override", "pending approved conflict"],
])("%s", async (_, policy, steps, results) => {
  const review = await proposeChange(policy);
  expect(await review.runSteps(steps.split(", "))).toEqual(results.split(" "));
  await review.exportRecord();
});

test("it needs a reason and the current digest, and is not for the proposer or an editor", async () => {
  const review = await proposeChange(
    { ...both, override: { roles: ["facts"] } },
    {},
    { proposer: "pat" },
  );
  const { digest } = await review.read();
  await expectRefusal(
    clients.fay.override(review.id, { digest, reason: " " }),
    "invalid",
    "/reason",
  );
  await review.revise({ payload: rewordedPayload }, "fred");
  await expectRefusal(clients.fay.override(review.id, { digest, reason: "Now." }), "stale");
  const mayOverride = async (id) => (await clients[id].get(review.id)).you.may.includes("override");
  expect(await Promise.all(["pat", "fred", "fay"].map(mayOverride))).toEqual([false, false, true]);
  expect(await review.runSteps(["pat override", "fred override", "fay override"])).toEqual([
    "forbidden",
    "forbidden",
    "approved",
  ]);
});

test.each([
  ["changed facts", (review) => review.writeFacts({ changed: true })],
  ["an edit", (review) => review.revise({ payload: rewordedPayload })],
  ["a revoked role", () => updateGrants("lee", { roles: ["x"] })],
  ["a lapse", () => clock.advance("1h")],
])("it does not survive %s", async (_, change) => {
  const review = await proposeChange({ ...both, approvalLasts: "1h", carry: "latest-change" });
  await review.runSteps(["lee override"]);
  await change(review);
  const { status, override, explanation } = await review.runWorkflow();
  expect([status, override, explanation.counted]).toEqual(["pending", undefined, []]);
  expect(explanation.notCounted).toMatchObject([{ principal: "lee", override: true }]);
  await review.exportRecord();
});

async function runOverridden(policy = staged) {
  const review = await proposeChange(policy);
  await review.runSteps(["lee override"]);
  const { operationId } = await review.claim();
  await clients.bot.report(review.id, { operationId, status: "succeeded" });
  return review;
}

test("it stays in the skipped reviewers' lists until they follow up, which changes no outcome", async () => {
  const review = await runOverridden();
  expect(await review.getAccess("lee")).toEqual([true, true, false]);
  for (const id of ["fay", "fred", "cal"])
    expect(await review.getAccess(id)).toEqual([true, true, true]);
  expect((await clients.cal.get(review.id)).you.followUpRoles).toEqual(["copy"]);

  await review.decide("cal", "reject", { reason: "It could have waited." });
  expect(await review.getAccess("cleo")).toEqual([true, true, false]);
  expect(await review.getAccess("fay")).toEqual([true, true, true]);
  expect(await review.runSteps(["cleo approve copy", "fay approve facts"])).toEqual([
    "already-used",
    "approved",
  ]);
  expect(await review.getAccess("fred")).toEqual([true, true, false]);
  expect(await review.read()).toMatchObject({
    status: "approved",
    execution: { status: "succeeded" },
    explanation: { summary: expect.stringMatching(/^Overridden by lee\./), counted: [] },
    override: {
      principal: "lee",
      reason: "The site is down.",
      followUps: [
        { principal: "cal", verdict: "reject", reason: "It could have waited." },
        { principal: "fay", verdict: "approve" },
      ],
      missing: [],
    },
  });
  await review.exportRecord();
});

test("the overrider does not follow up, and one person follows up in one seat", async () => {
  await updateGrants("lee", { roles: ["legal", "facts"] });
  const review = await runOverridden(both);
  expect(await review.getAccess("lee")).toEqual([true, true, false]);
  expect(
    await review.runSteps(["lee approve facts", "bo approve facts", "bo approve copy"]),
  ).toEqual(["forbidden", "approved", "forbidden"]);
});

test.each([
  ["overridden", { role: "facts" }, "override.roles do not include facts"],
  ["overridden", { principal: "bot" }, "own proposal"],
  ["overridden", { digest: `sha256:${"0".repeat(64)}` }, "expected round 1"],
  ["followed-up", { principal: "lee" }, "one person fills one seat"],
  ["followed-up", { role: "legal" }, "owes no follow-up"],
  ["followed-up", { stage: 1 }, "stage is 1; expected 0"],
])("a record whose event %s has %o fails verification", async (type, change, cause) => {
  const review = await runOverridden();
  await review.runSteps(["fay approve facts"]);
  const record = await review.exportRecord();
  Object.assign(findEntry(record, type).event, change);
  await expectViolation(record, cause);
});

test("a record fails verification if its override has no reason or passed a rejection", async () => {
  const review = await proposeChange(allRespond);
  await review.runSteps(["fay approve facts", "lee override"]);
  const [blank, rejected] = [await review.exportRecord(), await review.exportRecord()];
  replaceContent(blank, findEntry(blank, "overridden").event, () => ({ reason: "" }));
  await expectViolation(blank, "has no reason");
  findEntry(rejected, "decided").event.verdict = "reject";
  await expectViolation(rejected, "never passes a rejection");
});

test("a record fails verification if a follow-up differs from what was signed", async () => {
  const review = await runOverridden();
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  await clients.admin.admin.putKey("fay", "k1", publicKey.export({ format: "jwk" }));
  const signer = { principal: "fay", keyId: "k1", key: privateKey, ledger: resources.ledger.id };
  const decision = {
    id: "d1",
    digest: (await review.read()).digest,
    role: "facts",
    verdict: "reject",
  };
  const { jws } = await signDecision(signer, review.id, decision, { lasts: "3650d" });
  await recordSignedDecisions(getServices(), review.id, [jws]);
  const record = await review.exportRecord();
  findEntry(record, "followed-up").event.verdict = "approve";
  await expectViolation(record, "for another decision");
});
