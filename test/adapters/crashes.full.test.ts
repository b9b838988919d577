import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { guard } from "../../client/index.ts";
import { type Postgres, startPostgres } from "../support/postgres.ts";
import {
  admin,
  cliPath,
  createProposer,
  createTempDirectory,
  stack,
  startScript,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

async function createFixture(operation: string) {
  const agent = await createProposer();
  const outboxPath = join(createTempDirectory(), "outbox");
  writeFileSync(outboxPath, "");
  const env = {
    ...agent.env,
    CHECKPOINTS: postgres.url,
    OUTBOX: outboxPath,
    OPERATION: operation,
    THREAD: agent.name,
  };
  return {
    ...agent,
    countSentMails: () => readFileSync(outboxPath, "utf8").split("\n").length - 1,
    startCall: (envOverrides = {}) =>
      startScript("test/adapters/call-process.ts", { ...env, ...envOverrides }),
    startAgent: (step: string, envOverrides = {}) =>
      startScript("test/adapters/agent-process.ts", { ...env, ...envOverrides }, step),
  };
}

test("another process learns from the feed which thread to resume", async () => {
  const { startAgent, waitForPendingReview, countSentMails } = await createFixture("run");
  expect(await startAgent("begin").exited).toMatchObject({ code: 0, stdout: "[]\n" });
  const follower = startAgent("follow", { THREAD: "not told" });
  await submitDecision(await waitForPendingReview());
  expect(await follower.exited).toMatchObject({ code: 0, stdout: '["Sent"]\n' });
  expect(countSentMails()).toBe(1);
});

test("an agent killed between claim and report leaves unknown, and its restart runs nothing", async () => {
  const { startAgent, listReviews, countSentMails } = await createFixture("brief");
  const { child } = startAgent("begin", { SHOULD_HANG: "yes" });
  await expect.poll(countSentMails).toBe(1);
  child.kill("SIGKILL");

  expect((await startAgent("resume").exited).stdout).toMatch(/outcome is unknown.*Do not retry/);
  expect(await listReviews()).toMatchObject([{ execution: { status: "unknown" } }]);
  expect(countSentMails()).toBe(1);
});

test("after a crash, guard's lookup settles the outcome without a second run", async () => {
  const { startAgent, listReviews, countSentMails, client, name } = await createFixture("brief");
  const { child } = startAgent("begin", { SHOULD_HANG: "yes" });
  await expect.poll(countSentMails).toBe(1);
  child.kill("SIGKILL");

  const [{ id, execution }] = await listReviews();
  const sendMail = guard(() => Promise.reject(new Error("It ran again")), {
    operation: "brief",
    target: "mail",
    client,
    lookup: async (_, { operationId }) => operationId as never,
  });
  expect(await sendMail({ to: name }, { id })).toMatchObject({
    status: "succeeded",
    value: execution.operationId,
  });
  expect(await listReviews()).toMatchObject([{ execution: { status: "succeeded" } }]);
});

test("heartbeats keep a run that outlasts its lease from becoming unknown", async () => {
  const { client } = await createProposer();
  const runSlowAction = guard(() => setTimeout(4500), {
    operation: "brief",
    target: "slow",
    client,
  });
  const { events } = await client.timeline((await runSlowAction(null)).review.id);
  const outcomes = events.flatMap(({ event }) =>
    event.type === "outcome-changed" ? [event.status] : [],
  );
  expect(outcomes).toEqual(["succeeded"]);
});

const findWorkflow = (id: string) =>
  Promise.resolve(stack.services.temporal)
    .then(({ workflow }) => workflow.getHandle(`review/${id}`).describe())
    .catch((error) => (error.name === "WorkflowNotFoundError" ? undefined : Promise.reject(error)));

test("20 processes that race for one approved call have one effect", async () => {
  const { startCall, waitForPendingReview, countSentMails } = await createFixture("run");
  const callers = Array.from({ length: 20 }, () => startCall());
  const review = await waitForPendingReview();
  await expect
    .poll(() => callers.every(({ output }) => output.stderr.includes(review.id)))
    .toBe(true);
  await submitDecision(review);
  const results = await Promise.all(callers.map(({ exited }) => exited));
  expect(results.map(({ stdout }) => stdout).sort()).toEqual([
    ...Array(19).fill("already-ran\n"),
    "succeeded\n",
  ]);
  expect(countSentMails()).toBe(1);
});

test("an unreviewed call whose process is killed becomes unknown by itself, and its restart runs nothing", async () => {
  const { startCall, listReviews, countSentMails, client } = await createFixture("brief");
  const { child } = startCall({ SHOULD_HANG: "yes" });
  await expect.poll(countSentMails).toBe(1);
  const [{ id }] = await listReviews();
  expect(await findWorkflow(id)).toBeUndefined();
  child.kill("SIGKILL");

  const readLastEvent = async () => (await client.timeline(id)).events.at(-1)!.event;
  await expect.poll(readLastEvent).toMatchObject({ type: "outcome-changed", status: "unknown" });
  expect((await findWorkflow(id))?.status.name).toBe("RUNNING");
  expect((await admin.getWorkItem(id)).task).toMatchObject({ kind: "unknown" });
  expect((await startCall().exited).stdout).toBe("unknown\n");
  expect(countSentMails()).toBe(1);
});

test("show, export and verify work for a call that never had a workflow", async () => {
  const { startCall, listReviews, env } = await createFixture("free");
  await startCall().exited;
  const [{ id }] = await listReviews();
  const runCommand = (...args: string[]) => startScript(cliPath, env, ...args).exited;
  expect((await runCommand("show", id)).stdout).toMatch(/execution +succeeded/);
  const recordPath = join(createTempDirectory(), "record.json");
  writeFileSync(recordPath, (await runCommand("export", id)).stdout);
  expect(await runCommand("verify", recordPath)).toMatchObject({ code: 0 });
  expect(await findWorkflow(id)).toBeUndefined();
});
