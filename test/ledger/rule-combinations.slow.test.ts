import { afterEach, describe, expect, test } from "vitest";
import { findVerificationError } from "../records/support.ts";
import { setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal, rewordedPayload, sendBehaviors } from "../support/scenario.ts";

const fixture = setUpReviewers();
const { clients, clock, configure, createDraft, delegate, proposeChange, updateGrants } = fixture;
afterEach(fixture.deleteDelegations);

const excluding = { rule: "first", roles: ["facts"], excludedReviewers: "facts.service.authors" };
const owned = { rule: "first", roles: ["owner"], assignees: { owner: "facts.service.owners" } };
const policies = { unreviewed: { rule: "none" }, light: { rule: "first", roles: ["legal"] } };

async function reviseAs(id: string, review, changes: object) {
  return clients[id].revise(review.id, { digest: (await review.read()).digest, ...changes });
}

describe("an excluded reviewer", () => {
  test("cannot edit, in person or through a delegate", async () => {
    const policy = { ...excluding, delegateRoles: ["copy"] };
    const review = await proposeChange(policy, { authors: ["fay"] });
    await delegate("fay", "cal");
    await review.runSteps(["fred reject facts"]);
    for (const id of ["fay", "cal"]) {
      expect((await clients[id].get(review.id)).you.may).not.toContain("revise");
      await expectRefusal(reviseAs(id, review, { title: "Again" }), "forbidden", "excludes fay");
    }
    expect(await reviseAs("fred", review, { payload: rewordedPayload })).toMatchObject({
      round: 2,
    });
  });

  test("who is the proposer can edit", async () => {
    const review = await proposeChange(excluding, { authors: ["pat"] }, { proposer: "pat" });
    expect(await reviseAs("pat", review, { title: "Again" })).toMatchObject({ round: 2 });
  });

  test("may be named as Git names an author", async () => {
    await updateGrants("fay", { email: "fay@example.com" });
    const review = await proposeChange(excluding, { authors: ["Fay Lin <Fay@example.com>"] });
    expect(await review.runSteps(["fay approve facts"])).toEqual(["forbidden"]);
    await review.exportRecord();
  });
});

test("a failed override is not retried after a skipped reviewer has rejected it", async () => {
  await configure({ policy: { rule: "first", roles: ["facts"], override: { roles: ["legal"] } } });
  const review = await fixture.proposeReview();
  const { digest } = review.first;
  await clients.lee.override(review.id, { digest, reason: "The site is down." });
  review.onNextSend(sendBehaviors.answer(400));
  expect((await review.runWorkflow()).execution.status).toBe("failed");
  expect((await clients.olga.get(review.id)).you.may).toContain("retry");
  await clients.fay.decide(review.id, { digest, role: "facts", verdict: "reject" });
  await expectRefusal(clients.olga.retry(review.id), "conflict", "fay");
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([]);
});

describe("facts that only the sender of a revision wrote", () => {
  const routes = [{ when: "payload.amount <= facts.order.total", use: "unreviewed" }];
  test.each([
    ["a relay", "ci", { onBehalfOf: "bot" }],
    ["a reviewer who may propose", "pat", {}],
  ])("do not let %s edit the action out of review", async (_, sender, fields) => {
    await configure({
      operation: { policy: [...routes, { use: "listing" }], requires: ["order:{target}"] },
      more: { policies },
    });
    await updateGrants(sender, { writesContexts: ["*"] });
    const review = createDraft();
    const key = `order:${review.id}`;
    await clients.admin.putContext(key, { total: 10 });
    await review.propose({ payload: { amount: 900 }, contexts: [] });
    await clients[sender].putContext(key, { total: 1000 });
    const revise = () => reviseAs(sender, review, { payload: { amount: 901 }, ...fields });
    await expectRefusal(revise(), "forbidden", key);
    await clients.admin.putContext(key, { total: 1000 });
    expect((await revise()).status).toBe("approved");
  });
});

describe("a value that an expression derives from the payload or the facts", () => {
  async function expectErasable(id: string, value: string) {
    const readRecord = async () => JSON.stringify(await clients.admin.record(id));
    expect(await readRecord()).toContain(value);
    expect(JSON.stringify(JSON.parse(await readRecord()).events)).not.toContain(value);
    await clients.admin.erase(id);
    expect(await readRecord()).not.toContain(value);
    const { db } = fixture.resources.ledger;
    for (const table of ["reviews", "events", "contents", "tags"] as const) {
      const rows = await db.selectFrom(table).selectAll().execute();
      const ownRows = rows.filter((row) => !String(row.chain).startsWith("context/"));
      expect(JSON.stringify(ownRows)).not.toContain(value);
    }
    expect(await findVerificationError(JSON.parse(await readRecord()))).toBeUndefined();
  }

  test("is in no event, and is erased: the names of reviewers", async () => {
    const policy = { ...owned, excludedReviewers: "facts.service.authors" };
    const review = await proposeChange(policy, {
      owners: ["sam", "owner@private.example"],
      authors: ["author@private.example"],
    });
    await review.runSteps(["sam reject owner"]);
    await expectErasable(review.id, "@private.example");
  });

  test("is in no event, and is erased: a budget's amount", async () => {
    const budget = { sum: "payload.amount", limit: 1e6, period: "1h" };
    await configure({
      operation: { policy: [{ budget, use: "unreviewed" }, { use: "listing" }] },
      more: { policies },
    });
    clock.advance("2h");
    const review = await fixture.proposeReview({ payload: { amount: 987654.25 } });
    await review.runWorkflow();
    await expectErasable(review.id, "987654.25");
    const next = await fixture.proposeReview({ payload: { amount: 20_000 } });
    expect(next.first.status).toBe("pending");
  });
});

test("a former assignee's decision on an earlier round is recorded as late", async () => {
  const review = await proposeChange(owned, { owners: "sam" });
  const { digest } = await review.read();
  await review.writeFacts({ owners: "rita" });
  await review.runWorkflow();
  const decide = (id) =>
    clients[id].decide(review.id, { digest, role: "owner", verdict: "reject" });
  await expectRefusal(decide("sam"), "stale");
  await expectRefusal(decide("rita"), "forbidden");
  await review.exportRecord();
});

test.each([
  ["names nobody who exists", { owners: "nobody" }, "names nobody"],
  ["fails", {}, "facts.service.owners"],
])("a review whose assignment %s is on the operators' work list", async (_, facts, warning) => {
  const review = await proposeChange(owned, facts);
  const findTask = async () => {
    await review.runWorkflow();
    const { items } = await clients.olga.getWorkList();
    return items.find((item) => item.review.id === review.id)?.task;
  };
  expect(await findTask()).toMatchObject({ kind: "blocked" });
  expect((await review.read()).explanation.warnings.join()).toContain(warning);
  await review.writeFacts({ owners: "sam" });
  expect(await findTask()).toBeUndefined();
});

test("a policy that reads a context which only another operation requires lets nothing through", async () => {
  const deploy = { policy: "listing", destination: "site", requires: ["service:{target}"] };
  const configuration = fixture.buildConfiguration({
    policy: { ...excluding, override: { roles: ["legal"] } },
    more: { operations: { deploy } },
  });
  const { warnings } = await clients.admin.admin.applyConfiguration(configuration);
  expect(warnings).toEqual([expect.stringMatching(/listing reads facts\.service.*publish/)]);
  const { id, first } = await fixture.proposeReview();
  const { digest, explanation } = first;
  expect(explanation.warnings.join()).toContain("facts.service.authors");
  await expectRefusal(
    clients.fay.decide(id, { digest, role: "facts", verdict: "approve" }),
    "conflict",
  );
  await expectRefusal(clients.lee.override(id, { digest, reason: "Outage." }), "conflict");
});
