import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { signalOverdueReviews } from "../../activities/wake-ups.ts";
import { executeCommand } from "../../ledger/index.ts";
import { BurstDetector } from "../../server/burst-detector.ts";
import { SignalDispatcher } from "../../server/signal-dispatcher.ts";
import { payloadConverter } from "../../workflows/payload-converter.ts";
import { startListingFixture } from "./signing-fixture.ts";

let site;
let stack;
let dispatcher;

beforeAll(async () => {
  ({ site, stack } = await startListingFixture());
  await stack.stopWorker();
});
beforeEach(() => {
  dispatcher = new SignalDispatcher(stack.services);
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const buildCommitted = (name = "site") => ({ state: { round: { destination: { name } } } });
const enqueueProposal = (review, destination?) =>
  dispatcher.enqueueSignal(review, { type: "propose", body: {} }, buildCommitted(destination));
const enqueueApproval = (review, role) =>
  dispatcher.enqueueSignal(
    review,
    { type: "decide", body: { role, verdict: "approve" } },
    buildCommitted(),
  );

/** Returns each signal in the workflow's history: its name, then each payload's cause or role. */
async function listSignals(review) {
  await dispatcher.drain();
  const { events } = await stack.services.temporal.workflow
    .getHandle(`review/${review}`)
    .fetchHistory();
  return events
    .flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? [])
    .map(({ signalName, input }) => [
      signalName,
      ...input.payloads.map(payloadConverter.fromPayload).map(({ cause, role }) => cause ?? role),
    ]);
}

test("each request is a signal of its own, in the order of its review's commits", async () => {
  const reviews = ["first", "second"];
  for (const review of reviews) enqueueProposal(review);
  for (const role of ["facts", "copy"]) for (const review of reviews) enqueueApproval(review, role);
  for (const review of reviews)
    expect(await listSignals(review)).toEqual([
      ["updated", "propose"],
      ["decision", "facts"],
      ["decision", "copy"],
    ]);
});

test("a burst of proposals lowers the priority of its destination's workflows, and no other's", async () => {
  for (let index = 0; index < 25; index += 1) enqueueProposal(`burst-${index}`, "busy");
  enqueueProposal("single", "quiet");
  await dispatcher.drain();
  const priorityKeys = await Array.fromAsync(["burst-0", "burst-24", "single"], async (review) => {
    const { priority } = await stack.services.temporal.workflow
      .getHandle(`review/${review}`)
      .describe();
    return priority?.priorityKey || undefined;
  });
  expect(priorityKeys).toEqual([undefined, 4, undefined]);
});

test("the sweep starts a lost workflow at the default priority", async () => {
  const { ledger, temporal } = stack.services;
  const body = { id: "lost", operation: "publish", target: "lost", payload: {} };
  await executeCommand(ledger, "lost", { type: "propose", sender: "bot", body });
  const laterLedger = { ...ledger, now: () => Date.now() + 10_000 };
  await signalOverdueReviews({ ...stack.services, ledger: laterLedger });
  const { priority } = await temporal.workflow.getHandle("review/lost").describe();
  expect(priority?.priorityKey || undefined).toBeUndefined();
});

test("a backlog of proposals makes the server drop proposals' signals, and no decision's", async () => {
  const signalNames: string[] = [];
  const temporal = {
    withDeadline: (_, call) => call(),
    workflow: { signalWithStart: async (_, { signal }) => signalNames.push(signal) },
  };
  dispatcher = new SignalDispatcher({ ...stack.services, temporal });
  for (let index = 0; index < 1100; index += 1) enqueueProposal(`import-${index}`);
  enqueueApproval("earlier", "facts");
  await dispatcher.drain();
  expect(signalNames).toEqual([...Array(1000).fill("updated"), "decision"]);
});

test("a destination's burst ends once its proposals have slowed", () => {
  const bursts = new BurstDetector();
  for (let index = 0; index < 1000; index += 1) bursts.addProposal("site", 0);
  expect(bursts.addProposal("site", 5000)).toBe(true);
  expect(bursts.addProposal("site", 10_000)).toBe(false);
});
