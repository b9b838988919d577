import { createHmac, randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { deriveId } from "../../client/gate/call.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { createCallTables } from "../../ledger/database/migrations/012-create-call-tables.ts";
import { listOverdueReviews, listUnfinishedReviews, readHead } from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, clock, configure, createDraft, resources, updateGrants } = setUpLedger();

beforeAll(() =>
  configure({
    policy: { rule: "first", roles: ["facts"], editorMayApprove: true },
    destination: callerDestination,
    more: {
      policies: {
        none: { rule: "none" },
        scoped: {
          rule: "everyone",
          roles: ["facts", "copy"],
          carry: { facts: { fields: ["/amount"] }, copy: { fields: ["/text"] } },
        },
      },
      operations: {
        free: { policy: "none", destination: "site" },
        other: { policy: "none", destination: "site" },
        scoped: { policy: "scoped", destination: "site" },
        deploy: {
          policy: "none",
          destination: "site",
          targetPattern: "{service}@{commit}",
          exclusive: "{service}",
        },
      },
    },
  }),
);

function createCaller(operation: string, defaults: object = { target: randomUUID() }) {
  const sendCall = (payload: unknown, fields = {}, sender = "bot"): Promise<any> =>
    clients[sender].transport.request("POST", "/v1/calls", {
      body: { operation, ...defaults, payload, attemptId: randomUUID(), ...fields },
    });
  /** Approves the call if it needs that, and reports `status` if it is claimed. Returns the last reply. */
  async function completeCall(
    payload: unknown,
    { status = "succeeded", sender = "bot", ...fields }: any = {},
  ) {
    let reply = await sendCall(payload, fields, sender);
    if (reply.status === "pending") {
      await createDraft(reply.review.id).approve("fay");
      reply = await sendCall(payload, fields, sender);
    }
    if (reply.status === "claimed") await reportOutcome(reply, status, sender);
    return reply;
  }
  return { sendCall, completeCall };
}

const reportOutcome = ({ review, operationId }, status = "succeeded", sender = "bot") =>
  clients[sender].report(review.id, { operationId, status, evidence: { result: "done" } });

const isDueForSweep = async (id: string) =>
  (await listOverdueReviews(resources.ledger, 10_000)).some((review) => review.id === id);

describe.each(["free", "publish"])("a repeat of a finished call of %s", (operation) => {
  test.each([
    ["a target", { target: `web-${operation}` }],
    ["no target", {}],
  ])("with %s runs again only after another action: 3, 5, 3, 3", async (_, defaults) => {
    const { completeCall } = createCaller(operation, defaults);
    const replies = await Array.fromAsync([3, 5, 3, 3], (replicas) => completeCall({ replicas }));
    expect(replies.map(({ action, status }) => action?.payload.replicas ?? status)).toEqual([
      3,
      5,
      3,
      "already-ran",
    ]);
    const { id } = replies[2].review;
    expect(replies[3]).toMatchObject({ value: "done", review: { id } });
    expect(replies[3].message).toMatch(new RegExp(`^Nothing ran now.*again: "${id}"`));
    const { packet } = await clients.admin.get(id);
    expect(packet!.action.description).toContain(`follows review ${replies[0].review.id}`);
  });

  test.each([
    ["another operation", { operation: "other" }, "claimed"],
    ["another proposer", { sender: "pat", operation: "other" }, "claimed"],
    ["an action with an unknown outcome", { status: "unknown" }, "claimed"],
    ["an action that failed", { status: "failed" }, "already-ran"],
    ["another target", { target: `elsewhere-${operation}` }, "already-ran"],
  ])("after %s (%j) is %s", async (_, fields, status) => {
    const { completeCall } = createCaller(operation);
    await completeCall(3);
    expect((await completeCall(5, fields)).status).toBe("claimed");
    expect((await completeCall(3)).status).toBe(status);
  });

  test("after the identical action under another ID is already-ran", async () => {
    const { completeCall } = createCaller(operation);
    await completeCall(3);
    expect((await completeCall(3, { id: randomUUID() })).status).toBe("claimed");
    expect((await completeCall(3)).status).toBe("already-ran");
  });

  test("under an ID is already-ran, whatever has run since", async () => {
    const { completeCall } = createCaller(operation);
    const fields = { id: randomUUID(), again: true };
    await completeCall(3, fields);
    await completeCall(5);
    clock.advance("2h");
    expect(await completeCall(3, fields)).toMatchObject({
      status: "already-ran",
      message: expect.stringContaining("another id"),
    });
  });
});

test.each([
  ["publish", "59m", "succeeded", "already-ran"],
  ["publish", "1h", "succeeded", "pending"],
  ["publish", "1s", "incomplete", "pending"],
  ["publish", "2h", "unknown", "unknown"],
  ["free", "2h", "succeeded", "already-ran"],
  ["free", "2h", "incomplete", "incomplete"],
])(
  "a repeat of %s, %s after it was %s, is %s",
  async (operation, delay, status, expectedStatus) => {
    const { sendCall, completeCall } = createCaller(operation);
    const first = await completeCall(3, { status });
    clock.advance(delay);
    const repeat = await sendCall(3);
    expect([repeat.status, repeat.review.id !== first.review.id]).toEqual([
      expectedStatus,
      expectedStatus === "pending",
    ]);
  },
);

test("runs are ordered by their claims, not by their proposals or the clock", async () => {
  const { sendCall, completeCall } = createCaller("publish");
  await sendCall(5);
  await completeCall(3);
  clock.step(-5000);
  await completeCall(5);
  clock.step(5000);
  expect([(await sendCall(5)).status, (await sendCall(3)).status]).toEqual([
    "already-ran",
    "pending",
  ]);
});

test("a rejection stands after other actions on its target", async () => {
  const { sendCall, completeCall } = createCaller("publish");
  await createDraft((await sendCall(9000)).review.id).decide("fay", "reject");
  await completeCall(5);
  expect((await sendCall(9000)).status).toBe("rejected");
});

test("without a target, another operation's action is not a reason to run again", async () => {
  const { completeCall } = createCaller("free", {});
  await completeCall("first mail");
  await completeCall("second mail", { operation: "other" });
  expect((await completeCall("first mail")).status).toBe("already-ran");
});

test("targets with the same exclusive part count as one target", async () => {
  const { completeCall } = createCaller("deploy");
  for (const target of ["web@v1", "web@v2", "web@v1"])
    expect((await completeCall(null, { target })).status).toBe("claimed");
});

test("an erasure leaves no key of the action, and its repeat still runs after another action", async () => {
  const { completeCall } = createCaller("free");
  const { review } = await completeCall(3);
  await clients.admin.erase(review.id);
  const rows = await resources.ledger.db
    .selectFrom("target_runs")
    .select(["target", "action"])
    .where("review", "=", review.id)
    .execute();
  expect(rows).toEqual([{ target: null, action: null }]);
  expect((await completeCall(3)).status).toBe("already-ran");
  await completeCall(5);
  expect((await completeCall(3)).status).toBe("claimed");
});

describe("a retry with the same attemptId", () => {
  test.each(["free", "publish"])(
    "of %s gets the same claim while the lease holds, and no other attempt does",
    async (operation) => {
      const { sendCall, completeCall } = createCaller(operation);
      await completeCall(3);
      const fields = { attemptId: randomUUID(), again: true };
      const first = await sendCall(3, fields);
      if (first.status === "pending") await createDraft(first.review.id).approve("fay");
      const { operationId, review } = await sendCall(3, fields);
      clock.advance("4m");
      expect(await sendCall(3, fields)).toMatchObject({
        status: "claimed",
        operationId,
        review: first.review,
        leaseEndsAt: clock.getTimeAfter("5m"),
      });
      expect((await sendCall(3, { again: true })).status).toBe("pending");
      clock.advance("5m");
      expect((await sendCall(3, fields)).status).toBe("unknown");
      await reportOutcome({ review, operationId });
      expect(await sendCall(3, fields)).toMatchObject({ status: "already-ran", review });
      expect(await createDraft(review.id).listEvents("claimed")).toHaveLength(1);
    },
  );

  test("gets no claim from an attempt that an operator has retried", async () => {
    const { sendCall, completeCall } = createCaller("free");
    const fields = { attemptId: randomUUID() };
    const { review } = await completeCall(3, { ...fields, status: "failed" });
    await clients.olga.retry(review.id);
    expect((await sendCall(3, fields)).status).toBe("pending");
    expect((await sendCall(3)).status).toBe("claimed");
  });

  test("does not undo another attempt's revision", async () => {
    const { sendCall } = createCaller("publish");
    const fields = { id: randomUUID(), attemptId: randomUUID() };
    await sendCall(3, fields);
    await sendCall(5, { id: fields.id });
    expect(await sendCall(3, fields)).toMatchObject({ status: "pending", edited: { payload: 5 } });
  });
});

test.each([
  ["a new unreviewed call", "free", {}],
  ["the repeat of an unreviewed call", "free", { again: "the first review" }],
  ["an approved call", "publish", {}],
])("20 concurrent attempts at %s get one claim", async (_, operation, { again }: any) => {
  const { sendCall, completeCall } = createCaller(operation);
  const fields = { again: again && (await completeCall(3)).review.id };
  const sendCalls = () => Promise.all(Array.from({ length: 20 }, () => sendCall(3, fields)));
  if (operation === "publish") await createDraft((await sendCalls())[0].review.id).approve("fay");
  const replies = await sendCalls();
  expect(replies.map(({ status }) => status).sort()).toEqual([
    "claimed",
    ...Array(19).fill("pending"),
  ]);
  expect(new Set(replies.map(({ review }) => review.id)).size).toBe(1);
});

test("concurrent copies of one request get the same claim, and distinct calls on one target each get theirs", async () => {
  const { sendCall } = createCaller("free");
  const attemptId = randomUUID();
  const copies = await Promise.all(
    Array.from({ length: 8 }, () => sendCall("same", { attemptId, again: true })),
  );
  expect(new Set(copies.map(({ status, operationId }) => `${status} ${operationId}`))).toEqual(
    new Set([`claimed ${copies[0].operationId}`]),
  );
  const replies = await Promise.all(Array.from({ length: 20 }, (_, index) => sendCall(index)));
  expect(replies.map(({ status }) => status)).toEqual(Array(20).fill("claimed"));
});

test("wait returns the claim of an edit, with the editor's comments", async () => {
  const { sendCall } = createCaller("publish");
  const { id } = (await sendCall({ cents: 42 }, { wait: "0s" })).review;
  await clients.fay.comment(id, { text: "Shipping is not refundable" });
  const replyPromise = sendCall({ cents: 42 }, { wait: "30s" });
  await expect.poll(async () => (await clients.fay.get(id)).isUnattended).toBeUndefined();
  await createDraft(id).decide("fay", "approve", { payload: { cents: 30 } });
  expect(await replyPromise).toMatchObject({
    status: "claimed",
    action: { payload: { cents: 30 } },
    notice: expect.stringMatching(/fay edited.*not refundable/),
  });
});

test("a caller that is revoked while it waits claims nothing", async () => {
  const { sendCall } = createCaller("publish");
  const review = createDraft((await sendCall(3)).review.id);
  const refusal = expectRefusal(sendCall(3, { wait: "30s" }), "not-found");
  await expect.poll(async () => (await review.read()).isUnattended).toBeUndefined();
  await updateGrants("bot", { proposes: [] });
  await review.approve("fay");
  await refusal;
  await expectRefusal(sendCall(3), "forbidden");
  expect(await review.getExecutionStatus()).toBe("none");
});

test("reviewers see whether a caller is waiting, and its later polls write nothing", async () => {
  const { sendCall } = createCaller("publish");
  const fields = { attemptId: randomUUID() };
  const { id } = (await sendCall(3, fields)).review;
  const listWarnings = async () => (await clients.fay.get(id)).explanation.warnings;
  const listWaits = () =>
    resources.ledger.db.selectFrom("call_waits").selectAll().where("review", "=", id).execute();
  expect(await listWarnings()).toEqual([
    expect.stringMatching(/^Nobody is waiting.*bot repeats the call/),
  ]);

  await sendCall(3, { ...fields, wait: "200ms" });
  await expect.poll(listWarnings).toEqual([]);
  const waits = await listWaits();
  clock.advance("1m");
  await sendCall(3, { ...fields, wait: "200ms" });
  expect(await listWaits()).toEqual(waits);
  await clients.fay.wait(id, {
    until: ({ isUnattended }) => Boolean(isUnattended),
    timeout: 20_000,
  });
  expect(await listWaits()).toEqual([]);
});

test("a revised call keeps the approvals that its policy carries", async () => {
  const { sendCall } = createCaller("scoped");
  const review = createDraft(randomUUID());
  await sendCall({ amount: 1, text: "first" }, { id: review.id });
  await review.approve("fay");
  await sendCall({ amount: 1, text: "second" }, { id: review.id });
  expect(await review.listCountedPrincipals()).toEqual(["fay"]);
});

describe("an unreviewed call", () => {
  test("that is reported in time is never due for a workflow, and its record verifies", async () => {
    const reply = await createCaller("free").sendCall(3);
    const { id } = reply.review;
    clock.advance("4m");
    await clients.bot.heartbeat(id, reply.operationId);
    clock.advance("4m");
    expect(await isDueForSweep(id)).toBe(false);
    await reportOutcome(reply);
    clock.advance("2d");
    expect(await isDueForSweep(id)).toBe(false);
    expect((await clients.olga.get(id)).execution).toMatchObject({
      status: "succeeded",
      hasNoWorkflow: true,
    });
    await verifyRecord(await clients.admin.record(id));
  });

  test.each(["is not reported", "is reported unknown"])(
    "that %s gets a workflow and an operator",
    async (scenario) => {
      const reply = await createCaller("free").sendCall(3);
      const review = createDraft(reply.review.id);
      if (scenario === "is reported unknown") await reportOutcome(reply, "unknown");
      clock.advance(scenario === "is reported unknown" ? "5s" : "5m");
      expect(await isDueForSweep(review.id)).toBe(true);
      expect((await review.runWorkflow()).execution.hasNoWorkflow).toBeUndefined();
      expect(await review.listOutcomes()).toEqual(["unknown"]);
      expect((await clients.olga.getWorkItem(review.id)).task).toMatchObject({ kind: "unknown" });
    },
  );

  test("that cannot be claimed at once has a workflow", async () => {
    const { sendCall } = createCaller("free");
    const { status, review } = await sendCall(3, { notBefore: clock.getTimeAfter("1m") });
    clock.advance("1m");
    expect([status, await isDueForSweep(review.id)]).toEqual(["pending", true]);
    expect((await sendCall(3)).status).toBe("claimed");
  });
});

test("a call joins the pending review that release 0.1.0's client opened, past its earlier ones", async () => {
  // The ID and the label are what that client sent for this call.
  const series = "publish-08a5jvy1vlgzf1kdpndgyuc0jg";
  const action = { operation: "publish", target: "A17", payload: { order: "A17", cents: 4200 } };
  const labels = { "countersign.request": "36dt940vvqkq90o0ic4xb7626g" };
  for (let number = 1; number <= 6; number += 1) {
    await clients.bot.propose({ id: `${series}-${number}`, ...action, labels });
    if (number < 6) await clients.bot.withdraw(`${series}-${number}`);
  }
  await createDraft(`${series}-6`).approve("fay");
  const reply = await createCaller("publish", action).sendCall(action.payload);
  expect(reply).toMatchObject({ status: "claimed", review: { id: `${series}-6` } });
});

test("a call joins the pending review whose ID is keyed with the ledger's secret", async () => {
  const { sendCall } = createCaller("publish", { target: "A18" });
  await sendCall("creates the secret");
  const secret = await readHead(resources.ledger.db, "secret", "call-series");
  const key = await deriveId("publish", ["bot", undefined, "A18", 7]);
  const hmac = createHmac("sha256", secret!.value).update(JSON.stringify(["bot", key]));
  const id = `publish-${hmac.digest("hex").slice(0, 32)}-1`;
  const action = { operation: "publish", target: "A18", payload: 7 };
  const labels = { "countersign.request": (await deriveId("", action)).slice(1) };
  await clients.bot.propose({ id, ...action, labels });
  await createDraft(id).approve("fay");
  expect(await sendCall(7)).toMatchObject({ status: "claimed", review: { id } });
});

test("the migration derives the order of runs from the stored reviews", async () => {
  for (const defaults of [{}, { target: "migrated" }])
    for (const status of ["succeeded", "failed", "incomplete"])
      await createCaller("free", defaults).completeCall(`before the upgrade: ${status}`, {
        status,
      });
  const { db, engine } = resources.ledger;
  const listRuns = () =>
    db
      .selectFrom("target_runs")
      .select(["review", "target", "action"])
      .where("action", "is not", null)
      .orderBy("number")
      .execute();
  const expectedRuns = await listRuns();
  expect(expectedRuns.length).toBeGreaterThan(3);
  for (const table of ["call_attempts", "call_waits", "target_runs"])
    await db.schema.dropTable(table).execute();
  await createCallTables(db, engine);
  expect(await listRuns()).toEqual(expectedRuns);
});

// The migration predates scopes and `superseded`, so these follow its test.
test.each([
  ["3 5 3", [3, 5], "claimed"],
  ["3 5 7 3", [3, 5, 7], "claimed"],
  ["3 3 3", [3, 3], "already-ran"],
])("in %s, the erasure of the middle runs changes no result", async (_, payloads, status) => {
  const { completeCall } = createCaller("free");
  const [, ...laterReplies] = await Array.fromAsync(payloads, (payload, index) =>
    completeCall(payload, index > 0 ? { id: randomUUID() } : {}),
  );
  for (const { review } of laterReplies.toReversed()) await clients.admin.erase(review.id);
  expect((await completeCall(3)).status).toBe(status);
  expect((await completeCall(3)).status).toBe("already-ran");
});

test("calls with the same scope label count as one target", async () => {
  const { completeCall } = createCaller("free");
  const completeInScope = async (target: string, scope: string) =>
    (await completeCall(3, { target, labels: { "countersign.scope": scope } })).status;
  await completeInScope("files/write", "files");
  await completeInScope("mail/send", "mail");
  expect(await completeInScope("files/write", "files")).toBe("already-ran");
  await completeInScope("files/delete", "files");
  expect(await completeInScope("files/write", "files")).toBe("claimed");
});

describe("after-restore --halt", () => {
  const haltReviews = () => Array.fromAsync(listUnfinishedReviews(resources.ledger, true));

  test("starts the workflow of an unreviewed call whose lease has ended", async () => {
    const { review } = await createCaller("free").sendCall(3);
    clock.advance("1h");
    await haltReviews();
    clock.advance("5s");
    expect(await isDueForSweep(review.id)).toBe(true);
  });

  test("does not tell the caller that a withdrawn call never ran", async () => {
    const { sendCall } = createCaller("publish");
    await sendCall(3);
    await haltReviews();
    const { status, message } = await sendCall(3);
    expect(status).toBe("withdrawn");
    expect(message).toMatch(/^Nothing ran now.*restored from a backup.*find out whether it ran/);
  });
});

test("an attempt that succeeds after a revision keeps its position among its target's runs", async () => {
  const { sendCall, completeCall } = createCaller("free");
  const first = await sendCall({ replicas: 3 });
  await reportOutcome(first, "failed");
  await clients.bot.revise(first.review.id, { digest: first.review.digest, title: "Again" });
  await completeCall({ replicas: 5 });
  await reportOutcome(first);
  expect((await completeCall({ replicas: 3 })).status).toBe("claimed");
  const runs = await resources.ledger.db
    .selectFrom("target_runs")
    .select("action")
    .where("review", "=", first.review.id)
    .execute();
  expect(runs).toEqual([{ action: expect.any(String) }]);
});
