import { describe, expect, test } from "vitest";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  initialPayload,
  listingPolicy,
  rewordedPayload,
  testPrincipals,
} from "../support/scenario.ts";

const {
  configureAndPropose,
  proposeReview,
  createDraft,
  configure,
  buildConfiguration,
  clients,
  clock,
  resources,
  updateGrants,
  createClient,
} = setUpLedger();

describe("permissions", () => {
  test("everything is denied until granted", async () => {
    const review = await configureAndPropose();
    await expectRefusal(proposeReview({}, "sam"), "forbidden", "proposes");
    await expectRefusal(clients.sam.putContext(review.key, {}), "forbidden", "writesContexts");
    await expectRefusal(clients.sam.deleteContext(review.key), "forbidden");
    await expectRefusal(review.decide("sam", "approve"), "forbidden");
    await expectRefusal(review.decide("cal", "approve", { role: "facts" }), "forbidden", "facts");
    await expectRefusal(review.decide("lee", "reject"), "forbidden", "legal");
    for (const principalId of ["sam", "rita"] as const) {
      await expectRefusal(review.revise({ payload: rewordedPayload }, principalId), "forbidden");
      await expectRefusal(clients[principalId].comment(review.id, { text: "Hello." }), "forbidden");
      await expectRefusal(clients[principalId].withdraw(review.id), "forbidden");
    }
    expect(await review.listEvents()).toHaveLength(2);
  });

  test("only an administrator changes grants, tokens and the configuration", async () => {
    const { admin } = clients.olga;
    await expectRefusal(
      admin.putPrincipal("olga", { kind: "human", roles: ["facts"] }),
      "forbidden",
    );
    await expectRefusal(admin.issueToken("fay"), "forbidden");
    await expectRefusal(admin.applyConfiguration(buildConfiguration()), "forbidden");
    await expectRefusal(admin.getConfiguration(), "forbidden");
  });

  test("a service that may no longer relay loses access to the review, but can still report", async () => {
    const relayOptions = { proposer: "ci", proposal: { onBehalfOf: "pat" } };
    const runningReview = await configureAndPropose({
      ...relayOptions,
      policy: { rule: "none" },
      destination: callerDestination,
    });
    const { operation, target, payload } = (await runningReview.read()).packet.action;
    const { operationId } = await clients.ci.claim(runningReview.id, {
      operation,
      target,
      payload,
    });
    const pendingReview = await configureAndPropose(relayOptions);
    await updateGrants("ci", { relaysFor: [] });

    await expectRefusal(clients.ci.get(pendingReview.id), "not-found");
    expect((await clients.ci.list()).reviews).toEqual([]);
    await expectRefusal(clients.ci.record(runningReview.id), "not-found");
    await expectRefusal(pendingReview.revise({ payload: rewordedPayload }, "ci"), "forbidden");
    await expectRefusal(clients.ci.withdraw(pendingReview.id), "forbidden");
    const outcome = { id: "twice", operationId, status: "unknown" } as const;
    await clients.ci.report(runningReview.id, outcome);
    await clients.olga.settle(runningReview.id, {
      operationId,
      status: "failed",
      evidence: "Not in the log",
    });
    const repeatedResponse = await clients.ci.report(runningReview.id, outcome);
    expect(repeatedResponse).toMatchObject({ execution: { status: "failed" }, packet: null });
    expect(JSON.stringify(repeatedResponse)).not.toContain("Not in the log");

    await runningReview.revise({ payload: rewordedPayload }, "pat");
    const lateRequest = clients.ci.report(runningReview.id, { operationId, status: "succeeded" });
    await expectRefusal(lateRequest, "forbidden", "is recorded");
    expect(await runningReview.getExecutionStatus()).toBe("succeeded");
  });

  test("an administrator fills no seat", async () => {
    const review = await configureAndPropose();
    await expectRefusal(review.decide("admin", "approve"), "forbidden", "administrator");
    await expectRefusal(updateGrants("fay", { administrator: true }), "invalid", "/roles");
  });

  test("a pattern matches whole names, and only * is special in it", async () => {
    await updateGrants("sam", { writesContexts: ["room.a:*"] });
    expect(await clients.sam.putContext("room.a:1", 1)).toEqual({ revision: 1 });
    for (const key of ["roomXa:1", "big-room.a:1", "room.a"])
      await expectRefusal(clients.sam.putContext(key, 1), "forbidden");
  });

  test("a revision cannot switch to an operation that the proposer may not propose", async () => {
    await updateGrants("pat", { proposes: ["publish"] });
    const more = { operations: { remove: { policy: "listing", destination: "site" } } };
    const review = await configureAndPropose({ more, proposer: "pat" });
    await expectRefusal(
      review.revise({ operation: "remove", contexts: [] }, "cal"),
      "forbidden",
      "remove",
    );
  });

  test("a proposal may depend only on the contexts that its operation lists", async () => {
    await clients.bot.putContext("salary:fay", 100);
    const contexts = [{ key: "salary:fay", reason: "Curious." }];
    await expectRefusal(
      configureAndPropose({ proposal: { contexts }, proposer: "pat" }),
      "forbidden",
      "/contexts/0/key",
    );
    await expectRefusal(clients.pat.getContext("salary:fay"), "not-found");
  });
});

describe("visibility", () => {
  test("a principal sees the reviews that it proposed, holds a role on or is granted, by every route", async () => {
    const { next: after } = await clients.admin.events({ after: "now" });
    const review = await configureAndPropose();
    await review.decide("fay", "approve", { id: "d1" });
    const { id } = review;
    const expectedViewers = [
      "bot",
      "pat",
      "fay",
      "fred",
      "cal",
      "cleo",
      "bo",
      "checker",
      "olga",
      "rita",
    ];
    for (const name of Object.keys(testPrincipals)) {
      const client = clients[name];
      const reads = [
        client.get(id),
        client.round(id, 1),
        client.timeline(id),
        client.decision(id, "d1"),
      ];
      const visibility = [
        ...(await Promise.all(
          reads.map((read) =>
            read.then(
              () => true,
              ({ code }) => code !== "not-found",
            ),
          ),
        )),
        (await client.list({ search: id })).reviews.length > 0,
        (await client.events({ after })).events.length > 0,
      ];
      expect(visibility, name).toEqual(Array(6).fill(expectedViewers.includes(name)));
    }
  });

  test("a principal whose role is revoked cannot read the review, even by repeating a request", async () => {
    const review = await configureAndPropose();
    await review.decide("fay", "approve", { id: "d1" });
    await updateGrants("fay", { roles: [] });
    await expectRefusal(clients.fay.get(review.id), "not-found");
    await expectRefusal(review.decide("fay", "approve", { id: "d1" }), "forbidden");
  });

  test("repeating another principal's proposal is a conflict", async () => {
    const review = await configureAndPropose();
    await expectRefusal(review.propose({}, "pat"), "conflict");
  });
});

describe("tokens", () => {
  test("are stored hashed, and stop working once expired or revoked", async () => {
    const expiringToken = await clients.admin.admin.issueToken("sam", { lasts: "1h" });
    const permanentToken = await clients.admin.admin.issueToken("sam");
    const { db } = resources.ledger;
    const rows = await Promise.all(
      (["tokens", "events", "contents"] as const).map((table) =>
        db.selectFrom(table).selectAll().execute(),
      ),
    );
    expect(JSON.stringify(rows)).not.toContain(permanentToken.token);

    clock.advance("1h");
    await expectRefusal(createClient(expiringToken.token).me(), "unauthenticated");
    expect((await createClient(permanentToken.token).me()).principal.id).toBe("sam");
    await clients.admin.admin.revokeToken("sam", permanentToken.id);
    await expectRefusal(createClient(permanentToken.token).me(), "unauthenticated");
  });

  test("revoking a principal invalidates its tokens and its approvals", async () => {
    await clients.admin.admin.putPrincipal("temp", { kind: "human", roles: ["facts"] });
    const temporaryClient = createClient((await clients.admin.admin.issueToken("temp")).token);
    const review = await configureAndPropose();
    await temporaryClient.decide(review.id, {
      digest: review.first.digest,
      role: "facts",
      verdict: "approve",
    });
    await review.approve("cal");
    await clients.admin.admin.revokePrincipal("temp");
    await expectRefusal(temporaryClient.me(), "unauthenticated");
    expect((await review.runWorkflow()).status).toBe("pending");
    expect(review.listEffects()).toEqual([]);
  });
});

describe("idempotency", () => {
  const requestSenders = {
    proposal: (review, text) => review.propose({ title: text === "same" ? undefined : text }),
    decision: (review, reason) => review.decide("fay", "approve", { id: "r", reason }),
    revision: (review, title) => review.revise({ id: "r", digest: review.first.digest, title }),
    comment: (review, text) => clients.bot.comment(review.id, { id: "r", text }),
    withdrawal: (review, reason) => clients.bot.withdraw(review.id, { id: "r", reason }),
  };

  test.each(Object.keys(requestSenders))(
    "the same %s changes nothing and gets the same response; another body under its ID is a conflict",
    async (name) => {
      const review = await configureAndPropose();
      const responses = await Promise.all(
        [1, 2, 3].map(() => requestSenders[name](review, "same")),
      );
      const events = await review.listEvents();
      expect(responses).toEqual(Array(3).fill(await requestSenders[name](review, "same")));
      await expectRefusal(requestSenders[name](review, "other"), "conflict", "/id");
      expect(await review.listEvents()).toEqual(events);
    },
  );

  test("concurrent duplicates of a proposal open one review", async () => {
    await configure();
    const review = createDraft();
    await review.writeFacts(initialFacts);
    const responses = await Promise.all([1, 2, 3, 4].map(() => review.propose()));
    expect(new Set(responses.map(({ digest }) => digest)).size).toBe(1);
    expect(await review.listEvents("round-opened")).toHaveLength(1);
  });

  test("a late decision is refused the same way again, and recorded once", async () => {
    const review = await configureAndPropose();
    await review.revise({ payload: rewordedPayload });
    const lateRequest = { id: "d1", digest: review.first.digest };
    for (const _ of [1, 2])
      await expectRefusal(review.decide("fay", "approve", lateRequest), "stale");
    expect(await review.listEvents("decided")).toHaveLength(1);
  });

  test("of two edits of one digest, the second is stale", async () => {
    const review = await configureAndPropose();
    await review.revise({ payload: rewordedPayload }, "cal");
    await expectRefusal(
      review.revise({ digest: review.first.digest, payload: initialPayload, title: "T" }),
      "stale",
    );
  });
});

describe("the configuration", () => {
  const applyConfiguration = (options, query?) =>
    clients.admin.admin.applyConfiguration(buildConfiguration(options), query);

  test("gets a version for each change, and a dry run only counts what would reopen", async () => {
    const operation = { policy: "own", destination: "site" };
    const buildOptionsWithRule = (rule) => ({
      more: { policies: { own: { ...listingPolicy, rule } }, operations: { own: operation } },
    });
    const review = await configureAndPropose({
      ...buildOptionsWithRule("everyone"),
      proposal: { operation: "own", contexts: [] },
    });
    const { version, changed } = await applyConfiguration(buildOptionsWithRule("everyone"));
    expect(changed).toBe(false);
    expect(await applyConfiguration(buildOptionsWithRule("first"), { dryRun: true })).toEqual({
      version,
      changed: true,
      reopens: 1,
      dropsEvents: 0,
      differences: [{ pointer: "/policies/own/rule", before: "everyone", after: "first" }],
      warnings: [],
    });
    expect(await review.getStatus()).toBe("pending");
    expect(await applyConfiguration(buildOptionsWithRule("first"))).toEqual({
      version: version + 1,
      changed: true,
      reopens: 1,
      dropsEvents: 0,
      differences: [{ pointer: "/policies/own/rule", before: "everyone", after: "first" }],
      warnings: [],
    });
    expect(await review.getStatus()).toBe("stale");
  });

  test("reopens an approved round when its destination changes", async () => {
    const review = await configureAndPropose();
    await review.approve();
    await configure({ destination: { method: "POST" } });
    expect(await review.runWorkflow()).toMatchObject({ round: 2, status: "pending" });
    expect(review.listEffects()).toEqual([]);
  });

  test("keeps the round when an unrelated setting changes", async () => {
    const review = await configureAndPropose({ destination: callerDestination });
    await review.approve();
    await configure({
      destination: callerDestination,
      operation: { contexts: ["*"] },
      more: { policies: { other: listingPolicy } },
    });
    expect(await review.runWorkflow()).toMatchObject({ round: 1, status: "approved" });
  });

  test("blocks the reviews of an operation that is removed", async () => {
    const more = { operations: { brief: { policy: "listing", destination: "site" } } };
    const review = await configureAndPropose({
      more,
      proposal: { operation: "brief", contexts: [] },
    });
    await review.approve();
    await configure();
    expect((await review.runWorkflow()).explanation.summary).toContain("no longer accepts");
    expect(review.listEffects()).toEqual([]);
  });
});
