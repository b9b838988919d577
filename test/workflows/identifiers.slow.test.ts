import { expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { createScenario, initialFacts, rescheduledFacts } from "../support/scenario.ts";
import { setUpStack } from "./stack-fixture.ts";

const { clients, resources, configure, createDraft, getTemporalClient } = setUpStack();

async function proposeWithContexts(keys: string[]) {
  await configure();
  const review = createDraft();
  for (const key of keys) await clients.bot.putContext(key, initialFacts);
  await review.propose({ contexts: keys.map((key) => ({ key, reason: "It has the time." })) });
  await review.waitForProgress({ round: 1 });
  return review;
}

async function listWorkflowIds(query: string) {
  const executions = await Array.fromAsync(getTemporalClient().workflow.list({ query }));
  return executions.map(({ workflowId }) => workflowId);
}

test("a key with a space and a slash finds its review in Temporal", async () => {
  const review = await proposeWithContexts(["room:East Room/2"]);
  await expect
    .poll(() => listWorkflowIds('CountersignContexts = "room:East Room/2"'))
    .toEqual([`review/${review.id}`]);
});

test("long non-ASCII keys fit in the search attribute and in workflow IDs", async () => {
  const keys = ["a", "b", "c"].map((suffix) => `room:${"会".repeat(700)}${suffix}`);
  const review = await proposeWithContexts(keys);
  const { searchAttributes } = await review.getWorkflowHandle().describe();
  expect(searchAttributes.CountersignContexts).toContain(keys[0]?.slice(0, 255));

  for (const [index, key] of keys.entries()) {
    await clients.bot.putContext(key, rescheduledFacts);
    await review.waitForProgress({ round: index + 2 });
  }
  const listFanOutIds = async () =>
    new Set(await listWorkflowIds('WorkflowId STARTS_WITH "change/context/room:会"'));
  await expect.poll(listFanOutIds).toHaveLength(3);
  for (const workflowId of await listFanOutIds())
    expect(Buffer.byteLength(workflowId)).toBeLessThanOrEqual(255);
});

test("the search attribute's limit counts bytes", async () => {
  const keys = Array.from({ length: 9 }, (_, index) => `${index}${"会".repeat(199)}`);
  const review = await proposeWithContexts(keys);
  const { searchAttributes } = await review.getWorkflowHandle().describe();
  expect(searchAttributes.CountersignContexts).toEqual(keys.slice(0, 3));
});

test("an ID with / and # works in the CLI, the inbox link and the workflow ID", async () => {
  await configure();
  const { url, environment } = resources.stack;
  const [id, key] = ["acme/web#12", "repo:acme/web"];
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: environment.COUNTERSIGN_ADMIN_TOKEN };
  expect((await runCli(["context", "put", key, "{}"], { env })).code).toBe(0);
  const review = createScenario(clients, resources.site, id);
  await review.propose({ contexts: [{ key, reason: "It has the branch." }] });
  expect((await runCli(["show", id], { env })).stdout).toContain(`Facts of ${key}`);

  const link = `${url}/reviews/acme%2Fweb%2312`;
  expect((await fetch(link)).headers.get("content-type")).toContain("text/html");
  await review.approve();
  const result = await getTemporalClient().workflow.getHandle(`review/${id}`).result();
  expect(result).toMatchObject({ id, link, execution: "succeeded" });
  expect(review.listEffects()).toHaveLength(1);
});
