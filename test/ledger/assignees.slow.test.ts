import { afterEach, expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { listPendingFanOuts } from "../../ledger/index.ts";
import { findEntry, replaceContent } from "../records/support.ts";
import { expectViolation, setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal, rewordedPayload } from "../support/scenario.ts";

const fixture = setUpReviewers();
const { clients, createPerson, delegate, proposeChange, resources, updateGrants } = fixture;
afterEach(fixture.deleteDelegations);

// sam has no grants at all. fay, fred and pat hold facts, and fay has the alias chat:fay.
const owned = { rule: "first", roles: ["owner"], assignees: { owner: "facts.service.owners" } };
const excluding = { rule: "first", roles: ["facts"], excludedReviewers: "facts.service.authors" };
const managed = { ...owned, assignees: { owner: "proposer.manager" } };
const override = { roles: ["legal"] };

const listWorkItemIds = async () =>
  (await clients.olga.getWorkList()).items.map(({ review }) => review.id);

// biome-ignore format: a table
test.each([
  ["an assignee needs no role", owned, { owners: "sam" }, "sam approve owner", "approved"],
  ["a list names IDs and aliases", { ...owned, rule: "everyone", seats: { owner: 2 } }, { owners: ["sam", "chat:fay", "fay"] }, "fay approve owner, fay approve owner, sam approve owner", "pending pending approved"],
  ["nobody else has the role", { ...owned, roles: ["facts"], assignees: { facts: "facts.service.owners" } }, { owners: "sam" }, "fay approve facts, fay reject facts", "forbidden forbidden"],
  ["the other roles are held as usual", { ...owned, rule: "everyone", roles: ["owner", "copy"] }, { owners: "sam" }, "sam approve copy, cal approve copy, sam approve owner", "forbidden pending approved"],
  ["an administrator is never assigned", owned, { owners: "admin" }, "admin approve owner", "forbidden"],
  ["the excluded neither approve nor reject", excluding, { authors: ["chat:fay"] }, "fay approve facts, fay reject facts, fay ask facts, fred approve facts", "forbidden forbidden pending approved"],
  ["an empty list excludes nobody", excluding, { authors: [] }, "fay approve facts", "approved"],
  ["exclusion wins over assignment", { ...owned, excludedReviewers: "facts.service.authors" }, { owners: "fay", authors: "chat:fay" }, "fay approve owner", "forbidden"],
  ["the excluded do not override", { ...excluding, override }, { authors: "lee" }, "lee override", "forbidden"],
  ["a failed exclusion lets nothing through", { ...excluding, override }, {}, "fay approve facts, lee override, fay reject facts", "conflict conflict rejected"],
  ["so does a failed assignment", { ...owned, roles: ["owner", "facts"], override }, { owners: 7 }, "fay approve facts, lee override", "conflict conflict"],
])("%s", async (_, policy, facts, steps, results) => {
  const review = await proposeChange(policy, facts);
  expect(await review.runSteps(steps.split(", "))).toEqual(results.split(" "));
  await review.exportRecord();
});

test("an assignee finds and reads the review, and a holder of the role does not", async () => {
  await createPerson("dana", { email: "dana@example.com" });
  await updateGrants("fred", { roles: ["owner"] });
  const review = await proposeChange(owned, { owners: ["Dana@Example.com"] });
  expect(await review.getAccess("dana")).toEqual([true, true, true]);
  expect(await review.getAccess("fred")).toEqual([false, false, false]);
  expect(await review.read()).toMatchObject({
    packet: { assignees: { owner: ["Dana@Example.com"] } },
    explanation: { missing: [{ roles: ["owner"], candidates: ["dana"] }], warnings: [] },
  });
});

test("other owners open a new round, into which nothing carries", async () => {
  const carry = { owner: { fields: ["/text"] }, copy: { contexts: ["service:*"] } };
  const policy = { ...owned, rule: "everyone", roles: ["owner", "copy"], carry };
  const review = await proposeChange(policy, { owners: "sam" });
  await review.runSteps(["sam approve owner"]);
  await review.writeFacts({ owners: "rita" });
  expect(await review.runWorkflow()).toMatchObject({ round: 2, explanation: { counted: [] } });
  expect(await review.runSteps(["sam approve owner"])).toEqual(["forbidden"]);
  expect(await review.getAccess("sam")).toEqual([true, true, false]);
  expect((await clients.sam.get(review.id)).round).toBe(1);
  await review.exportRecord();
});

test("a new manager opens a new round, and another change of the proposer does not", async () => {
  await updateGrants("pat", { manager: "chat:fay" });
  const review = await proposeChange(
    managed,
    {},
    { proposer: "ci", proposal: { onBehalfOf: "pat" } },
  );
  expect(await review.runSteps(["fay approve owner"])).toEqual(["approved"]);
  await updateGrants("pat", { manager: "chat:fay", roles: [] });
  expect(await review.runWorkflow()).toMatchObject({ round: 1, status: "approved" });
  await updateGrants("pat", { manager: "sam" });
  await expectRefusal(review.claim({}, "ci"), "stale");
  expect(await review.runWorkflow()).toMatchObject({
    round: 2,
    packet: { assignees: { owner: ["sam"] } },
  });
  await review.exportRecord();
});

test("revoking an assignee voids its approval, even if it is created again", async () => {
  await createPerson("eli", { name: undefined });
  const review = await proposeChange(owned, { owners: "eli" });
  expect(await review.runSteps(["eli approve owner"])).toEqual(["approved"]);
  await clients.admin.admin.revokePrincipal("eli");
  await expectRefusal(
    review.decide("ci", "approve", { onBehalfOf: "eli", role: "owner" }),
    "forbidden",
  );
  await createPerson("eli");
  await expectRefusal(review.claim(), "not-approved");
  expect(await review.runSteps(["eli approve owner"])).toEqual(["approved"]);
});

test("an approval is void once its author gains an excluded alias", async () => {
  const review = await proposeChange(excluding, { authors: "git:fred" });
  expect(await review.runSteps(["fred approve facts"])).toEqual(["approved"]);
  await updateGrants("fred", { aliases: ["git:fred"] });
  await expectRefusal(review.claim(), "not-approved");
});

test("an assignee can delegate, but not to or as someone excluded", async () => {
  const policy = { ...owned, excludedReviewers: "facts.service.authors", delegateRoles: ["copy"] };
  for (const id of ["cal", "cleo"]) await delegate("fay", id);
  const barred = await proposeChange(policy, { owners: "fay", authors: "chat:fay" });
  expect(await barred.runSteps(["cal approve owner"])).toEqual(["forbidden"]);
  const review = await proposeChange(policy, { owners: "chat:fay", authors: "cal" });
  expect(await review.getAccess("cleo")).toEqual([true, true, true]);
  expect(await review.runSteps(["cal approve owner", "cleo approve owner"])).toEqual([
    "forbidden",
    "approved",
  ]);
  await review.exportRecord();
});

test.each([
  [owned, { owners: [] }, "The expression facts.service.owners names nobody."],
  [owned, { owners: "bot" }, "The expression facts.service.owners names bot."],
  [owned, {}, "the expression facts.service.owners failed: the field owners is missing"],
  [owned, { owners: "a\nb" }, "is not an ID, alias or email address"],
  [managed, {}, "the expression proposer.manager failed: the field manager is missing"],
  [
    { ...excluding, roles: ["legal"] },
    { authors: "lee" },
    "Too few people can approve this round as legal.",
  ],
])(
  "under %j with %j, the review needs an operator and says why",
  async (policy, facts, warning) => {
    const review = await proposeChange(policy, facts);
    expect(await review.runWorkflow()).toMatchObject({
      status: "pending",
      explanation: { warnings: [expect.stringContaining(warning)] },
    });
    expect(await listWorkItemIds()).toContain(review.id);
  },
);

test("an assignee who is created later wakes the review, and decides the same round", async () => {
  const review = await proposeChange(owned, { owners: "new@example.com" });
  await review.runWorkflow();
  await createPerson("nia", { email: "New@example.com" });
  expect(await listPendingFanOuts(resources.ledger)).toContain("address/new@example.com");
  const { round, explanation } = await review.runWorkflow();
  expect([round, explanation.warnings]).toEqual([1, []]);
  expect(await listWorkItemIds()).not.toContain(review.id);
  expect(await review.runSteps(["nia approve owner"])).toEqual(["approved"]);
});

test("facts that the proposer wrote choose no reviewer", async () => {
  await fixture.configure({ policy: owned, operation: { requires: ["service:{target}"] } });
  const review = fixture.createDraft();
  await clients.bot.putContext(`service:${review.id}`, { owners: "sam" });
  const { explanation } = await review.propose({ contexts: [] });
  expect(explanation.warnings).toContainEqual(expect.stringContaining("the proposer itself wrote"));
  await expectRefusal(review.decide("sam", "approve", { role: "owner" }), "forbidden");
});

test.each([
  ["bot", undefined, "invalid"],
  ["ci", "bot", "invalid"],
  ["ci", "pat", "pending"],
  ["pat", undefined, "pending"],
])(
  "under requireOnBehalfOf, a proposal by %s for %s is %s",
  async (proposer, onBehalfOf, expected) => {
    const options = { operation: { requireOnBehalfOf: true }, proposer, proposal: { onBehalfOf } };
    const result = await proposeChange(owned, { owners: "sam" }, options).then(
      (review) => review.getStatus(),
      ({ code }) => code,
    );
    expect(result).toBe(expected);
  },
);

test("a revision cannot move a service's own proposal to an operation with requireOnBehalfOf", async () => {
  const deploy = { policy: "listing", destination: "site", requireOnBehalfOf: true };
  const review = await fixture.configureAndPropose({ more: { operations: { deploy } } });
  const revision = review.revise({ operation: "deploy", payload: rewordedPayload, contexts: [] });
  await expectRefusal(revision, "invalid", "/onBehalfOf");
});

test.each([
  [
    "decided",
    (event) => Object.assign(event, { principal: "rita" }),
    "rita is not among the assignees",
  ],
  ["decided", (event) => Object.assign(event, { names: ["git:sam"] }), "excludes sam"],
  [
    "round-opened",
    ({ outline }, record) =>
      replaceContent(
        record,
        outline,
        (value) => ({ ...value, assignees: { owner: ["rita", "sam"] } }),
        "assignment",
      ),
    "policy and facts give",
  ],
  ["round-opened", ({ outline }) => delete outline.assignment, "must have an assignment"],
  [
    "round-opened",
    ({ outline }) => Object.assign(outline.assignedFor, { manager: "rita" }),
    "policy and facts give",
  ],
  ["proposed", (event) => delete event.via, "proposed it for nobody"],
])("a record with a misapplied rule in %s fails verification: %#", async (type, change, cause) => {
  await updateGrants("pat", { manager: "sam" });
  const review = await proposeChange(
    { ...managed, excludedReviewers: "facts.service.authors" },
    { authors: "git:sam" },
    { operation: { requireOnBehalfOf: true }, proposer: "ci", proposal: { onBehalfOf: "pat" } },
  );
  await review.runSteps(["sam approve owner"]);
  const record = await review.exportRecord();
  change(findEntry(record, type).event, record);
  await expectViolation(record, cause);
});

test.each([
  ["assignees: { owner: payload.reviewer }", "reads payload"],
  ["assignees: { owner: target }", "reads target"],
  ["assignees: { owner: facts.servce.owners }", "did you mean facts.service"],
  ["assignees: { owner: proposer.manger }", "did you mean proposer.manager"],
  ["assignees: { ownr: proposer.manager }", "is not among the roles"],
  ["assignees: { owner: proposer.id }", "names the proposer"],
  ["assignees: { owner: '[]' }", "names nobody"],
  ["assignees: { owner: proposer.manager, lead: proposer.manager }", "its seats need 2"],
  ["excludedReviewers: payload.authors", "reads payload"],
  ["excludedReviewers: 1 + 1", "expected string or list"],
  [
    "assignees: { owner: facts.service.a }\n    excludedReviewers: facts.service.a",
    "excludedReviewers bars",
  ],
  ["delegateRoles: [owner]\n    assignees: { owner: facts.service.a }", "only assignees have"],
  ["override: { roles: [] }", "needs at least one role"],
])("%j is refused with its line", (rule, cause) => {
  const text = `policies:
  change:
    rule: everyone
    roles: [owner, lead]
    ${rule}
destinations: { ci: { type: caller } }
operations:
  deploy: { policy: change, destination: ci, requires: ["service:{target}"] }
`;
  expect(() => parseConfiguration(text, { file: "c.yaml", environment: {} })).toThrow(
    new RegExp(`c\\.yaml:5.*${RegExp.escape(cause)}`),
  );
});
