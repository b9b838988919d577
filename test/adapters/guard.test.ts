import { expect, onTestFinished, test, vi } from "vitest";
import { deriveId } from "../../client/gate/call.ts";
import { Countersign, guard, NothingHappened } from "../../client/index.ts";
import {
  admin,
  createProposer,
  editAndApprove,
  rita,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

const noWait = { timeout: 0 };
let orderCount = 0;

async function createFixture({ action, ...options }: any = {}) {
  const agent = await createProposer();
  const effects: any[] = [];
  const createGuardedRefund = (overrides = {}) =>
    guard(
      async (input: any, run) => {
        effects.push(input);
        return action ? action(input, run) : { refunded: input.cents };
      },
      {
        operation: "run",
        target: ({ order }) => order,
        client: agent.client,
        ...options,
        ...overrides,
      },
    );
  const input = { order: `A${++orderCount}`, cents: 42 };
  return { ...agent, effects, input, createGuardedRefund, refund: createGuardedRefund() };
}

test("the function runs once approved, and not before", async () => {
  const { refund, input, effects, waitForPendingReview, client } = await createFixture();
  const resultPromise = refund(input);
  const review = await waitForPendingReview();
  expect(effects).toEqual([]);
  await submitDecision(review);
  expect(await resultPromise).toMatchObject({ status: "succeeded", value: { refunded: 42 } });
  expect(effects).toEqual([input]);
  expect((await client.get(review.id)).execution.receipt).toEqual({ result: { refunded: 42 } });
});

test("the function receives its keys in the proposed order", async () => {
  const { refund, input, effects } = await createFixture({ operation: "free" });
  await refund({ ...input, keys: { tenant: 1, created: -1 } });
  expect(Object.keys(effects[0].keys)).toEqual(["tenant", "created"]);
});

test.each([
  ["Date", new Date(0)],
  ["URL", new URL("https://shop.example/")],
  [
    "Money",
    new (class Money {
      cents = 1;
      format() {}
    })(),
  ],
])("a %s in the input is refused before any review", async (name, value) => {
  const { refund, input, listReviews } = await createFixture();
  await expect(refund({ ...input, items: [{ value }] })).rejects.toThrow(
    `"value" is an instance of ${name}`,
  );
  expect(await listReviews()).toEqual([]);
});

test("a call that waits without onWaiting prints its review's link", async () => {
  const printError = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => printError.mockRestore());
  const { refund, input } = await createFixture();
  await refund(input, noWait);
  await refund(input, { timeout: 1000, onWaiting: () => true });
  expect(printError).not.toHaveBeenCalled();
  const resultPromise = refund(input);
  await expect.poll(() => printError.mock.calls.length).toBe(1);
  const { review } = await refund(input, noWait);
  await submitDecision(review);
  await resultPromise;
  expect(printError.mock.calls).toEqual([[expect.stringContaining(review.link)]]);
});

test.each([[({ order }) => order], [undefined]])(
  "3, 5, 3 ends at 3, in two requests each, with the target %s",
  async (target) => {
    const { createGuardedRefund, createClientWithFetch, input, effects } = await createFixture({
      operation: "free",
      target,
    });
    const requestedPaths: unknown[] = [];
    const client = createClientWithFetch((url, init) => {
      requestedPaths.push(new URL(url).pathname.split("/").at(-1));
      return fetch(url, init);
    });
    for (const cents of [3, 5, 3]) await createGuardedRefund({ client })({ ...input, cents });
    expect(effects.map(({ cents }) => cents)).toEqual([3, 5, 3]);
    expect(requestedPaths).toEqual(Array(3).fill(["calls", "outcome"]).flat());
  },
);

test("a call whose claim's reply is lost still runs, once", async () => {
  const { createGuardedRefund, env, input, effects, listReviews } = await createFixture({
    operation: "free",
  });
  let responseCount = 0;
  const client = new Countersign({
    url: env.COUNTERSIGN_URL,
    token: env.COUNTERSIGN_TOKEN,
    fetch: (url, init) =>
      fetch(url, init).then((response) =>
        ++responseCount === 1 ? Promise.reject(new Error("reset")) : response,
      ),
  });
  expect((await createGuardedRefund({ client })(input, { again: true })).status).toBe("succeeded");
  expect([effects, (await listReviews()).length]).toEqual([[input], 1]);
});

test("onWaiting sees each state once", async () => {
  const { refund, input } = await createFixture();
  const seenStatuses: string[] = [];
  await refund(input, { timeout: 300, onWaiting: ({ status }) => void seenStatuses.push(status) });
  expect(seenStatuses).toEqual(["pending"]);
});

test("identical calls share one review and one effect", async () => {
  const { refund, input, effects, waitForPendingReview, listReviews } = await createFixture();
  const resultPromises = Array.from({ length: 5 }, () => refund(input));
  await submitDecision(await waitForPendingReview());
  const statuses = (await Promise.all(resultPromises)).map(({ status }) => status).sort();
  expect(statuses).toEqual([...Array(4).fill("already-ran"), "succeeded"]);
  expect(await refund({ cents: 42, order: input.order })).toMatchObject({
    status: "already-ran",
    value: { refunded: 42 },
  });
  expect(effects).toHaveLength(1);
  expect(await listReviews()).toHaveLength(1);
});

test("again opens a new review each time, and a plain call joins the latest", async () => {
  const { refund, input, effects, client } = await createFixture({ operation: "free" });
  for (let runCount = 1; runCount <= 6; runCount += 1) {
    const { review } = await refund(input, { again: true });
    expect(await refund(input)).toMatchObject({ status: "already-ran", review: { id: review.id } });
    expect(effects).toHaveLength(runCount);
  }
  const { packet } = await client.get((await refund(input)).review.id);
  expect(packet!.action.description).toMatch(/follows review .*-5, .*carried out/);
});

test("after an edit, a repeated call reports what ran, who changed it and why", async () => {
  const { refund, input, effects } = await createFixture();
  const { review } = await refund(input, noWait);
  await rita.comment(review.id, { text: "Shipping is not refundable" });
  await editAndApprove(review, { payload: { ...input, cents: 30 } }, "Capped");
  for (const status of ["succeeded", "already-ran"]) {
    const result = await refund(input);
    expect(result).toMatchObject({
      status,
      value: { refunded: 30 },
      edited: { payload: { cents: 30 } },
    });
    expect(result.message).toMatch(/rita edited.*"cents":30.*not refundable.*Capped/);
  }
  expect(effects).toEqual([{ ...input, cents: 30 }]);
});

test.each([
  ["reject", "rejected", /Rejected by rita.*"Which order\?"/],
  ["answer", "answered", /rita answered.*"Which order\?"/],
  ["ask", "pending", /rita asks: "Which order\?".*\/reviews\//],
] as const)(
  "after %s nothing runs, and every call returns the reason",
  async (verdict, status, expectedMessage) => {
    const { refund, input, effects, listReviews } = await createFixture();
    await submitDecision((await refund(input, noWait)).review, verdict, "Which order?");
    for (const _ of [1, 2])
      expect(await refund(input, noWait)).toMatchObject({
        status,
        message: expect.stringMatching(expectedMessage),
      });
    expect(effects).toEqual([]);
    expect(await listReviews()).toHaveLength(1);
  },
);

test.each([
  ["the operation", { operation: "other" }],
  ["the target alone", { target: "B1" }],
  ["the arguments' target alone", { payload: { order: "B1", cents: 42 } }],
  ["the arguments to null", { payload: null }],
])("an edit of %s runs nothing and leaves the approval unclaimed", async (_, edit) => {
  const { refund, input, effects, client } = await createFixture();
  const { review } = await refund(input, noWait);
  const revised = await rita.revise(review.id, { digest: review.digest, ...edit });
  if (revised.status === "pending") await submitDecision(revised);
  expect((await refund(input)).status).toBe("refused");
  expect(effects).toEqual([]);
  expect((await client.get(review.id)).execution.claimable).toBe(true);
  expect((await admin.timeline(review.id)).events.at(-1)!.content).toMatch(/^Not run\./);
});

test("under one ID, other input needs a new approval, and after the run is refused", async () => {
  const { refund, input, effects, client } = await createFixture();
  const options = { id: "refund-by-id", ...noWait };
  await submitDecision((await refund(input, options)).review);
  const changed = await refund({ ...input, cents: 9000 }, options);
  expect(changed.status).toBe("pending");
  expect((await client.get(options.id)).revision).toBe(2);
  await submitDecision(changed.review);
  expect((await refund({ ...input, cents: 9000 }, options)).status).toBe("succeeded");
  expect((await refund(input, options)).status).toBe("refused");
  expect(effects).toEqual([{ ...input, cents: 9000 }]);
});

test("after an edit, the message warns against repeating the call, except while it is pending", async () => {
  const { refund, input } = await createFixture();
  const { review } = await refund(input, noWait);
  const payload = { ...input, cents: 30 };
  const revised = await rita.revise(review.id, { digest: review.digest, payload });
  const pendingResult = await refund(input, noWait);
  expect(pendingResult).toMatchObject({ status: "pending", edited: { payload } });
  expect(pendingResult.message).not.toMatch(/not repeat/i);
  await submitDecision(revised);
  expect((await refund(input)).message).toMatch(/not repeat/i);
});

test("an incomplete call is not run again, except under a new review that shows it", async () => {
  const { refund, input, effects, client } = await createFixture({
    action: () => Promise.reject(new Error("timeout")),
  });
  await submitDecision((await refund(input, noWait)).review);
  const { review } = await refund(input, noWait);
  await admin.settle(review.id, { status: "incomplete", evidence: "One of two entries" });

  expect(await refund(input, { ...noWait, id: review.id })).toMatchObject({
    status: "incomplete",
    message: expect.stringMatching(/some effects may remain.*not run again/),
  });
  const repeat = await refund(input, noWait);
  expect(repeat).toMatchObject({
    status: "pending",
    message: expect.stringContaining("some effects may remain"),
  });
  expect((await client.get(repeat.review.id)).packet?.earlier).toMatchObject([
    { status: "incomplete" },
  ]);
  expect(effects).toEqual([input]);
});

test("when an attempt settled as failed proves to have succeeded, its revision is not reported as run", async () => {
  const { refund, input, effects, client } = await createFixture({
    action: () => Promise.reject(new Error("timeout")),
  });
  const options = { id: "given-up", ...noWait };
  const revision = { ...input, cents: 9000 };
  await submitDecision((await refund(input, options)).review);
  await refund(input, options);
  const { operationId } = (await client.get(options.id)).execution;
  await admin.settle(options.id, { status: "failed", evidence: "Not in the books" });
  await refund(revision, options);
  await admin.settle(options.id, { operationId, status: "succeeded", evidence: "Booked late" });

  expect(await refund(revision, options)).toMatchObject({
    status: "refused",
    message: expect.stringMatching(/did not run.*"cents":42.*took effect after all/),
  });
  expect((await refund(input, options)).status).toBe("already-ran");
  expect(effects).toEqual([input]);
});

test.each([
  [undefined, "already-ran"],
  ["to-be-erased", "refused"],
])("after an erasure, a repeat under the ID %s is %s", async (id, status) => {
  const { refund, input, effects } = await createFixture({ operation: "free" });
  await admin.erase((await refund(input, { id })).review.id);
  const repeat = await refund(input, { id });
  expect(repeat).toMatchObject({ status, message: expect.stringContaining("been erased") });
  expect(effects).toHaveLength(1);
});

test("a derived ID is not a hash that a reader can recompute, and one from 0.1.0 is still joined", async () => {
  const { refund, input, effects, client } = await createFixture({ operation: "free" });
  const { review } = await refund(input);
  const { target, packet } = await client.get(review.id);
  const principalId = (await client.me()).principal.id;
  const deriveUnkeyedId = async (payload) =>
    `${await deriveId("free", [principalId, undefined, target, payload])}-1`;
  expect(review.id).not.toBe(await deriveUnkeyedId(packet!.action.payload));

  const payload = { ...input, cents: 7 };
  const id = await deriveUnkeyedId(payload);
  await refund(payload, { id });
  expect(await refund(payload)).toMatchObject({ status: "already-ran", review: { id } });
  expect(effects).toHaveLength(2);
});

test("input that is changed while the call waits does not reach the function", async () => {
  const { refund, input, effects, waitForPendingReview } = await createFixture();
  const resultPromise = refund(input);
  const review = await waitForPendingReview();
  input.cents = 9000;
  await submitDecision(review);
  await resultPromise;
  expect(effects).toMatchObject([{ cents: 42 }]);
});

test("a function that throws is unknown, and no repeated call runs it again", async () => {
  const { refund, input, effects, client } = await createFixture({
    operation: "free",
    action: () => Promise.reject(new Error("socket hang up")),
  });
  for (const options of [{}, {}, { again: true }]) {
    const { status, message, review } = await refund(input, options);
    expect([status, (await client.get(review.id)).execution.status]).toEqual([
      "unknown",
      "unknown",
    ]);
    expect(message).toMatch(/socket hang up.*Do not retry/);
  }
  expect((await refund(input, { id: "another-review", ...noWait })).status).toBe("pending");
  expect(effects).toHaveLength(1);
});

test("NothingHappened is a failure, which an operator may retry", async () => {
  let isDown = true;
  const { refund, input } = await createFixture({
    operation: "free",
    action: async () => (isDown ? Promise.reject(new NothingHappened("Declined")) : "done"),
  });
  const { status, review } = await refund(input);
  expect([status, (await refund(input)).status]).toEqual(["failed", "failed"]);
  isDown = false;
  await admin.retry(review.id);
  expect(await refund(input)).toMatchObject({ status: "succeeded", value: "done" });
});

test.each([
  ["succeeded", async () => ({ id: "re_1" })],
  ["failed", () => Promise.reject(new NothingHappened("Fenced"))],
  ["unknown", async () => undefined],
  ["unknown", async () => []],
  ["unknown", () => Promise.reject(new Error("The lookup is down"))],
])("a lookup leaves an unknown outcome %s (%#)", async (status, lookup) => {
  const { refund, createGuardedRefund, input, effects, client } = await createFixture({
    operation: "free",
    action: () => Promise.reject(new Error("timeout")),
  });
  const { review } = await refund(input);
  expect((await createGuardedRefund({ lookup })(input)).status).toBe(status);
  expect((await client.get(review.id)).execution.status).toBe(status);
  expect(effects).toHaveLength(1);
});

const circular: any = {};
circular.self = circular;

test.each([
  ["too large", "x".repeat(2_000_000)],
  ["circular", circular],
  ["a bigint", 1n],
  ["a lone surrogate", "\ud83d"],
  ["too deep", JSON.parse("[".repeat(99) + "]".repeat(99))],
])("a result that is %s is still a success", async (_, value) => {
  const { refund, input } = await createFixture({ operation: "free", action: () => value });
  const result: any = await refund(input);
  expect(result.value).toBe(value);
  expect(await refund(input)).toMatchObject({
    status: "already-ran",
    message: expect.stringContaining("not recorded"),
  });
});

test("record: false keeps a result out of the record", async () => {
  const { refund, input, client } = await createFixture({
    operation: "free",
    record: false,
    action: () => "sk_secret",
  });
  const { review } = await refund(input);
  expect(JSON.stringify(await client.record(review.id))).not.toContain("sk_secret");
});

test.each([1, 2])(
  "nothing runs if request %i of an approved call cannot be sent",
  async (failingRequest) => {
    const { refund, createGuardedRefund, createClientWithFetch, input, effects } =
      await createFixture();
    await submitDecision((await refund(input, noWait)).review);
    let requestCount = 0;
    const client = createClientWithFetch((url, init) =>
      ++requestCount === failingRequest ? Promise.reject(new Error("down")) : fetch(url, init),
    );
    await expect(createGuardedRefund({ client })(input)).rejects.toMatchObject({
      code: "unreachable",
    });
    expect(effects).toEqual([]);
  },
);

test("a lost report is retried", async () => {
  const { createGuardedRefund, createClientWithFetch, input, effects, listReviews } =
    await createFixture({ operation: "free" });
  let reportCount = 0;
  const client = createClientWithFetch((url, init) =>
    new URL(url).pathname.endsWith("/outcome") && ++reportCount === 1
      ? Promise.reject(new Error("down"))
      : fetch(url, init),
  );
  await createGuardedRefund({ client })(input);
  expect(await listReviews()).toMatchObject([{ execution: { status: "succeeded" } }]);
  expect([reportCount, effects.length]).toEqual([2, 1]);
});

test("a report that is refused still returns the value to the caller", async () => {
  const { refund, input, name } = await createFixture({
    operation: "free",
    action: () => admin.admin.revokePrincipal(name).then(() => "done"),
  });
  expect(await refund(input)).toMatchObject({
    value: "done",
    message: expect.stringContaining("report was lost"),
  });
});

test("a call resumes waiting when a context change invalidates its claim", async () => {
  await admin.putContext("stock", 1);
  const describeRefund = () => ({ contexts: [{ key: "stock", reason: "It decides." }] });
  const { createGuardedRefund, createClientWithFetch, input, effects, waitForPendingReview } =
    await createFixture({ describe: describeRefund });
  const client = createClientWithFetch(async (url, init) => {
    const { after, wait } = JSON.parse(String(init?.body));
    if (after && !wait) await admin.putContext("stock", 2);
    return fetch(url, init);
  });
  const resultPromise = createGuardedRefund({ client })(input);
  await submitDecision(await waitForPendingReview());
  const secondRound = await waitForPendingReview(({ round }) => round === 2);
  expect(effects).toEqual([]);
  await submitDecision(secondRound);
  expect((await resultPromise).status).toBe("succeeded");
});

test("an ID that is another proposer's is refused", async () => {
  const [owner, other] = [await createFixture(), await createFixture()];
  await owner.refund(owner.input, { id: "taken", ...noWait });
  await expect(other.refund(owner.input, { id: "taken" })).rejects.toMatchObject({
    code: "conflict",
  });
});

test("an operation that Countersign sends itself is refused immediately", async () => {
  const { refund, input } = await createFixture({ operation: "sent" });
  expect(await refund(input)).toMatchObject({
    status: "refused",
    message: expect.stringContaining("type caller"),
  });
});
