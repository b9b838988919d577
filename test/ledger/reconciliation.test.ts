import { describe, expect, test } from "vitest";
import { runWorkflowCommand } from "../../activities/progress.ts";
import { publishAction } from "../../activities/publish.ts";
import { findFreePort } from "../../cli/dev/ports.ts";
import { setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rewordedPayload,
  sendBehaviors,
} from "../support/scenario.ts";

const {
  configureAndPropose,
  proposeReview,
  configure,
  clients,
  clock,
  resources,
  getServices,
  updateGrants,
} = setUpLedger();

const withoutLookup = { lookup: undefined };
const match = { "/id": "{operationId}", "/status": "applied" };

async function approveAndSend(destination, ...behaviors) {
  const review = await configureAndPropose({ destination });
  review.onNextSend(...behaviors);
  await review.approve();
  await review.runWorkflow();
  return review;
}

/** A send whose connection drops, and which takes effect only when the test calls `applyEffect`. */
function createDelayedRequest() {
  const request = {
    applyEffect: () => {},
    send: ({ apply, response }) => {
      request.applyEffect = apply;
      response.destroy();
    },
  };
  return request;
}

describe("lookup", () => {
  test.each(["a dropped connection", 500, 429, 409, 302, 202])(
    "a commit followed by %s is unknown, then reconciled, and never failed",
    async (responseKind) => {
      const endResponse =
        typeof responseKind === "number" ? sendBehaviors.answer(responseKind) : sendBehaviors.drop;
      const review = await approveAndSend({}, (send) => {
        send.apply();
        endResponse(send);
      });
      await review.runWorkflowAfter("1s");
      expect(await review.listOutcomes()).toEqual(["unknown", "succeeded"]);
      expect(review.listEffects()).toEqual([initialPayload]);
    },
  );

  test("a refusal is not a failure when the lookup finds the operation", async () => {
    const review = await approveAndSend({}, (send) => {
      send.apply();
      sendBehaviors.answer(400)(send);
    });
    expect(await review.listOutcomes()).toEqual(["succeeded"]);
  });

  test("absent proves nothing while the first request is still in flight", async () => {
    const request = createDelayedRequest();
    const absent = { ...match, "/status": "absent" };
    const review = await approveAndSend(
      { lookup: { ...resources.site.definition.lookup, absent } },
      request.send,
    );
    expect((await review.runWorkflowAfter("7d")).execution).toMatchObject({
      status: "unknown",
      sends: 1,
    });
    request.applyEffect();
    await review.runWorkflowAfter("1h");
    expect(await review.listOutcomes()).toEqual(["unknown", "succeeded"]);
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test.each(["[]", "<h1>Sign in</h1>", "", '{"id":"another","status":"applied"}'])(
    "a lookup that responds 200 with '%s' settles nothing",
    async (body) => {
      const url = await startTestHttpServer((_, response) => response.end(body));
      const review = await approveAndSend(
        { lookup: { url: `${url}/{operationId}`, match } },
        sendBehaviors.drop,
      );
      await review.runWorkflowAfter("1h");
      expect(await review.listEvents("observed")).toMatchObject([
        { source: "send" },
        { source: "lookup" },
      ]);
      expect(await review.listOutcomes()).toEqual(["unknown"]);
    },
  );

  test("lookups back off to one an hour, and continue for days without growing the record", async () => {
    const review = await approveAndSend({ backoff: "10m" }, sendBehaviors.drop);
    const delaysInMinutes: number[] = [];
    while (delaysInMinutes.length < 52) {
      const { next } = (await runWorkflowCommand(getServices(), review.id, { type: "advance" }))
        .progress;
      const delayMs = (next.step === "wait" && next.timer?.ms) || 0;
      delaysInMinutes.push(delayMs / 60_000);
      await review.runWorkflowAfter(`${delayMs}ms`);
    }
    expect(delaysInMinutes).toEqual([10, 20, 40, ...Array(49).fill(60)]);
    expect(await review.listEvents("observed")).toHaveLength(2);
  });

  test("an operator can skip the backoff delay", async () => {
    const review = await approveAndSend({ backoff: "1h" }, sendBehaviors.commitAndDrop);
    await expectRefusal(clients.bot.reconcile(review.id), "forbidden");
    await clients.olga.reconcile(review.id);
    expect((await review.runWorkflow()).execution.status).toBe("succeeded");
  });

  test("reconciliation uses the destination as it was defined at the claim", async () => {
    const review = await approveAndSend({}, sendBehaviors.commitAndDrop);
    await configure({ destination: withoutLookup });
    expect((await review.runWorkflowAfter("1s")).execution.status).toBe("succeeded");
  });
});

describe("deduplication", () => {
  const deduplicatingDestination = { ...withoutLookup, deduplicatesFor: "1h", timeout: "10s" };

  test("the send is repeated under the same operation ID", async () => {
    let firstKey: unknown;
    const review = await approveAndSend(deduplicatingDestination, ({ response }) => {
      firstKey = response.req.headers["idempotency-key"];
      response.destroy();
    });
    expect((await review.runWorkflowAfter("3589s")).execution).toMatchObject({
      status: "succeeded",
      sends: 2,
    });
    expect(resources.site.listEffects(review.id)).toMatchObject([{ operationId: firstKey }]);
  });

  test.each([
    ["the deduplication window has ended", () => clock.advance("1h")],
    ["the request timeout exceeds the rest of the window", () => clock.advance("3591s")],
    ["the facts have changed", (review) => review.writeFacts(rescheduledFacts)],
    ["a reviewer has been revoked", () => updateGrants("fay", { roles: [] })],
  ])("nothing is sent again once %s", async (_, applyChange) => {
    const review = await approveAndSend(deduplicatingDestination, sendBehaviors.commitAndDrop);
    await applyChange(review);
    expect((await review.runWorkflowAfter("1s")).execution).toMatchObject({
      status: "unknown",
      sends: 1,
    });
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("the deduplication window starts at the first send", async () => {
    const review = await approveAndSend(
      deduplicatingDestination,
      sendBehaviors.drop,
      sendBehaviors.drop,
    );
    await review.runWorkflowAfter("40m");
    expect((await review.runWorkflowAfter("40m")).execution).toMatchObject({
      status: "unknown",
      sends: 2,
    });
  });

  test("a refusal of the resend does not settle the first send", async () => {
    const review = await approveAndSend(
      deduplicatingDestination,
      sendBehaviors.commitAndDrop,
      sendBehaviors.answer(422),
    );
    expect((await review.runWorkflowAfter("1s")).execution).toMatchObject({
      status: "unknown",
      sends: 2,
    });
  });
});

describe("fencing", () => {
  async function sendAndFence(
    onFence: (request: ReturnType<typeof createDelayedRequest>) => boolean,
  ) {
    const request = createDelayedRequest();
    const url = await startTestHttpServer(({ url = "" }, response) =>
      response.end(JSON.stringify({ id: url.slice(1), fenced: onFence(request) })),
    );
    const lookup = {
      ...resources.site.definition.lookup,
      absent: { ...match, "/status": "absent" },
    };
    const fence = {
      url: `${url}/{operationId}`,
      match: { "/id": "{operationId}", "/fenced": true },
    };
    const review = await approveAndSend({ lookup, fence, fenceAfter: "1m" }, request.send);
    expect((await review.runWorkflowAfter("59s")).execution.status).toBe("unknown");
    await review.runWorkflowAfter("2s");
    return review;
  }

  test("absent after the fence is a confirmed failure, which can be retried", async () => {
    const review = await sendAndFence(() => true);
    expect(await review.listOutcomes()).toEqual(["unknown", "failed"]);
    await clients.olga.retry(review.id);
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("a request that takes effect just before the fence has succeeded", async () => {
    const review = await sendAndFence((request) => {
      request.applyEffect();
      return true;
    });
    expect(await review.listOutcomes()).toEqual(["unknown", "succeeded"]);
  });

  test("a fence that is not confirmed settles nothing", async () => {
    expect(await (await sendAndFence(() => false)).listOutcomes()).toEqual(["unknown"]);
  });
});

describe("a refused connection", () => {
  const sendToClosedPort = async () => {
    const port = await findFreePort();
    return {
      port,
      review: await approveAndSend({
        url: `http://127.0.0.1:${port}/`,
        maxSends: 3,
        backoff: "1s",
      }),
    };
  };

  test("is retried with backoff, and is a failure at maxSends", async () => {
    const { review } = await sendToClosedPort();
    const getExecutionAfter = async (duration) =>
      (await review.runWorkflowAfter(duration)).execution;
    expect(await getExecutionAfter("999ms")).toMatchObject({ status: "running", sends: 1 });
    expect(await getExecutionAfter("1ms")).toMatchObject({ status: "running", sends: 2 });
    expect(await getExecutionAfter("1999ms")).toMatchObject({ status: "running", sends: 2 });
    expect(await getExecutionAfter("1ms")).toMatchObject({ status: "failed", sends: 3 });
  });

  test("is a failure once the approval is no longer valid", async () => {
    const { review } = await sendToClosedPort();
    await review.writeFacts(rescheduledFacts);
    expect((await review.runWorkflowAfter("1s")).execution).toMatchObject({
      status: "failed",
      sends: 1,
    });
  });

  test("leaves the outcome unknown if the worker of a later send crashes", async () => {
    const { review } = await sendToClosedPort();
    clock.advance("1s");
    await runWorkflowCommand(getServices(), review.id, {
      type: "start-send",
      sendId: "crashed-worker-send",
    });
    await review.runWorkflowAfter("1h");
    expect((await review.runWorkflowAfter("1h")).execution).toMatchObject({
      status: "unknown",
      sends: 2,
    });
  });
});

describe("operators", () => {
  test("an outcome that nothing can reconcile waits for an operator with evidence", async () => {
    const review = await approveAndSend(withoutLookup, sendBehaviors.commitAndDrop);
    expect((await review.runWorkflowAfter("1d")).execution).toMatchObject({
      status: "unknown",
      needsOperator: true,
    });
    const settlement = { status: "succeeded", evidence: "It is on the site." } as const;
    await expectRefusal(clients.bot.settle(review.id, settlement), "forbidden");
    await expectRefusal(
      clients.olga.settle(review.id, { ...settlement, evidence: " " }),
      "invalid",
      "/evidence",
    );
    await expectRefusal(clients.olga.retry(review.id), "conflict");
    expect((await clients.olga.settle(review.id, settlement)).execution).toMatchObject({
      status: "succeeded",
      settledBy: "olga",
      receipt: settlement.evidence,
    });
    expect(review.listEffects()).toEqual([initialPayload]);
  });

  test("after an operator settles as failed, running again requires a new round that shows the earlier attempt", async () => {
    const review = await approveAndSend(withoutLookup, sendBehaviors.drop);
    const { execution } = await clients.olga.settle(review.id, {
      status: "failed",
      evidence: "Not there.",
    });
    await expectRefusal(clients.olga.retry(review.id), "conflict", "new round");
    const next = await review.revise({});
    expect(next).toMatchObject({ round: 2, status: "pending" });
    expect(next.packet?.earlier).toMatchObject([
      { operationId: execution.operationId, settledBy: "olga", evidence: "Not there." },
    ]);
  });

  test("a confirmed failure is retried once, by an operator, under a new operation ID", async () => {
    const review = await approveAndSend({}, sendBehaviors.answer(422));
    const failedExecution = (await review.read()).execution;
    await expectRefusal(clients.bot.retry(review.id), "forbidden");
    await clients.olga.retry(review.id, { id: "r1" });
    const { execution } = await review.runWorkflow();
    await clients.olga.retry(review.id, { id: "r1" });
    await expectRefusal(clients.olga.retry(review.id), "already-used");
    await review.runWorkflow();
    expect(execution.operationId).not.toBe(failedExecution.operationId);
    expect(resources.site.listEffects(review.id)).toMatchObject([
      { operationId: execution.operationId },
    ]);
  });

  test("a retry checks the approval again", async () => {
    const review = await configureAndPropose({ policy: { ...listingPolicy, approvalLasts: "1h" } });
    review.onNextSend(sendBehaviors.answer(422));
    await review.approve();
    await review.runWorkflow();
    clock.advance("1h");
    await expectRefusal(clients.olga.retry(review.id), "expired");
  });

  test("a late receipt corrects a settlement, and stops the unsent successor", async () => {
    const review = await configureAndPropose({ destination: { ...withoutLookup, timeout: "1m" } });
    const sendReceived = new Promise((resolve) => review.onNextSend(resolve));
    await review.approve();
    const publishPromise = publishAction(getServices(), review.id);
    const { apply, response } = (await sendReceived) as { apply(); response };
    await review.runWorkflowAfter("1h");
    await clients.olga.settle(review.id, { status: "failed", evidence: "Not there." });
    await review.revise({ payload: rewordedPayload });
    await review.approve();

    apply();
    response.end("{}");
    await publishPromise;
    expect((await review.runWorkflow()).execution).toMatchObject({ status: "succeeded", round: 1 });
    expect(review.listEffects()).toEqual([initialPayload]);
  });
});

test("of many workers that publish concurrently, one sends", async () => {
  const review = await configureAndPropose();
  await review.approve();
  await Promise.all(Array.from({ length: 8 }, () => publishAction(getServices(), review.id)));
  expect(review.listEffects()).toEqual([initialPayload]);
});

describe("holds", () => {
  async function proposeAfterUnknownOutcome(operation, payload, firstSend = sendBehaviors.drop) {
    const first = await configureAndPropose({ destination: withoutLookup, operation });
    first.onNextSend(firstSend);
    await first.approve();
    await first.runWorkflow();
    const second = await proposeReview({ target: first.id, payload });
    await second.approve();
    return { first, second, secondExecution: (await second.runWorkflow()).execution };
  }

  test("an identical action waits while the outcome is unsettled, and runs once it has failed", async () => {
    const { first, second, secondExecution } = await proposeAfterUnknownOutcome({}, initialPayload);
    expect(secondExecution).toMatchObject({
      status: "none",
      waitingFor: expect.stringContaining(first.id),
    });
    await clients.olga.settle(first.id, { status: "failed", evidence: "Not there." });
    await second.runWorkflow();
    expect(first.listEffects()).toEqual([initialPayload]);
  });

  test("if the first succeeded after all, the identical review opens a round that says when it ran", async () => {
    const { first, second } = await proposeAfterUnknownOutcome(
      {},
      initialPayload,
      sendBehaviors.commitAndDrop,
    );
    await clients.olga.settle(first.id, { status: "succeeded", evidence: "It is there." });
    expect(await second.runWorkflow()).toMatchObject({
      round: 2,
      status: "pending",
      packet: { earlier: [{ status: "succeeded", at: (await first.read()).execution.claimedAt }] },
    });
    expect(first.listEffects()).toEqual([initialPayload]);
  });

  test("another action on the same target waits only where the operation is exclusive", async () => {
    expect((await proposeAfterUnknownOutcome({}, rewordedPayload)).secondExecution.status).toBe(
      "succeeded",
    );
    const { first, second, secondExecution } = await proposeAfterUnknownOutcome(
      { exclusive: true },
      rewordedPayload,
      sendBehaviors.commitAndDrop,
    );
    expect(secondExecution.waitingFor).toContain("the same target");
    await clients.olga.settle(first.id, { status: "succeeded", evidence: "It is there." });
    await second.runWorkflow();
    expect(first.listEffects()).toEqual([initialPayload, rewordedPayload]);
  });
});
