import { generateKeyPairSync } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { signDecision, submitDecision } from "../../client/signals.ts";
import { runTemporalCli, startListingFixture } from "./signing-fixture.ts";

let site;
let stack;
let bot;
let fay;
let cal;

beforeAll(async () => {
  ({ site, stack, bot, fay, cal } = await startListingFixture());
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const buildDecision = ({ digest }, role = "facts", verdict = "approve") => ({
  id: `${role}-${verdict}`,
  digest,
  role,
  verdict,
});
async function proposeReview(id) {
  const review = await bot.propose({ id, operation: "publish", target: id, payload: "14:00" });
  await expect.poll(() => stack.getWorkflowHandle(id).query("review")).toMatchObject({ round: 1 });
  return review;
}

test("two Updates approve and publish once, and a late one starts the finished workflow again", async () => {
  const review = await proposeReview("both");
  const results = await Promise.all([
    submitDecision(fay, "both", buildDecision(review)),
    submitDecision(fay, "both", buildDecision(review)),
    submitDecision(cal, "both", buildDecision(review, "copy")),
  ]);
  expect(results).toEqual(Array(3).fill({ counted: true }));
  expect(await stack.getWorkflowHandle("both").result()).toMatchObject({ execution: "succeeded" });

  const result = await submitDecision(fay, "both", buildDecision(review, "facts", "reject"));
  const { counted, code, why } = await bot.decision("both", "facts-reject");
  expect(result).toEqual({ counted, code, why });
  expect(result).toMatchObject({ counted: false, code: "already-used" });
  expect(site.listEffects("both")).toHaveLength(1);
});

test("the Update that ends the run is answered, also through Temporal's CLI", async () => {
  const review = await proposeReview("last");
  const message = await signDecision(fay, "last", buildDecision(review, "facts", "reject"));
  const output = await runTemporalCli(
    stack,
    ...["workflow", "update", "execute", "--workflow-id", "review/last", "--name", "decide"],
    ...["--input", JSON.stringify(message), "--output", "json"],
  );
  expect(JSON.parse(output).result).toEqual({ counted: true });
  expect(await stack.getWorkflowHandle("last").result()).toMatchObject({ status: "rejected" });
});

test("an Update is answered by the run that continues as new", async () => {
  const first = await proposeReview("revised");
  const { runId } = await stack.getWorkflowHandle("revised").describe();
  await stack.stopWorker();
  await bot.revise("revised", { digest: first.digest, payload: "15:00" });
  const message = await signDecision(fay, "revised", buildDecision(first));
  const result = stack
    .getWorkflowHandle("revised")
    .executeUpdate("decide", { args: [message.jws] });
  await stack.startWorker();
  expect(await result).toMatchObject({ counted: false, code: "stale" });

  const firstRun = stack.services.temporal.workflow.getHandle("review/revised", runId);
  await expect.poll(async () => (await firstRun.describe()).status.name).toBe("CONTINUED_AS_NEW");
  const { events } = await firstRun.fetchHistory();
  expect(
    events.filter((event) => event.workflowExecutionUpdateCompletedEventAttributes),
  ).toHaveLength(1);
});

test("a decision that does not count says why, and writes no event", async () => {
  const review = await proposeReview("refused");
  const decision = buildDecision(review);
  const forger = { ...fay, key: generateKeyPairSync("ed25519").privateKey };
  const executeUpdate = (...args) =>
    stack.getWorkflowHandle("refused").executeUpdate("decide", { args });
  expect(
    await Promise.all([
      executeUpdate(),
      executeUpdate({ ...decision, principal: "fay" }),
      executeUpdate("a.b.c"),
      submitDecision(forger, "refused", decision),
      submitDecision(fay, "refused", buildDecision(review, "copy")),
    ]),
  ).toEqual(
    [...Array(4).fill("unauthenticated"), "forbidden"].map((code) => ({
      counted: false,
      code,
      why: expect.stringMatching(/JWS|copy/),
    })),
  );
  const { events } = await bot.timeline("refused");
  expect(events.filter(({ event }) => event.type === "decided")).toEqual([]);
});

test("the helper throws for an unknown review, and when no worker answers", async () => {
  const decision = buildDecision(await proposeReview("unanswered"));
  await expect(submitDecision(fay, "absent", decision)).rejects.toMatchObject({
    code: "not-found",
  });
  await stack.stopWorker();
  await expect(submitDecision(fay, "unanswered", decision, { timeout: 300 })).rejects.toMatchObject(
    { code: "timeout" },
  );
  await stack.startWorker();
  expect(await submitDecision(fay, "unanswered", decision)).toEqual({ counted: true });
});
