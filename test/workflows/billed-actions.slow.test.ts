import { afterAll, beforeAll, expect, test } from "vitest";
import { signalOverdueReviews } from "../../activities/wake-ups.ts";
import { listDuePulls, pullContextIfWatched } from "../../ledger/index.ts";
import { startDestination } from "../support/destination.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { startStack } from "../support/stack.ts";

// The counts that docs/sizing.md gives. They come from the Temporal server's own metric.

const dayMs = 86_400_000;
const sentinelType = "grpc_SignalWorkflowExecution";

let site;
let stack;
let bot;
let fay;
let cal;
let sentinel;
let sentinelCount = 0;
let clockOffsetMs = 0;

const buildConfiguration = (sources = {}) => ({
  policies: { listing: { rule: "everyone", roles: ["facts", "copy"], decideWithin: "90d" } },
  destinations: { site: site.definition },
  operations: { publish: { policy: "listing", destination: "site", contexts: ["*"] } },
  sources,
});

beforeAll(async () => {
  site = await startDestination();
  stack = await startStack(buildConfiguration());
  stack.services.ledger.now = () => Date.now() + clockOffsetMs;
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  fay = await stack.createPrincipal("fay", { kind: "human", roles: ["facts"] });
  cal = await stack.createPrincipal("cal", { kind: "human", roles: ["copy"] });
  sentinel = await stack.services.temporal.workflow.start("sentinel", {
    workflowId: "sentinel",
    taskQueue: "unpolled",
  });
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const proposeReview = (id, overrides = {}) =>
  bot.propose({ id, operation: "publish", target: id, payload: "14:00", ...overrides });
/** A query is itself an action, so this reads the search attributes. */
const waitForRoles = (id, roles) =>
  expect
    .poll(() => stack.getWorkflowHandle(id).describe())
    .toMatchObject({
      status: { name: "RUNNING" },
      searchAttributes: { CountersignAwaiting: roles },
      raw: { pendingWorkflowTask: null },
    });

/** Waits until the restore mark has the ledger's latest event, so that no write of it is pending. */
async function waitForRestoreMark() {
  const { ledger, temporal } = stack.services;
  const schedule = temporal.schedule.getHandle(`countersign-restore-mark/${ledger.id}`);
  const { hash } = await ledger.db
    .selectFrom("events")
    .select("hash")
    .orderBy("number", "desc")
    .limit(1)
    .executeTakeFirst();
  await expect.poll(async () => (await schedule.describe()).state.note).toContain(hash);
}

/** The metric lags, so this makes an action of a type that no review uses, and waits to see it. */
async function readSettledCounts() {
  await waitForRestoreMark();
  const readSentinelCount = async () => (await stack.temporal.countActions())[sentinelType];
  // Twice, since the first may be seen in the middle of a flush.
  for (let flushCount = 0; flushCount < 2; flushCount += 1) {
    await sentinel.signal("flush");
    sentinelCount += 1;
    await expect.poll(readSentinelCount).toBe(sentinelCount);
  }
  return { ...(await stack.temporal.countActions()), [sentinelType]: 0 };
}

/** Returns the actions that the server counted during `task`, by type. */
async function countActionsDuring(task) {
  const before = await readSettledCounts();
  await task();
  const differences = Object.entries(await readSettledCounts()).map(([type, count]) => [
    type,
    count - (before[type] ?? 0),
  ]);
  return Object.fromEntries(differences.filter(([, count]) => count > 0));
}

/** Moves the ledger's clock on by a day, and runs the pulls and the sweep that are then due. */
async function passDay() {
  const { ledger } = stack.services;
  clockOffsetMs += dayMs;
  for (const { key } of await listDuePulls(ledger)) await pullContextIfWatched(ledger, key);
  await signalOverdueReviews(stack.services);
}

test("a review with two approvals and a deadline costs 7 actions", async () => {
  const actions = await countActionsDuring(async () => {
    const { digest } = await proposeReview("ordinary");
    await waitForRoles("ordinary", ["facts", "copy"]);
    await fay.decide("ordinary", { digest, role: "facts", verdict: "approve" });
    await waitForRoles("ordinary", ["copy"]);
    await cal.decide("ordinary", { digest, role: "copy", verdict: "approve" });
    await stack.getWorkflowHandle("ordinary").result();
  });
  // The restore mark is written at most once a second, so its count depends on timing.
  const { grpc_PatchSchedule, command_ModifyWorkflowProperties, ...reviewActions } = actions;
  expect(grpc_PatchSchedule).toBeLessThanOrEqual(8);
  expect(command_ModifyWorkflowProperties).toBeLessThanOrEqual(8);
  expect(reviewActions).toEqual({
    grpc_SignalWithStartWorkflowExecution: 3,
    command_StartTimer: 1,
    command_UpsertWorkflowSearchAttributes: 2,
    command_ScheduleActivityTask: 1,
  });
});

test("a month of waiting on an unchanged source costs no action", async () => {
  let readCount = 0;
  const url = await startTestHttpServer((_, response) => {
    readCount += 1;
    response.end('{"start": "14:00"}');
  });
  await stack.admin.admin.applyConfiguration(
    buildConfiguration({ "pulled:*": { type: "http", url: `${url}/{id}`, every: "1m" } }),
  );
  await proposeReview("idle", { contexts: [{ key: "pulled:1", reason: "It has the time." }] });
  await waitForRoles("idle", ["facts", "copy"]);

  const actions = await countActionsDuring(async () => {
    for (let day = 0; day < 30; day += 1) await passDay();
  });
  expect(actions).toEqual({});
  expect(readCount).toBeGreaterThan(25);
  await bot.withdraw("idle");
});

test("within a day, the sweep restarts an idle review's workflow after a termination and after a wipe", async () => {
  const { digest } = await proposeReview("lost");
  await waitForRoles("lost", ["facts", "copy"]);
  await stack.getWorkflowHandle("lost").terminate();
  await passDay();
  await waitForRoles("lost", ["facts", "copy"]);

  await stack.temporal.wipe();
  await passDay();
  await waitForRoles("lost", ["facts", "copy"]);
  await fay.decide("lost", { digest, role: "facts", verdict: "approve" });
  await cal.decide("lost", { digest, role: "copy", verdict: "approve" });
  expect(await stack.getWorkflowHandle("lost").result()).toMatchObject({ execution: "succeeded" });
});
