import { afterAll, beforeAll, expect, test } from "vitest";
import { signalDecision, signDecision } from "../../client/signals.ts";
import { signalReview } from "../../workflows/dispatch.ts";
import { startListingFixture } from "./signing-fixture.ts";

let site;
let stack;
let bot;
let fay;
let cal;

beforeAll(async () => {
  ({ site, stack, bot, fay, cal } = await startListingFixture());
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const proposeReview = (id) =>
  bot.propose({ id, operation: "publish", target: id, payload: "14:00" });
const sendSignal = (id, name, message?) => signalReview(stack.services.temporal, id, name, message);
const listHistoryEvents = async (id, kind) =>
  (await stack.getWorkflowHandle(id).fetchHistory()).events.filter(
    (event) => event[`${kind}EventAttributes`],
  );

async function approveReview({ id, digest }) {
  await fay.countersign.decide(id, { digest, role: "facts", verdict: "approve" });
  await cal.countersign.decide(id, { digest, role: "copy", verdict: "approve" });
}

test("a forged publish hint reaches the claim, which sends nothing", async () => {
  await proposeReview("forged");
  await sendSignal("forged", "decision", { publishWithin: 10_000 });
  await expect.poll(() => listHistoryEvents("forged", "activityTaskCompleted")).toHaveLength(1);
  expect(await stack.getWorkflowHandle("forged").query("review")).toMatchObject({
    status: "pending",
    execution: "none",
  });
  expect(site.listEffects("forged")).toEqual([]);
});

test("a signed rejection that is queued with the publish hint is recorded first", async () => {
  await stack.stopWorker();
  const review = await proposeReview("stopped");
  await approveReview(review);
  const rejection = { id: "no", digest: review.digest, role: "copy", verdict: "reject" } as const;
  await sendSignal("stopped", "decision", await signDecision(cal, "stopped", rejection));
  await stack.startWorker();
  expect(await stack.getWorkflowHandle("stopped").result()).toMatchObject({ status: "rejected" });
  expect(site.listEffects("stopped")).toEqual([]);
});

test("a slow send shows as running, and every signal during it is recorded", async () => {
  await stack.admin.admin.applyConfiguration({
    ...(await stack.admin.admin.getConfiguration()),
    destinations: { site: { ...site.definition, timeout: "55s" } },
  });
  let finishSend;
  site.onNextSend("slow", ({ apply, response }) => {
    finishSend = () => [apply(), response.end("{}")];
  });
  const review = await proposeReview("slow");
  await approveReview(review);
  const getExecutionAttribute = async () =>
    (await stack.getWorkflowHandle("slow").describe()).searchAttributes.CountersignExecution;
  await expect.poll(getExecutionAttribute).toEqual(["running"]);

  const lateRejection = { digest: review.digest, role: "copy", verdict: "reject" } as const;
  expect(await signalDecision(cal, "slow", lateRejection)).toMatchObject({ code: "already-used" });
  expect((await bot.get("slow")).execution.status).toBe("running");
  finishSend();
  expect(await stack.getWorkflowHandle("slow").result()).toMatchObject({ execution: "succeeded" });
  expect(site.listEffects("slow")).toHaveLength(1);
});
