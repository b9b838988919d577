import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { sendBehaviors } from "../support/scenario.ts";
import { setUpStack } from "./stack-fixture.ts";

const { clients, resources, createDraft } = setUpStack();
const pollOptions = { timeout: 90_000 };

/** `publish` sends to `destination`, and `healthy` to the test destination. */
const configure = (destination: object, operation: object = {}) =>
  clients.admin.admin.applyConfiguration({
    policies: { unreviewed: { rule: "none" } },
    destinations: {
      tested: { ...resources.site.definition, ...destination },
      site: resources.site.definition,
    },
    operations: {
      publish: { policy: "unreviewed", destination: "tested", ...operation },
      healthy: { policy: "unreviewed", destination: "site" },
    },
  });

async function approveAction(proposal: object) {
  const review = createDraft();
  await review.propose({ contexts: [], ...proposal });
  return review;
}

/** A destination that refuses connections until `startListening` is called. */
async function createDestination(handleSend: (payload, response: ServerResponse) => unknown) {
  const port = await findFreePort();
  const server = createServer(async (request, response) =>
    handleSend(await json(request), response),
  );
  onTestFinished(() => void server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${port}/{target}`,
    startListening: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
}

test("each target ends at the version approved last, after connections were refused", async () => {
  const versionsByTarget = new Map<number, number[]>();
  const { url, startListening } = await createDestination(({ index, version }, response) => {
    versionsByTarget.getOrInsert(index, []).push(version);
    response.end();
  });
  await configure({ url, timeout: "20s" });
  for (const version of [1, 2])
    for (let index = 0; index < 6; index += 1)
      await approveAction({ target: `target-${index}`, payload: { index, version } });
  const readStatus = async () =>
    (await clients.olga.listDestinations()).destinations.find(({ name }) => name === "tested");
  await expect
    .poll(async () => (await readStatus()).breaker?.failureCount, pollOptions)
    .toBeGreaterThan(1);

  await startListening();
  await clients.olga.retryDestination("tested");
  await expect.poll(readStatus, pollOptions).toMatchObject({ queued: 0, sending: 0 });
  expect([...versionsByTarget.values()]).toEqual(Array(6).fill([1, 2]));
});

test("the history of a review does not grow with its position in an exclusive queue", async () => {
  await configure({ lookup: undefined, timeout: "20s" }, { exclusive: true });
  resources.site.onNextSend("shared", sendBehaviors.drop);
  const [holder, ...queued] = await Array.fromAsync({ length: 16 }, (_, version) =>
    approveAction({ target: "shared", payload: version }),
  );
  await holder.waitForExecutionStatus("unknown");
  await clients.olga.settle(holder.id, { status: "failed", evidence: "Not in the log." });
  await expect.poll(queued.at(-1).getExecutionStatus, pollOptions).toBe("succeeded");

  expect(resources.site.listEffects("shared").map(({ payload }) => payload)).toEqual(
    queued.map((_, index) => index + 1),
  );
  for (const review of queued) {
    const signals = (await review.fetchRunHistories())
      .flat()
      .flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? []);
    // The sweep signals only if the machine is slow, or the holder changed while a hint was in flight.
    const payloads = signals
      .flatMap(({ input }) => input?.payloads ?? [])
      .map(({ data }) => JSON.parse(Buffer.from(data).toString()));
    expect(
      payloads.filter(({ cause }) => !["propose", "sending", "overdue"].includes(cause)),
    ).toEqual([{ cause: "queue", publishWithin: 42_000 }]);
  }
});

test("101 sends that hang at one destination delay no send to another", async () => {
  const heldResponses: ServerResponse[] = [];
  const { url, startListening } = await createDestination((_, response) =>
    heldResponses.push(response),
  );
  await startListening();
  await configure({ url, timeout: "10m", concurrency: 101 });
  for (let index = 0; index < 101; index += 1) await approveAction({});
  await expect.poll(() => heldResponses.length, pollOptions).toBe(101);

  await (await approveAction({ operation: "healthy" })).waitForExecutionStatus("succeeded");
  for (const response of heldResponses) response.end();
}, 150_000);
