import { describe, expect, test } from "vitest";
import { hashJson } from "../../domain/digest.ts";
import { findEntry, findVerificationError, resignRecord } from "../records/support.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, configure, createDraft, updateGrants, clock } = setUpLedger();

const policies = { unreviewed: { rule: "none" }, legal: { rule: "first", roles: ["legal"] } };
const denyExcess = { when: "payload.amount > facts.order.total", deny: "It exceeds the total." };
const exemptSmall = { when: "payload.amount * 2 <= facts.order.total", use: "unreviewed" };
const escalateRisky = { when: "facts.order.isRisky", use: "legal" };
const fallback = { use: "listing" };
const order = { total: 100, isRisky: false };

const configureRoutes = (routes: object[], requires: unknown[] = ["order:{target}"]) =>
  configure({ operation: { policy: routes, requires }, more: { policies } });

async function createRefund(facts: object = order, writer = "admin") {
  const review = createDraft();
  const writeOrder = (value, writerId = "admin") =>
    clients[writerId].putContext(`order:${review.id}`, value);
  await writeOrder(facts, writer);
  const propose = (amount, overrides = {}, sender?) =>
    review.propose({ payload: { amount }, contexts: [], ...overrides }, sender);
  const exportRecord = async () => structuredClone(await clients.admin.record(review.id));
  return { ...review, writeOrder, propose, exportRecord };
}

describe("routes on expressions", () => {
  test.each([
    // routes, amount, facts, writer, expected policy or error code, expected text
    [[denyExcess, exemptSmall, fallback], 50, order, "admin", "unreviewed", "Route 2"],
    [[denyExcess, exemptSmall, fallback], 51, order, "admin", "listing", "Route 3: the default"],
    [
      [denyExcess, exemptSmall, fallback],
      101,
      order,
      "admin",
      "forbidden",
      "route 1 denies it (It exceeds the total)",
    ],
    [
      [denyExcess, exemptSmall, fallback],
      "101",
      order,
      "admin",
      "forbidden",
      "> does not apply to (string, double)",
    ],
    [
      [denyExcess, exemptSmall, fallback],
      5,
      order,
      "bot",
      "forbidden",
      "the proposer itself wrote facts.order",
    ],
    [
      [{ when: { "/amount": { over: 9 } }, deny: "No." }, fallback],
      "5",
      order,
      "admin",
      "forbidden",
      "/payload/amount is missing",
    ],
    [
      [exemptSmall, fallback],
      5,
      {},
      "admin",
      "listing",
      `\`${exemptSmall.when}\` of route 1 failed: the field total is missing`,
    ],
    [
      [exemptSmall, fallback],
      5,
      order,
      "bot",
      "listing",
      "The proposer itself wrote the facts of order:",
    ],
    [[exemptSmall, { deny: "Too large." }], null, order, "admin", "forbidden", "route 1 failed"],
    [
      [exemptSmall, { use: "unreviewed" }],
      null,
      order,
      "admin",
      "invalid",
      "no other route has reviewers",
    ],
    [
      [escalateRisky, { use: "unreviewed" }],
      5,
      { isRisky: "no" },
      "admin",
      "legal",
      "expected bool",
    ],
    [[escalateRisky, { use: "unreviewed" }], 5, order, "bot", "legal", "not trusted"],
    [
      [escalateRisky, fallback],
      5,
      { isRisky: true },
      "admin",
      "legal",
      "Route 1: facts.order.isRisky",
    ],
    [
      [escalateRisky, fallback],
      5,
      order,
      "bot",
      "invalid",
      "chooses between the policies legal and listing",
    ],
    [
      [{ when: "!has(facts.order.isRisky)", use: "unreviewed" }, fallback],
      5,
      {},
      "bot",
      "listing",
      "not trusted",
    ],
    [
      [{ when: "proposer.kind == 'human'", use: "unreviewed" }, fallback],
      5,
      order,
      "bot",
      "listing",
      "Route 2",
    ],
  ])(
    "%j with the amount %j and the facts %j by %s gives %s",
    async (routes, amount, facts, writer, expected, text) => {
      await configureRoutes(routes);
      const review = await createRefund(facts, writer);
      if (["forbidden", "invalid"].includes(expected)) {
        await expectRefusal(review.propose(amount), expected, text);
        return expectRefusal(review.read(), "not-found");
      }
      const { packet, explanation } = await review.propose(amount);
      expect(packet?.policy.name).toBe(expected);
      expect([explanation.route?.summary, ...explanation.warnings].join("\n")).toContain(text);
      await review.runWorkflow();
      expect(review.listEffects()).toHaveLength(expected === "unreviewed" ? 1 : 0);
      expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
    },
  );

  test("do not trust the facts of the service that relays, or a context that the proposer chose", async () => {
    await updateGrants("ci", { writesContexts: ["*"] });
    await configure({
      operation: {
        policy: [exemptSmall, fallback],
        requires: ["order:{target}"],
        contexts: ["order:*"],
      },
      more: { policies },
    });
    const relayed = await createRefund(order, "ci");
    expect((await relayed.propose(5, { onBehalfOf: "pat" }, "ci")).status).toBe("pending");
    await clients.admin.putContext("order:large", { total: 9000 });
    const chosen = await createRefund();
    const contexts = [{ key: "order:large", reason: "It is larger." }];
    expect((await chosen.propose(500, { contexts })).status).toBe("pending");
  });

  test("trust facts that another writer has confirmed, and only the required fields", async () => {
    await configureRoutes([exemptSmall, fallback], [{ key: "order:{target}", fields: ["/total"] }]);
    const review = await createRefund(order, "bot");
    await review.writeOrder(order);
    await review.writeOrder(order, "bot");
    expect((await review.propose(5)).status).toBe("approved");
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("trust facts that another writer has confirmed with the same version", async () => {
    await configureRoutes([exemptSmall, fallback]);
    const review = await createRefund(order, "bot");
    for (const writer of ["bot", "admin"])
      await clients[writer].putContext(`order:${review.id}`, order, { version: 1 });
    expect((await review.propose(5)).status).toBe("approved");
  });

  test("move a review to other reviewers when its facts change", async () => {
    await configureRoutes([escalateRisky, fallback]);
    const review = await createRefund();
    await review.propose(5);
    await review.approve();
    await review.writeOrder({ isRisky: true });
    expect(await review.runWorkflow()).toMatchObject({
      status: "pending",
      openedCause: { code: "facts-changed" },
      packet: { policy: { name: "legal" } },
    });
    expect(review.listEffects()).toEqual([]);
  });

  test("block an approved review that changed facts deny, until they change again", async () => {
    await configureRoutes([denyExcess, fallback]);
    const review = await createRefund();
    await review.propose(80);
    await review.approve();
    await review.writeOrder({ total: 70 });
    expect(await review.runWorkflow()).toMatchObject({
      status: "stale",
      explanation: { summary: expect.stringContaining("route 1 denies it (It exceeds the total)") },
    });
    await review.writeOrder({ total: 90 });
    expect(await review.runWorkflow()).toMatchObject({ status: "pending", round: 2 });
    expect(review.listEffects()).toEqual([]);
  });

  test("keep a waiting review reviewed when its facts would now exempt it", async () => {
    await configureRoutes([exemptSmall, fallback]);
    const review = await createRefund();
    await review.propose(80);
    await review.writeOrder({ total: 1000 });
    expect(await review.runWorkflow()).toMatchObject({
      status: "pending",
      round: 2,
      explanation: { warnings: [expect.stringContaining("has waited for reviewers")] },
    });
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });

  test("keep a rejected action reviewed under a new ID", async () => {
    await configureRoutes([exemptSmall, fallback]);
    const review = await createRefund();
    await review.propose(80);
    await review.decide("fay", "reject");
    await review.writeOrder({ total: 1000 });
    const repeated = await review.propose(80, { id: `${review.id}-again` });
    expect(repeated.status).toBe("pending");
    expect(repeated.explanation.warnings).toContain(
      "An identical action was rejected, so this one needs reviewers.",
    );
    expect((await review.propose(81, { id: `${review.id}-other` })).status).toBe("approved");
  });

  test("send an unreviewed action to reviewers if its proposer loses the role before it runs", async () => {
    await configureRoutes([{ when: "'facts' in proposer.roles", use: "unreviewed" }, fallback]);
    const review = await createRefund();
    const first = await review.propose(5, { notBefore: clock.getTimeAfter("1h") }, "pat");
    expect(first.status).toBe("approved");
    await updateGrants("pat", { roles: [] });
    expect(await review.runWorkflowAfter("1h")).toMatchObject({ status: "pending", round: 2 });
    expect(await findVerificationError(await review.exportRecord())).toBeUndefined();
  });
});

describe("verify fails a record in which", () => {
  test.each([
    [
      "a deny route was passed",
      ({ routing }) => Object.assign(routing.routes[0], { when: "payload.amount > 1" }),
      "expected a refusal",
    ],
    [
      "the route did not match",
      ({ routing }) => Object.assign(routing.routes[1], { when: "payload.amount < 1" }),
      "No route matches",
    ],
    [
      "the expression had failed",
      ({ routing }) => Object.assign(routing.routes[1], { when: "payload.cents < 1" }),
      "the field cents is missing",
    ],
    [
      "the policy is not the route's",
      ({ routing }) => Object.assign(routing.routes[1], { use: "legal" }),
      "expected the policy of route 2",
    ],
    ["the routes are left out", (event) => delete event.routing, "has no routing"],
    [
      "an earlier route matched",
      ({ routing }) =>
        Object.assign(routing.routes[0], {
          when: "payload.amount > 1",
          deny: undefined,
          use: "legal",
        }),
      "Field routing has",
    ],
  ])("%s", async (_, alter, cause) => {
    await configureRoutes([denyExcess, exemptSmall, fallback]);
    const review = await createRefund();
    await review.propose(5);
    const record = await review.exportRecord();
    alter(findEntry(record, "round-opened").event);
    const error = await findVerificationError(JSON.parse(JSON.stringify(resignRecord(record))));
    expect(error?.cause).toContain(cause);
  });
});

describe("verify fails a record in which an action became unreviewed after it", () => {
  test.each([
    ["waited", "waited for reviewers", () => {}],
    [
      "was rejected",
      "been rejected",
      async (review) => {
        await review.decide("fay", "reject");
        await review.revise({ payload: { amount: 6 } });
      },
    ],
  ])("%s", async (_, cause, act) => {
    await configure();
    const review = await createRefund();
    await review.propose(5);
    await act(review);
    await configure({ policy: { rule: "none" } });
    const { packet } = await review.revise({ title: "Again", payload: { amount: 5 } });
    expect(packet.policy.rule).toBe("everyone");
    const record = await review.exportRecord();
    expect(await findVerificationError(record)).toBeUndefined();
    const { event } = findEntry(record, "round-opened", -1);
    event.outline.policy = { rule: "none", name: "listing" };
    event.digest = hashJson({ ...packet, policy: event.outline.policy });
    expect((await findVerificationError(resignRecord(record)))?.cause).toContain(cause);
  });
});

test("verify fails a record in which a later round leaves out the routes", async () => {
  await configureRoutes([{ when: "payload.amount < 5", use: "unreviewed" }, fallback]);
  const review = await createRefund();
  await review.propose(5);
  await review.revise({ payload: { amount: 6 } });
  const record = await review.exportRecord();
  delete findEntry(record, "round-opened", 1).event.routing;
  expect((await findVerificationError(resignRecord(record)))?.cause).toContain("has no routing");
});
