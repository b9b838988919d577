import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { Countersign } from "../../client/index.ts";
import { startDestination, type TestDestination } from "../support/destination.ts";
import { superviseProcess, waitForOutput } from "../support/programs.ts";
import {
  type Clients,
  createClients,
  createScenario,
  initialFacts,
  listingPolicy,
} from "../support/scenario.ts";
import { type Stack, startStack } from "../support/stack.ts";

export const namespace = "default";

/** For one test file: the whole product on a real Temporal server, with a destination behind it. */
export function setUpStack(stackOptions?: Parameters<typeof startStack>[1]) {
  const clients = {} as Clients;
  const resources = {} as { stack: Stack; site: TestDestination };

  const buildConfiguration = ({ policy = {}, destination = {}, sources = {} } = {}) => ({
    policies: { listing: { ...listingPolicy, ...policy } },
    destinations: {
      site:
        "type" in destination
          ? (destination as never)
          : { ...resources.site.definition, ...destination },
    },
    operations: { publish: { policy: "listing", destination: "site", contexts: ["*"] } },
    sources,
  });
  const configure = (options?: Parameters<typeof buildConfiguration>[0]) =>
    clients.admin.admin.applyConfiguration(buildConfiguration(options));

  beforeAll(async () => {
    resources.site = await startDestination();
    resources.stack = await startStack(buildConfiguration(), stackOptions);
    const { url, admin } = resources.stack;
    Object.assign(clients, await createClients((token) => new Countersign({ url, token }), admin));
  });
  afterAll(() => Promise.all([resources.stack.stop(), resources.site.stop()]));

  const getTemporalClient = () => resources.stack.services.temporal;

  function createDraft() {
    const review = createScenario(clients, resources.site);
    const getWorkflowHandle = (runId?: string) =>
      getTemporalClient().workflow.getHandle(`review/${review.id}`, runId);
    const queryProgress = () =>
      getWorkflowHandle()
        .query("review")
        .catch(() => undefined);
    return {
      ...review,
      getWorkflowHandle,
      /** Waits until the workflow's `review` query matches `progress`. */
      waitForProgress: (progress: object) => expect.poll(queryProgress).toMatchObject(progress),
      waitForExecutionStatus: (status: string) =>
        expect.poll(review.getExecutionStatus).toBe(status),
      /** Resets the workflow to its first task, dropping later signals, and returns the new result. */
      async resetWorkflow() {
        const { runId } = await getWorkflowHandle().describe();
        const { events } = await getWorkflowHandle().fetchHistory();
        const firstTask = events?.find((event) => event.workflowTaskCompletedEventAttributes);
        const signalReapplyType = 1;
        const resetResponse = await getTemporalClient().workflowService.resetWorkflowExecution({
          namespace,
          workflowExecution: { workflowId: `review/${review.id}`, runId },
          workflowTaskFinishEventId: firstTask?.eventId,
          requestId: randomUUID(),
          resetReapplyExcludeTypes: [signalReapplyType],
        });
        return getWorkflowHandle(resetResponse.runId).result();
      },
      /** Returns the history of each run, oldest first. */
      async fetchRunHistories() {
        const runs = [await getWorkflowHandle().fetchHistory()];
        for (;;) {
          const previousRunId =
            runs[0]?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
          if (!previousRunId) return runs.map(({ events }) => events ?? []);
          runs.unshift(await getWorkflowHandle(previousRunId).fetchHistory());
        }
      },
    };
  }

  return {
    clients,
    resources,
    getTemporalClient,
    configure,
    createDraft,
    async configureAndPropose(
      options?: Parameters<typeof buildConfiguration>[0],
      proposal?: object,
    ) {
      await configure(options);
      const review = createDraft();
      await review.writeFacts(initialFacts);
      return { ...review, first: await review.propose(proposal) };
    },
    /** Runs `countersign` as a child process, on this stack, until the test ends. */
    async launchProcess(readyText: string, ...command: string[]) {
      const env = { ...process.env, ...resources.stack.environment, COUNTERSIGN_LOG_LEVEL: "info" };
      const child = spawn(process.execPath, ["dist/cli/main.js", ...command], { env });
      const killProcess = superviseProcess(child, "SIGKILL");
      onTestFinished(() => killProcess());
      await waitForOutput(child, readyText);
      return { kill: () => killProcess(), signal: (signal: NodeJS.Signals) => child.kill(signal) };
    },
  };
}
