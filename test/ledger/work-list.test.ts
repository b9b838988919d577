import { afterEach, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal, initialFacts, sendBehaviors } from "../support/scenario.ts";

const { clients, clock, resources, configureAndPropose, updateGrants } = setUpLedger();
const noCounts = { unknown: 0, failed: 0, blocked: 0, unsent: 0 };
const evidence = "The site's log says so.";

const listKinds = async () =>
  (await clients.olga.getWorkList()).items.map(({ review, task }) => [review.id, task.kind]);

/** Approves a review, and runs its first send with `behavior`. */
async function runSend(behavior, options = {}) {
  const review = await configureAndPropose(options);
  if (behavior) review.onNextSend(behavior);
  await review.approve();
  await review.runWorkflow();
  return review;
}

// Each test must empty the list with the commands that an operator has.
afterEach(async () => {
  expect(await clients.olga.getWorkList()).toMatchObject({ counts: noCounts, items: [] });
});

test("a success, a pending review and a failure that its claimant reported need no operator", async () => {
  await runSend(undefined);
  await configureAndPropose();
  const claimed = await runSend(undefined, { destination: callerDestination });
  const { operationId } = await claimed.claim();
  expect(await listKinds()).toEqual([]);
  await clients.bot.report(claimed.id, { operationId, status: "failed" });
  expect(await clients.olga.getWorkItem(claimed.id)).not.toHaveProperty("task");
});

test("an unknown outcome says where to look, for what, and the latest lookup and the next", async () => {
  const absent = { "/id": "{operationId}", "/status": "absent" };
  const lookup = { ...resources.site.definition.lookup, absent };
  const review = await runSend(sendBehaviors.answer(202), {
    destination: { lookup, backoff: "1m" },
  });
  await review.runWorkflowAfter("1m");
  const { operationId } = (await review.runWorkflowAfter("2m")).execution;
  expect((await clients.olga.getWorkItem(review.id)).task).toMatchObject({
    kind: "unknown",
    destination: "site",
    lastSend: { evidence: "HTTP 202: {}" },
    lookAt: expect.stringContaining(`PUT ${resources.site.url}/listings/${review.id}`),
    lookFor: expect.stringContaining(`Idempotency-Key: ${operationId}`),
    lastLookup: {
      at: new Date(clock.now()).toISOString(),
      finding: "Not found, but it may still arrive",
    },
    nextLookupAt: clock.getTimeAfter("4m"),
    settlementWarning: expect.stringContaining("accepted this request"),
  });

  await clients.olga.settle(review.id, { status: "failed", evidence });
  expect(await listKinds()).toEqual([]);
  await clients.olga.settle(review.id, { status: "succeeded", evidence });
  expect(await review.getExecutionStatus()).toBe("succeeded");
});

test("without a lookup, reconciliation is neither offered nor announced", async () => {
  const review = await runSend(sendBehaviors.drop, { destination: { lookup: undefined } });
  const { review: view, task } = await clients.olga.getWorkItem(review.id);
  expect(view.you.may).toEqual(["comment", "settle"]);
  expect(task?.nextLookupAt).toBeUndefined();
  await expectRefusal(clients.olga.reconcile(review.id), "conflict", "no lookup");
  await clients.olga.settle(review.id, { status: "incomplete", evidence });
});

test("a failure leaves when it is retried, revised, withdrawn or erased", async () => {
  const page = `<!DOCTYPE html><style>${"p { margin: 0 } ".repeat(400)}</style><h1>Forbidden</h1>${"<p>Try later.</p>".repeat(200)}`;
  const reviews = await Array.fromAsync([1, 2, 3, 4], () =>
    runSend(({ response }) => response.writeHead(403).end(page)),
  );
  const firstPage = await clients.olga.getWorkList({ limit: 3 });
  const secondPage = await clients.olga.getWorkList({ after: firstPage.next ?? "" });
  expect([firstPage.counts, secondPage.next]).toEqual([{ ...noCounts, failed: 4 }, null]);
  expect([...firstPage.items, ...secondPage.items].map(({ review }) => review.id)).toEqual(
    reviews.map(({ id }) => id),
  );
  expect(firstPage.items[0]?.task.lastSend?.evidence).toMatch(
    /^HTTP 403: Forbidden Try later\..{100,180}…$/,
  );
  expect((await clients.olga.getWorkList({ kind: "unknown" })).items).toEqual([]);

  const [retried, revised, withdrawn, erased] = reviews;
  await clients.olga.retry(retried.id);
  await revised.revise({});
  await clients.olga.withdraw(withdrawn.id);
  await clients.admin.erase(erased.id);
});

test("a review is blocked while its context is deleted", async () => {
  const review = await configureAndPropose();
  await clients.bot.deleteContext(review.key);
  await review.runWorkflow();
  expect((await clients.olga.getWorkList()).items).toMatchObject([
    { task: { kind: "blocked", advice: expect.stringContaining(review.key) } },
  ]);
  await review.writeFacts(initialFacts);
  expect(await listKinds()).toEqual([]);
  await review.runWorkflow();
});

test("an approved action is blocked once its proposer loses the permission", async () => {
  const review = await runSend(undefined, { destination: callerDestination });
  await updateGrants("bot", { proposes: ["other"] });
  await review.runWorkflow();
  expect(await listKinds()).toContainEqual([review.id, "blocked"]);
  await clients.olga.withdraw(review.id);
});

test("an unreachable destination gives the cause, the next try and the true count", async () => {
  const url = `http://127.0.0.1:${await findFreePort()}/{target}`;
  const review = await runSend(undefined, { destination: { url, lookup: undefined } });
  await review.runWorkflowAfter("1m");
  await review.runWorkflowAfter("1m");
  expect((await clients.olga.getWorkList()).items).toMatchObject([
    {
      review: { execution: { sends: 3, nextSendAt: expect.any(String) } },
      task: { kind: "unsent", lastSend: { evidence: expect.stringContaining("ECONNREFUSED") } },
    },
  ]);
  await clients.olga.withdraw(review.id);
});

test("only an operator of the operation sees its tasks and counts", async () => {
  const review = await runSend(sendBehaviors.drop);
  await updateGrants("sam", { operates: ["refund"] });
  for (const principalId of ["sam", "rita", "bot"] as const)
    expect(await clients[principalId].getWorkList()).toEqual({
      counts: noCounts,
      items: [],
      next: null,
      operations: [],
    });
  await expectRefusal(clients.rita.getWorkItem(review.id), "forbidden");
  await expectRefusal(clients.sam.getWorkItem(review.id), "not-found");
  await clients.olga.settle(review.id, { status: "succeeded", evidence });
});
