import { expect, test } from "vitest";
import { signalReview } from "../../workflows/dispatch.ts";
import { reviewWorkflowType, taskQueue } from "../../workflows/messages.ts";
import { initialPayload } from "../support/scenario.ts";
import { setUpStack } from "./stack-fixture.ts";

const { configureAndPropose, getTemporalClient, resources } = setUpStack();

const sendHint = (id, progress, cause = "test") =>
  signalReview(getTemporalClient(), id, "updated", { cause, progress });
const listEvents = async (review, kind) =>
  (await review.fetchRunHistories())
    .flat()
    .flatMap((event) => event[`${kind}EventAttributes`] ?? []);
const waitForRecord = (review) =>
  expect.poll(async () => (await listEvents(review, "markerRecorded")).length).toBeGreaterThan(0);

async function proposeAndQuery(options?) {
  const review = await configureAndPropose(options, { contexts: [] });
  await review.waitForProgress({ status: "pending" });
  return { review, progress: await review.getWorkflowHandle().query("review") };
}

async function expectAwaitedRoles(review, awaiting) {
  await review.waitForProgress({ status: "pending", awaiting });
  const { searchAttributes } = await review.getWorkflowHandle().describe();
  expect(searchAttributes).toMatchObject({
    CountersignStatus: ["pending"],
    CountersignAwaiting: awaiting,
  });
}

test("a forged hint approves nothing, and is corrected", async () => {
  const { review, progress } = await proposeAndQuery();
  await sendHint(review.id, { ...progress, status: "approved", awaiting: ["nobody"] });
  await waitForRecord(review);
  const upserts = await listEvents(review, "upsertWorkflowSearchAttributes");
  expect(upserts).toHaveLength(2);
  await expectAwaitedRoles(review, ["facts", "copy"]);
  expect(review.listEffects()).toEqual([]);
});

test("a hint that arrives after a later one is corrected", async () => {
  const { review, progress } = await proposeAndQuery();
  await review.approve("fay");
  await expectAwaitedRoles(review, ["copy"]);
  await sendHint(review.id, progress);
  await waitForRecord(review);
  await expectAwaitedRoles(review, ["copy"]);
});

test("a hint neither revives a finished review nor invents one", async () => {
  const { review, progress } = await proposeAndQuery();
  await review.decide("fay", "reject");
  await review.getWorkflowHandle().result();
  await sendHint(review.id, progress, "propose");
  expect(await review.getWorkflowHandle().result()).toMatchObject({ status: "rejected" });

  await sendHint("invented", { ...progress, id: "invented" }, "propose");
  await expect(getTemporalClient().workflow.getHandle("review/invented").result()).rejects.toThrow(
    "Workflow execution failed",
  );
});

test("a link that the worker would not give is replaced", async () => {
  const { review, progress } = await proposeAndQuery();
  await review.getWorkflowHandle().terminate();
  await sendHint(review.id, { ...progress, link: "https://other.example/" }, "propose");
  await waitForRecord(review);
  await review.waitForProgress({ link: progress.link });
});

test("a run whose input has no round takes it from the ledger, as its replay must", async () => {
  const { review, progress } = await proposeAndQuery();
  const { typedSearchAttributes } = await review.getWorkflowHandle().describe();
  await review.getWorkflowHandle().terminate();
  await getTemporalClient().workflow.signalWithStart(reviewWorkflowType, {
    workflowId: review.getWorkflowHandle().workflowId,
    taskQueue,
    args: [{ cause: "new-round" }],
    signal: "decision",
    signalArgs: [{ progress }],
    typedSearchAttributes: typedSearchAttributes
      .getAll()
      .filter(({ key }) => key.name.startsWith("Countersign")),
  });
  await waitForRecord(review);
});

test("a malformed hint is ignored, and fails no workflow task", async () => {
  const { review, progress } = await proposeAndQuery();
  // Too deep to be copied from the workflow's thread to a sink.
  const nestedArray = JSON.parse("[".repeat(7000) + "]".repeat(7000));
  const overrides = [
    { digest: nestedArray },
    { next: { step: "wait", other: nestedArray } },
    { next: { step: "wait", timer: { ms: 60_000, reason: "", other: nestedArray } } },
    { asOf: "today, when the CFO approved it" },
    { next: { step: "done" } },
    { next: { step: "wait", timer: { ms: 1e300, reason: "" } } },
    { next: { step: "wait", timer: null } },
    { status: "rejected" },
    { round: 2 },
    { id: "other" },
    { awaiting: [{}] },
    { awaiting: ["\0"] },
    { decisions: [null] },
    { decisions: [{ principal: { toString: 1 } }] },
    { summary: 7 },
    { link: "javascript:alert(1)" },
    { need: { kind: "failed" } },
  ];
  for (const override of overrides) {
    const recordCount = (await listEvents(review, "markerRecorded")).length;
    await sendHint(review.id, { ...progress, ...override });
    await expect.poll(() => listEvents(review, "markerRecorded")).toHaveLength(recordCount + 1);
  }
  expect(await listEvents(review, "upsertWorkflowSearchAttributes")).toEqual([]);
  await review.approve();
  expect(await review.getWorkflowHandle().result()).toMatchObject({ execution: "succeeded" });
  expect(await listEvents(review, "workflowTaskFailed")).toEqual([]);
  expect(review.listEffects()).toEqual([initialPayload]);
});

// These change the configuration, whose fan-out would add a `record` activity to the tests above.

test("the server's hints are verified, and leave nothing due for the sweep", async () => {
  const { review } = await proposeAndQuery({ policy: { decideWithin: "1d" } });
  await review.approve("fay");
  await expectAwaitedRoles(review, ["copy"]);
  const { due_at } = await resources.stack.services.ledger.db
    .selectFrom("reviews")
    .select("due_at")
    .where("id", "=", review.id)
    .executeTakeFirst();
  expect(due_at).toBeGreaterThan(Date.now() + 3_600_000);
});

test("a round expires although a hint has removed its timer", async () => {
  const { review, progress } = await proposeAndQuery({ policy: { decideWithin: "8s" } });
  await sendHint(review.id, { ...progress, next: { step: "wait" } });
  expect(await review.getWorkflowHandle().result()).toMatchObject({ status: "expired" });
});
