import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { listPendingFanOuts } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialFacts, rescheduledFacts } from "../support/scenario.ts";

const { clients, resources, configure, createClient, createDraft, proposeReview } = setUpLedger();

describe("a required context whose key contains the target", () => {
  const operation = { requires: ["repo:{target}"] };

  test.for([
    ["a slash", "acme/web"],
    ["a space", "East Room"],
    ["a URL", "https://example.com/a/../b?c=d&e=100%25#f"],
    ["non-ASCII text", "会議室 Zürich 🎉"],
    ["quotes and braces", `O'Brien's "{target}" $& \\ *`],
    ["2,000 incompressible characters", randomBytes(1500).toString("base64")],
  ])("works with %s", async ([, target]) => {
    await configure({ operation });
    const review = createDraft();
    const key = `repo:${target}`;
    await clients.bot.putContext(key, initialFacts);
    await review.propose({ target, contexts: [] });
    await review.approve("fay");

    await clients.bot.putContext(key, rescheduledFacts);
    expect(await listPendingFanOuts(resources.ledger)).toContain(`context/${key}`);
    expect((await review.runWorkflow()).packet?.contexts).toMatchObject([
      { key, revision: 2, facts: rescheduledFacts },
    ]);
    const { reviews } = await clients.admin.list({ context: key });
    expect(reviews.map(({ id }) => id)).toEqual([review.id]);

    await review.approve();
    await review.runWorkflow();
    expect(resources.site.listEffects(target as string)).toHaveLength(1);
    expect((await verifyRecord(await clients.admin.record(review.id))).state.id).toBe(review.id);
  });

  test.for(["a\nb", "a\0b", "a\u202Eb"])("refuses the target %j", async (target) => {
    await configure({ operation });
    await expectRefusal(
      createDraft().propose({ target, contexts: [] }),
      "invalid",
      /^\/target: .*control character/,
    );
  });

  test.for(["repo:{id}", "repo:*"])("refuses the template %s", async (key) => {
    expect(() => configure({ operation: { requires: [key] } })).toThrow("{target}");
  });
});

describe("a context key", () => {
  test("may have 2,400 bytes", async () => {
    await configure({ operation: { contexts: ["*"] } });
    const key = randomBytes(1800).toString("base64");
    await clients.bot.putContext(key, initialFacts);
    await createDraft().propose({ contexts: [{ key, reason: "It has the time." }] });
    await expectRefusal(clients.bot.putContext("é".repeat(1201), {}), "invalid", "2,400 bytes");
  });

  test.for([".", ".."])("may not be %s, which no URL can address", async (key) => {
    await configure({ operation: { contexts: ["*"] } });
    await expectRefusal(
      createDraft().propose({ contexts: [{ key, reason: "It has the time." }] }),
      "invalid",
      "/contexts/0/key: must not be . or ..",
    );
  });

  test.for(["~ann", "Überlingen"])("%s is read again when the sources change", async (key) => {
    const operation = { contexts: ["*"] };
    await configure({ operation });
    await clients.bot.putContext(key, initialFacts);
    await createDraft().propose({ contexts: [{ key, reason: "It has the time." }] });
    const source = { type: "http", url: `${resources.site.url}/facts/{key}` };
    await configure({ operation, more: { sources: { [key]: source } } });
    const pulls = await resources.ledger.db.selectFrom("pulls").select("key").execute();
    expect(pulls).toContainEqual({ key });
  });
});

describe("an ID", () => {
  test.for(["deploy-feature/login", "acme/web#12", "v1.2.0+build.5", "a/rounds/1"])(
    "%s names a review, from its proposal to its record",
    async (id) => {
      await configure();
      const review = createDraft(id);
      await review.writeFacts(initialFacts);
      await review.propose();
      await review.decide("fay", "approve", { id });
      expect(await clients.fay.decision(id, id)).toMatchObject({ counted: true });
      await review.approve("cal");
      await review.runWorkflow();
      expect(review.listEffects()).toHaveLength(1);
      expect((await verifyRecord(await clients.admin.record(id))).state.id).toBe(id);
    },
  );

  test("names a label, which finds its review", async () => {
    await configure();
    const review = await proposeReview({ labels: { "app.kubernetes.io/name": "web" } });
    const { reviews } = await clients.admin.list({ label: "app.kubernetes.io/name=web" });
    expect(reviews.map(({ id }) => id)).toEqual([review.id]);
  });

  test("names a principal and a role, whose approval counts", async () => {
    const [id, role] = ["ann+ops@example.com", "acme/editors"];
    await configure({ policy: { rule: "first", roles: [role] } });
    await clients.admin.admin.putPrincipal(id, { kind: "human", roles: [role] });
    const ann = createClient((await clients.admin.admin.issueToken(id)).token);
    const review = await proposeReview();
    await ann.decide(review.id, { digest: review.first.digest, role, verdict: "approve" });
    expect(await review.listCountedPrincipals()).toEqual([id]);
    await verifyRecord(await clients.admin.record(review.id));
  });

  test.for(["..", "a/../b", "a/./b", "a/..", "a//b", "a/", "/a", "a b", "a|b", "a=b"])(
    "may not be %s",
    async (id) => {
      await configure();
      await expectRefusal(createDraft(id).propose({ contexts: [] }), "invalid", /^\/id: must /);
    },
  );
});

describe("a time or duration in another spelling", () => {
  test("is stored as RFC 3339, and a repeated request gets the same review", async () => {
    await configure();
    const times = { notBefore: "2030-05-17 14:00+02:00", notAfter: "2030-05-18T14:00:00.50-00:00" };
    const review = await proposeReview(times);
    expect(review.first.packet?.action).toMatchObject({
      notBefore: "2030-05-17T14:00:00+02:00",
      notAfter: times.notAfter,
    });
    expect((await review.propose(times)).digest).toBe(review.first.digest);
    await verifyRecord(await clients.admin.record(review.id));
  });

  test("sets the deadline of a round", async () => {
    await configure({ policy: { rule: "first", roles: ["facts"], decideWithin: "1h30m" } });
    const review = await proposeReview();
    expect((await review.runWorkflowAfter("89m")).status).toBe("pending");
    expect((await review.runWorkflowAfter("1m")).status).toBe("expired");
    await verifyRecord(await clients.admin.record(review.id));
  });
});
