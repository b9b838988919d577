import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test, vi } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { Countersign } from "../../client/index.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import {
  initialFacts,
  initialPayload,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
} from "../support/scenario.ts";
import { namespace, setUpStack } from "./stack-fixture.ts";

const {
  configureAndPropose,
  createDraft,
  configure,
  clients,
  resources,
  launchProcess,
  getTemporalClient,
} = setUpStack();

const startWorker = () => launchProcess("The worker is ready", "worker");
const startServer = async () => {
  const port = await findFreePort();
  const server = await launchProcess("listening", "server", "--port", String(port));
  return { ...server, url: `http://127.0.0.1:${port}` };
};
const createClient = async (name: string, url: string) =>
  new Countersign({ url, token: (await clients.admin.admin.issueToken(name)).token });
function createDeferred() {
  const { promise, resolve } = Promise.withResolvers<void>();
  return Object.assign(promise, { resolve });
}

beforeAll(() => resources.stack.stopWorker());

test("a worker killed at every step opens each round once, and publishes once", {
  timeout: 180_000,
}, async () => {
  const [committed, lookedUp] = [createDeferred(), createDeferred()];
  let shouldAnswerLookups = false;
  const lookups = await startTestHttpServer(({ url }, response) => {
    lookedUp.resolve();
    if (shouldAnswerLookups)
      response.writeHead(200).end(JSON.stringify({ id: url?.slice(1), status: "applied" }));
  });
  const lookup = { ...resources.site.definition.lookup, url: `${lookups}/{operationId}` };
  await configure({ destination: { lookup, timeout: "3s" } });
  const review = createDraft();
  review.onNextSend(({ apply }) => {
    apply();
    committed.resolve();
  });
  await review.writeFacts(initialFacts);

  const waitForRound = (round) => expect.poll(async () => (await review.read()).round).toBe(round);
  const steps = [
    () => review.propose(),
    () => review.approve("fay"),
    () => review.revise({ payload: rewordedPayload }),
    () => review.writeFacts(rescheduledFacts),
    () => waitForRound(3),
    () => review.revise({ payload: rescheduledPayload }).then(() => review.approve("fay")),
    () => review.approve("cal").then(() => committed),
    () => lookedUp,
  ];
  for (const step of steps) {
    const worker = await startWorker();
    await step();
    await worker.kill();
  }
  shouldAnswerLookups = true;
  await startWorker();
  await review.waitForExecutionStatus("succeeded");

  expect(await review.listEvents("round-opened")).toMatchObject(
    [1, 2, 3, 4].map((round) => ({ outline: { round } })),
  );
  expect(await review.listOutcomes()).toEqual(["unknown", "succeeded"]);
  expect(review.listEffects()).toEqual([rescheduledPayload]);
});

test("of 20 claims across two server processes, one wins", async () => {
  const review = await configureAndPropose({ destination: { type: "caller" } });
  await review.approve();
  const servers = await Promise.all([startServer(), startServer()]);
  const clients = await Promise.all(servers.map(({ url }) => createClient("bot", url)));
  await Promise.all(clients.map((client) => client.get(review.id)));
  const claims = Array.from({ length: 10 }, () => clients)
    .flat()
    .map((client) =>
      client.claim(review.id, review.action).then(
        () => "won",
        ({ code }) => code,
      ),
    );
  expect((await Promise.all(claims)).sort()).toEqual([...Array(19).fill("already-used"), "won"]);
  expect(await review.listEvents("claimed")).toHaveLength(1);
});

test("an approved action is executed once after the server and Temporal are both killed", async () => {
  const review = await configureAndPropose();
  const server = await startServer();
  await review.approve("fay");
  const decision = {
    id: "d1",
    digest: review.first.digest,
    role: "copy",
    verdict: "approve",
  } as const;
  await (await createClient("cal", server.url)).decide(review.id, decision);
  await server.kill();
  await resources.stack.temporal.restart();

  const [{ url }] = await Promise.all([startServer(), startWorker()]);
  const cal = await createClient("cal", url);
  await cal.decide(review.id, decision);
  expect((await cal.wait(review.id)).execution.status).toBe("succeeded");
  expect(await review.listEvents("decided")).toHaveLength(2);
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("when one send is refused a connection, and the next commits and its worker dies, the outcome is unknown", async () => {
  const port = await findFreePort();
  const destination = {
    url: `http://127.0.0.1:${port}/`,
    lookup: undefined,
    timeout: "3s",
    backoff: "500ms",
  };
  const [review, worker] = await Promise.all([configureAndPropose({ destination }), startWorker()]);
  await review.approve();
  await expect
    .poll(() => review.listEvents("observed"))
    .toContainEqual(expect.objectContaining({ result: "unsent" }));

  const effects: unknown[] = [];
  let hasDied = false;
  await startTestHttpServer(async (request) => {
    effects.push(JSON.parse(await text(request)));
    await worker.kill();
    hasDied = true;
  }, port);
  await expect.poll(() => hasDied).toBe(true);
  await startWorker();
  expect((await clients.bot.wait(review.id, { timeout: 45_000 })).execution).toMatchObject({
    status: "unknown",
    needsOperator: true,
  });
  expect(await review.listOutcomes()).toEqual(["unknown"]);
  expect(effects).toEqual([initialPayload]);
});

test("a worker that stalls before sending, and resumes after an operator has settled failed, leaves one effect", async () => {
  const effects: unknown[] = [];
  const url = await startTestHttpServer(async (request, response) => {
    effects.push(JSON.parse(await text(request)));
    response.end();
  });
  const path = fileURLToPath(new URL("stalling-destination.js", import.meta.url));
  const destination = { type: "module", path, options: { url }, timeout: "2s" };
  const [review, worker] = await Promise.all([configureAndPropose({ destination }), startWorker()]);
  await review.approve();
  await review.waitForExecutionStatus("unknown");
  await clients.olga.settle(review.id, { status: "failed", evidence: "Nothing has arrived." });
  await review.revise({ payload: rewordedPayload });
  await review.approve();

  worker.signal("SIGCONT");
  await review.waitForExecutionStatus("succeeded");
  const listObservedResults = async () =>
    (await review.listEvents("observed")).map(({ result }) => result).sort();
  await expect.poll(listObservedResults).toEqual(["applied", "unsent"]);
  expect((await review.read()).execution).toMatchObject({ status: "succeeded", round: 2 });
  expect(effects).toEqual([rewordedPayload]);
});

test("a worker that is frozen in the middle of workflow code continues when it is resumed", async () => {
  const review = await configureAndPropose();
  await review.approve();
  vi.stubEnv("NODE_OPTIONS", `--import=${new URL("freezing-sandbox.js", import.meta.url)}`);
  const worker = await launchProcess("Frozen", "worker").finally(vi.unstubAllEnvs);
  // By default, Temporal's SDK times out workflow code after 5 seconds.
  await sleep(6000);
  worker.signal("SIGCONT");
  await review.waitForExecutionStatus("succeeded");
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("a decision replayed after a reset and after its workflow's deletion repeats nothing", {
  timeout: 180_000,
}, async () => {
  const [review] = await Promise.all([configureAndPropose(), startWorker()]);
  const resendDecision = () => review.decide("fay", "approve", { id: "d1" });
  await resendDecision();
  await review.approve("cal");
  await review.waitForExecutionStatus("succeeded");
  await review.getWorkflowHandle().result();
  const eventsBefore = await review.listEvents();
  await review.resetWorkflow();
  await resendDecision();

  const workflowId = `review/${review.id}`;
  await getTemporalClient().workflowService.deleteWorkflowExecution({
    namespace,
    workflowExecution: { workflowId },
  });
  // Temporal deletes in the background, once its queues have moved past the run.
  const describeWorkflow = () =>
    review
      .getWorkflowHandle()
      .describe()
      .catch(({ name }) => name);
  await expect
    .poll(describeWorkflow, { timeout: 120_000, interval: 500 })
    .toBe("WorkflowNotFoundError");
  await resendDecision();
  await review.writeFacts(rescheduledFacts);
  const secondRunResult = getTemporalClient().workflow.execute("reviewWorkflow", {
    workflowId,
    taskQueue: "countersign",
  });
  expect(await secondRunResult).toMatchObject({ execution: "succeeded", round: 1 });
  expect(await review.listEvents()).toEqual(eventsBefore);
  expect(review.listEffects()).toEqual([initialPayload]);
});

test("every dependent of a context restarts, even if the worker dies in the middle of the fan-out", {
  timeout: 240_000,
}, async () => {
  await configure();
  const contexts = [{ key: "shared", reason: "It has the time." }];
  await clients.bot.putContext("shared", initialFacts);
  const reviews = Array.from({ length: 220 }, () => createDraft());
  for (const review of reviews) await review.propose({ contexts });
  const { db } = resources.stack.services.ledger;
  const countRows = async (query) => (await query.select("number").execute()).length;
  const readFanOut = () =>
    db
      .selectFrom("fan_outs")
      .select("after")
      .where("subject", "=", "context/shared")
      .executeTakeFirst();
  const worker = await startWorker();
  const countDueReviews = () =>
    countRows(
      db
        .selectFrom("reviews")
        .where("due_at", "is not", null)
        .where(
          "id",
          "in",
          reviews.map(({ id }) => id),
        ),
    );
  await expect.poll(countDueReviews, { timeout: 90_000 }).toBe(0);

  await clients.bot.putContext("shared", rescheduledFacts);
  await expect.poll(async () => (await readFanOut())?.after, { interval: 2 }).toBeGreaterThan(0);
  await worker.kill();
  expect(await readFanOut()).toBeDefined();
  expect((await clients.rita.list({ context: "shared", status: "stale" })).reviews).not.toEqual([]);
  const unrelatedReview = await configureAndPropose();
  expect((await unrelatedReview.approve()).status).toBe("approved");

  await startWorker();
  const listStaleReviews = async () =>
    (await clients.rita.list({ context: "shared", status: "stale", limit: 1 })).reviews;
  await expect.poll(listStaleReviews, { timeout: 120_000, interval: 500 }).toEqual([]);
  for (const review of reviews) expect(await review.listEvents("round-opened")).toHaveLength(2);

  const readRunInput = async (id: string) => {
    const { events } = await resources.stack.services.temporal.workflow
      .getHandle(`review/${id}`)
      .fetchHistory();
    return String(events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads![0]!.data);
  };
  for (const { id } of reviews)
    await expect.poll(() => readRunInput(id), { timeout: 60_000 }).toContain("new-round");
  await expect.poll(readFanOut).toBeUndefined();
});
