// Records a history of every path through the workflows: node test/workflows/record-histories.ts [VERSION]
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { historyToJSON } from "@temporalio/common/lib/proto-utils";
import { commitEndpointRequest } from "../../activities/nexus.ts";
import { signalDecision, submitDecision } from "../../client/signals.ts";
import { getNexusWorkflowId } from "../../domain/config/nexus.ts";
import build from "../support/build.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";
import { createSigningPrincipal } from "./signing-fixture.ts";

const version = process.argv[2] ?? JSON.parse(await readFile("package.json", "utf8")).version;
const outputDirectory = `test/workflows/histories/${version}`;

build();
const site = await startDestination();
const stack = await startStack(
  {
    policies: {
      usual: { rule: "first", roles: ["facts"] },
      week: { rule: "first", roles: ["facts"], decideWithin: "7d" },
      brief: { rule: "first", roles: ["facts"], decideWithin: "3s" },
    },
    destinations: {
      site: site.definition,
      slow: {
        type: "module",
        path: resolve("test/workflows/slow-destination.ts"),
        timeout: "200ms",
      },
      script: { type: "caller" },
    },
    operations: {
      publish: { policy: "usual", destination: "site", contexts: ["*"], replyTo: ["*"] },
      week: { policy: "week", destination: "site" },
      brief: { policy: "brief", destination: "site" },
      slow: { policy: "usual", destination: "slow" },
      script: { policy: "usual", destination: "script" },
    },
    nexus: { endpoints: { shop: { principal: "bot" } } },
    notifications: { channels: { chat: { type: "slack", url: "${HOOK}" } } },
  },
  {
    environment: {
      COUNTERSIGN_PUBLIC_URL: "https://countersign.example",
      HOOK: `${site.url}/listings/notices`,
    },
  },
);
const { workflow } = stack.services.temporal;
const bot = await stack.createPrincipal("bot", {
  kind: "agent",
  proposes: ["*"],
  writesContexts: ["*"],
});
const olga = await stack.createPrincipal("olga", { kind: "human", operates: ["*"] });
const fay = await createSigningPrincipal(stack, "fay", { kind: "human", roles: ["facts"] });

const getWorkflowHandle = (id) => workflow.getHandle(`review/${id}`);
const waitForCompletion = (id) =>
  getWorkflowHandle(id)
    .result()
    .catch(() => {});
const approveReview = ({ id, digest }) =>
  fay.countersign.decide(id, { digest, role: "facts", verdict: "approve" });

async function waitUntil(description, predicate) {
  for (let attempt = 0; !(await predicate().catch(() => false)); attempt += 1) {
    if (attempt === 600) throw new Error(`Timed out after 60 s waiting for ${description}.`);
    await sleep(100);
  }
}

const waitForRound = (id, round = 1) =>
  waitUntil(
    `review ${id} to reach round ${round}`,
    async () => (await getWorkflowHandle(id).query<any>("review")).round === round,
  );

async function proposeReview(id, operation = "publish", overrides = {}) {
  const review = await bot.propose({ id, operation, target: id, payload: id, ...overrides });
  await waitForRound(id);
  return review;
}

const scenarios = {
  wait: (id) => proposeReview(id),
  "wait-with-timer": (id) => proposeReview(id, "week"),
  "timer-fires": (id) => proposeReview(id, "brief").then(() => waitForCompletion(id)),
  publish: async (id) =>
    approveReview(await proposeReview(id, "week")).then(() => waitForCompletion(id)),
  async "new-round"(id) {
    await bot.putContext("schedule", "14:00");
    await proposeReview(id, "publish", { contexts: [{ key: "schedule", reason: "The time." }] });
    await bot.putContext("schedule", "15:00");
    await waitForRound(id, 2);
    await bot.withdraw(id);
    await waitForCompletion(id);
  },
  async "lost-reply"(id) {
    site.onNextSend(id, ({ apply, response }) => {
      apply();
      response.destroy();
    });
    await approveReview(await proposeReview(id));
    await waitForCompletion(id);
  },
  timeout: async (id) =>
    approveReview(await proposeReview(id, "slow")).then(() => waitForCompletion(id)),
  async caller(id) {
    await approveReview(await proposeReview(id, "script"));
    const { operationId } = await bot.claim(id, { operation: "script", target: id, payload: id });
    await waitUntil(
      "the lease",
      async () => (await getWorkflowHandle(id).query<any>("review")).next.timer,
    );
    await bot.report(id, { operationId, status: "succeeded" });
    await waitForCompletion(id);
  },
  async reply(id) {
    await approveReview(await proposeReview(id, "publish", { replyTo: { workflowId: "waiter" } }));
    await waitForCompletion(id);
  },
  async "signed-decision"(id) {
    const { digest } = await proposeReview(id);
    await getWorkflowHandle(id).signal("decision", { jws: "forged" });
    await getWorkflowHandle(id).signal("no-such-signal");
    await signalDecision(fay, id, { digest, role: "facts", verdict: "reject" });
    await waitForCompletion(id);
  },
  async "decide-update"(id) {
    const { digest } = await proposeReview(id);
    await submitDecision(fay, id, { digest, role: "facts", verdict: "approve" });
    await waitForCompletion(id);
  },
  async "failed-and-retried"(id) {
    site.onNextSend(id, ({ response }) => response.writeHead(422).end());
    await approveReview(await proposeReview(id));
    await waitUntil(
      "the failure",
      async () => (await getWorkflowHandle(id).query<any>("review")).need,
    );
    await olga.retry(id);
    await waitForCompletion(id);
  },
  async nexus(id) {
    const workflowId = getNexusWorkflowId("shop", id);
    const body = { id, operation: "publish", target: id, payload: id, replyTo: { workflowId } };
    await commitEndpointRequest(stack.services, id, { type: "propose", sender: "bot", body });
    const handle = await workflow.start("nexusReviewWorkflow", {
      workflowId,
      taskQueue: "countersign",
      args: [id],
    });
    await approveReview(await bot.get(id));
    await Promise.all([handle.result(), waitForCompletion(id)]);
  },
  cancelled: (id) =>
    proposeReview(id).then(() =>
      getWorkflowHandle(id)
        .cancel()
        .then(() => waitForCompletion(id)),
    ),
  unknown: (id) =>
    workflow
      .start("reviewWorkflow", { workflowId: `review/${id}`, taskQueue: "countersign" })
      .then(() => waitForCompletion(id)),
};

/** Removes host and process identities, and stack traces, which Temporal stores in a history. */
function anonymizeField(key, value) {
  if (key === "identity") return "recorder";
  if (key === "stackTrace") return undefined;
  return value?.kind === "TASK_QUEUE_KIND_STICKY" ? { ...value, name: "sticky" } : value;
}

async function saveHistory(name, workflowId, runId?) {
  const history = await workflow.getHandle(workflowId, runId).fetchHistory();
  const text = JSON.stringify(JSON.parse(historyToJSON(history), anonymizeField));
  const payloads = text.match(/(?<="data":")[^"]*/g) ?? [];
  const decodedText = text + payloads.map((data) => Buffer.from(data, "base64")).join();
  if (decodedText.includes(`@${hostname()}`) || decodedText.includes(`${process.cwd()}/`))
    throw new Error(
      `The history of ${workflowId} contains this machine's hostname or working directory.`,
    );
  await writeFile(`${outputDirectory}/${name}.json`, `${text}\n`);
}

try {
  for (const [id, runScenario] of Object.entries(scenarios)) await runScenario(id);
  await workflow.execute("sweepWorkflow", { workflowId: "sweep-now", taskQueue: "countersign" });

  await rm(outputDirectory, { recursive: true, force: true });
  await mkdir(outputDirectory, { recursive: true });
  for (const id of Object.keys(scenarios)) await saveHistory(id, `review/${id}`);
  const { raw } = await getWorkflowHandle("new-round").describe();
  await saveHistory("first-round", "review/new-round", raw.workflowExecutionInfo?.firstRunId);
  for await (const { type, workflowId, runId } of workflow.list({
    query: 'WorkflowType != "reviewWorkflow" AND ExecutionStatus = "Completed"',
  }))
    await saveHistory(type, workflowId, runId);
  console.log(`Recorded ${outputDirectory}.`);
} finally {
  await Promise.all([stack.stop(), site.stop()]);
}
