import { describe, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { resignRecord } from "../records/support.ts";
import { setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
} from "../support/scenario.ts";

const { clients, configure, configureAndPropose, proposeReview, resources } = setUpLedger();

const allRespond = { rule: "all-respond", roles: ["facts", "copy"] };
const quorum = { rule: "quorum", need: 2, endsAtRejections: 2, roles: ["facts", "copy"] };
const refund = { payload: { amount: 800 } };

function withThreshold(atMost: number, policy: object = allRespond) {
  const routes = [{ when: { "/amount": { atMost } }, use: "unreviewed" }, { use: "listing" }];
  return {
    policy,
    operation: { policy: routes },
    more: { policies: { unreviewed: { rule: "none" } } },
  };
}

async function expectValidRecord(id: string) {
  const record = JSON.parse(JSON.stringify(await clients.admin.record(id)));
  expect((await verifyRecord(record)).state.id).toBe(id);
}

describe("a review that has waited for people", () => {
  test("still needs them, and keeps its rejection, when the unreviewed threshold rises", async () => {
    const review = await configureAndPropose({ ...withThreshold(500), proposal: refund });
    await review.decide("fay", "reject");
    await configure(withThreshold(1000));
    expect(await review.runWorkflow()).toMatchObject({
      status: "pending",
      explanation: { counted: [{ principal: "fay", verdict: "reject" }] },
    });
    expect((await review.approve("cal")).status).toBe("rejected");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
  });

  test("still needs them after changed facts, or a revision that keeps the action", async () => {
    const review = await configureAndPropose({ ...withThreshold(500), proposal: refund });
    await configure(withThreshold(1000));
    await review.writeFacts(rescheduledFacts);
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
    await review.revise({ title: "Another title" });
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 3 });
    expect(review.listEffects()).toEqual([]);
    await review.approve();
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([refund.payload]);
  });

  test("still needs them for a rejected action, after a revision that was unreviewed", async () => {
    const review = await configureAndPropose({
      ...withThreshold(500, listingPolicy),
      proposal: refund,
    });
    await review.decide("fay", "reject");
    await configure(withThreshold(1000, listingPolicy));
    expect((await review.revise({ payload: { amount: 5 } })).status).toBe("approved");
    expect(await review.revise(refund)).toMatchObject({
      status: "pending",
      packet: { policy: { name: "listing" } },
    });
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
    await expectValidRecord(review.id);
  });

  test.each([
    ["changed facts", (review) => review.writeFacts(rescheduledFacts)],
    ["a new policy", () => configure({ policy: { ...allRespond, requireReason: ["answer"] } })],
  ])("keeps a rejection through %s", async (_, change) => {
    const review = await configureAndPropose({ policy: allRespond });
    await review.decide("fay", "reject", { reason: "No." });
    await change(review);
    expect(await review.runWorkflow()).toMatchObject({
      round: 2,
      explanation: {
        counted: [{ principal: "fay", verdict: "reject", reason: "No." }],
        notCounted: [],
      },
    });
    expect((await review.approve("fred", "cal")).status).toBe("rejected");
    await expectValidRecord(review.id);
  });

  test("still needs them when it is revised back to a rejected action", async () => {
    const review = await configureAndPropose({ ...withThreshold(500), proposal: refund });
    await review.decide("fay", "reject");
    await review.revise({ payload: { amount: 1200 } });
    await configure(withThreshold(1000));
    expect((await review.revise(refund)).status).toBe("pending");
  });

  test("waits for a revision if the new policy has no role for its rejection", async () => {
    const review = await configureAndPropose({ policy: allRespond });
    await review.decide("fay", "reject");
    await configure({ policy: { rule: "first", roles: ["legal"] } });
    const { status, explanation } = await review.runWorkflow();
    expect([status, explanation.summary]).toEqual([
      "stale",
      expect.stringContaining("rejection by fay"),
    ]);
    expect(await review.revise({ title: "Again" })).toMatchObject({ status: "pending", round: 2 });
  });
});

describe("an editor", () => {
  const payload = { amount: 100, text: "Refund for Ada", rows: [1, 2] };

  test.each([
    ["changes only the title", { amount: 9000 }, { title: "New" }],
    [
      "changes another field",
      { amount: 9000 },
      { payload: { ...payload, amount: 9000, text: "Other" } },
    ],
    [
      "extends the edited text",
      { text: "Refund for Eve" },
      { payload: { ...payload, text: "A refund for Eve" } },
    ],
    ["changes the value's type", { amount: 9000 }, { payload: { ...payload, amount: "9000" } }],
    [
      "renames the field",
      { amount: 9000 },
      { payload: { text: payload.text, rows: payload.rows, total: 9000 } },
    ],
    [
      "tidies the edited text",
      { text: "Refund -- all" },
      { payload: { ...payload, text: "Refund." } },
    ],
    ["reorders the edited list", { rows: [1, 2, 9] }, { payload: { ...payload, rows: [9, 2, 1] } }],
  ])("may not approve after the proposer %s", async (_, edit, revision) => {
    const review = await configureAndPropose({
      policy: { rule: "first", roles: ["facts"] },
      proposal: { payload },
    });
    await review.revise({ payload: { ...payload, ...edit } }, "fay");
    await review.revise(revision);
    await review.revise({ description: "A third revision." });
    await review.writeFacts(rescheduledFacts);
    await review.runWorkflow();
    await expectRefusal(review.decide("fay", "approve"), "forbidden", "own edit");
    expect((await review.read()).explanation.missing[0]!.candidates).not.toContain("fay");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
    await expectValidRecord(review.id);
  });

  test("may not approve an edit that restores what the proposer had corrected", async () => {
    const review = await configureAndPropose({ proposal: { payload: { amount: 9000 } } });
    await review.revise({ title: "Edited" }, "fay");
    await review.revise({ payload: { amount: 100 }, title: null });
    await review.revise({ payload: { amount: 9000 } }, "fay");
    await review.revise({ title: "New" });
    await expectRefusal(review.decide("fay", "approve"), "forbidden", "own edit");
  });

  test.each(["fay", "fred"] as const)(
    "is whoever clears a rejection with an empty revision: %s",
    async (name) => {
      const review = await configureAndPropose({ policy: { rule: "first", roles: ["facts"] } });
      await review.decide("fay", "reject");
      await review.revise({}, name);
      await expectRefusal(review.decide(name, "approve"), "forbidden", "own edit");
    },
  );

  test.each([100, 200])(
    "may approve once the proposer has replaced the edit with %d",
    async (amount) => {
      const review = await configureAndPropose({ proposal: { payload } });
      await review.revise({ payload: { ...payload, amount: 9000 } }, "fay");
      await review.revise({ payload: { ...payload, amount } });
      expect((await review.approve()).status).toBe("approved");
    },
  );
});

test("a record that omits an editor does not verify", async () => {
  const review = await configureAndPropose();
  await review.revise({ title: "Edited" }, "fay");
  const record = JSON.parse(JSON.stringify(await clients.admin.record(review.id)));
  record.events.at(-1).event.editors = [];
  await expect(verifyRecord(resignRecord(record))).rejects.toThrow("omits fay");
});

describe("an answer", () => {
  test.each([undefined, " \n"])("with the text %j is refused", async (reason) => {
    const review = await configureAndPropose();
    await expectRefusal(review.decide("fay", "answer", { reason }), "invalid", "/reason");
    expect(await review.getStatus()).toBe("pending");
  });

  test("ends a quorum only where a rejection would", async () => {
    const review = await configureAndPropose({ policy: quorum });
    await review.approve();
    await expectRefusal(
      review.decide("fred", "answer", { reason: "No." }),
      "conflict",
      "rejection",
    );
    expect((await clients.fred.get(review.id)).you.seats[0]!.verdicts).not.toContain("answer");
    await review.decide("cleo", "reject");
    expect((await review.decide("fred", "answer", { reason: "No." })).status).toBe("answered");
  });
});

test("a quorum says how many more rejections stop it", async () => {
  const review = await configureAndPropose({ policy: quorum });
  const { explanation, you } = await review.decide("fay", "reject");
  expect(explanation.warnings).toEqual([expect.stringContaining("1 more rejection")]);
  expect(you.seats[0]!.whyNotApprove).not.toContain("only a revision reopens");
});

describe("an identical action", () => {
  const listWarnings = async (id: string, viewer = clients.cal) =>
    (await viewer.get(id)).explanation.warnings;

  test("is named if it was rejected, is open or has run", async () => {
    const proposal = { target: "identical" };
    const rejected = await configureAndPropose({ proposal });
    await rejected.decide("fay", "reject");
    const succeeded = await proposeReview(proposal);
    await succeeded.approve();
    await succeeded.runWorkflow();
    const open = await proposeReview(proposal);
    const review = await proposeReview(proposal);
    expect(await listWarnings(review.id)).toEqual([
      expect.stringMatching(`rejected.* ${rejected.id}\\b`),
      expect.stringMatching(`ran .* ${succeeded.id}\\b`),
      expect.stringMatching(`open.* ${open.id}\\b`),
    ]);
    expect(await listWarnings((await proposeReview()).id)).toEqual([]);
  });

  test("is still named after its rejected review is revised or withdrawn", async () => {
    const proposal = { target: "revised-away" };
    const rejected = await configureAndPropose({ proposal });
    await rejected.decide("fay", "reject");
    await rejected.revise({ payload: "Something else" });
    await clients.bot.withdraw(rejected.id);
    expect(await listWarnings((await proposeReview(proposal)).id)).toEqual([
      expect.stringContaining("rejected"),
    ]);
  });

  test("is mentioned without its ID to someone who may not read its review", async () => {
    const proposal = { target: "hidden" };
    const hidden = await configureAndPropose({
      policy: { rule: "first", roles: ["legal"] },
      proposal,
    });
    await hidden.decide("lee", "reject");
    const review = await configureAndPropose({ proposal });
    const [warning] = await listWarnings(review.id);
    expect(warning).toContain("rejected");
    expect(warning).not.toContain(hidden.id);
  });
});

describe("a mail", () => {
  const mail = { subject: "Hello", text: "Hello" };
  const options = {
    destination: { type: "smtp", host: "localhost", from: "events@example.com" },
    operation: { policy: [{ target: "*@example.com", use: "unreviewed" }, { use: "listing" }] },
    more: { policies: { unreviewed: { rule: "none" } } },
  };
  const proposeMail = (payload: object) =>
    configureAndPropose({ ...options, proposal: { target: "ops@example.com", payload } });

  test.each([
    { to: "eve@example.org" },
    { cc: ["ann@example.com", "eve@example.org"] },
    { bcc: "eve@example.org" },
  ])("to an exempt target needs review with %j", async (recipients) =>
    expect((await proposeMail({ ...mail, ...recipients })).first.status).toBe("pending"),
  );

  test("is exempt if every recipient is", async () => {
    expect((await proposeMail({ ...mail, cc: "ann@Example.com" })).first.status).toBe("approved");
  });

  test("whose target is no address takes that target's reviewed policy", async () => {
    const { first } = await configureAndPropose({
      ...options,
      operation: { policy: [{ target: "contract-*", use: "legal" }, { use: "listing" }] },
      more: { policies: { legal: { rule: "first", roles: ["legal"] } } },
      proposal: { target: "contract-17", payload: { ...mail, to: "ada@example.org" } },
    });
    expect(first.packet?.policy.name).toBe("legal");
  });

  test("with an unknown field is refused at the proposal", async () => {
    await expectRefusal(
      proposeMail({ subject: "Hello", body: "Hello" }),
      "invalid",
      "/payload/body",
    );
  });
});

describe("tuning", () => {
  const withEscalation = (after: string) => ({
    ...listingPolicy,
    escalate: { after, to: "legal" },
  });

  test.each([
    ["timeout", { destination: { timeout: "3s" } }],
    ["backoff and maxSends", { destination: { backoff: "1s", maxSends: 2 } }],
    ["lookup", { destination: { lookup: undefined } }],
    ["escalate.after", { policy: withEscalation("2h") }],
  ])("of %s reopens no round", async (_, change) => {
    const policy = withEscalation("1h");
    const review = await configureAndPropose({ policy });
    await review.approve("fay");
    await configure({ policy, ...change });
    expect(await review.runWorkflow()).toMatchObject({ round: 1, status: "pending" });
    await review.approve("cal");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("of a required context's reason reopens no round", async () => {
    const review = await configureAndPropose();
    const withReason = (reason: string) => ({
      operation: { requires: [{ key: review.key, reason }] },
    });
    await configure(withReason("It has the time."));
    await review.runWorkflow();
    await configure(withReason("The time is in it."));
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
  });

  test("does not include the destination's URL", async () => {
    const review = await configureAndPropose();
    await configure({ destination: { url: `${resources.site.url}/other/{target}` } });
    expect((await review.runWorkflow()).round).toBe(2);
  });
});

test("a revision of labels alone opens no round, and the labels outlast later rounds", async () => {
  const review = await configureAndPropose({ proposal: { labels: { team: "old" } } });
  await review.approve("fay");
  const labels = { team: "new" };
  expect(await review.revise({ labels })).toMatchObject({
    round: 1,
    digest: review.first.digest,
    labels,
  });
  expect(await review.listCountedPrincipals()).toEqual(["fay"]);
  expect((await clients.bot.list({ label: "team=new" })).reviews).toMatchObject([
    { id: review.id },
  ]);
  await review.writeFacts(rescheduledFacts);
  expect(await review.runWorkflow()).toMatchObject({ round: 2, labels });
  expect(await review.revise({ title: "New" })).toMatchObject({ round: 3, labels });
  await expectValidRecord(review.id);
});

test("a failed review offers a retry only while it would be accepted", async () => {
  const review = await configureAndPropose();
  review.onNextSend(({ response }) => response.writeHead(422).end("{}"));
  await review.approve();
  await review.runWorkflow();
  expect((await clients.olga.get(review.id)).you.may).toContain("retry");
  await review.writeFacts(rescheduledFacts);
  expect((await clients.olga.get(review.id)).you.may).not.toContain("retry");
  expect((await clients.bot.get(review.id)).you.may).toContain("revise");
  expect(await review.revise({})).toMatchObject({ status: "pending", round: 2 });
});
