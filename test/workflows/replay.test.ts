import { readdirSync, readFileSync } from "node:fs";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { DeterminismViolationError } from "@temporalio/workflow";
import { beforeAll, expect, test } from "vitest";
import { getWorkflowBundlePath } from "../../worker/worker.ts";
import * as workflows from "../../workflows/index.ts";

const historiesDirectory = "test/workflows/histories";
const histories = readdirSync(historiesDirectory, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".json"))
  .map((file) => {
    const history = JSON.parse(readFileSync(`${historiesDirectory}/${file}`, "utf8"));
    // A review's workflow reads its own ID, so it must be replayed under that.
    const { workflowId } = history.events[0].workflowExecutionStartedEventAttributes;
    return { file, workflowId, history };
  });
const events = histories.flatMap(({ history }) => history.events);
const code = readFileSync(getWorkflowBundlePath(), "utf8");

beforeAll(() => {
  const telemetryOptions = { logging: { filter: { core: "ERROR", other: "ERROR" } as const } };
  Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions });
});

/** Returns the errors by file: `runReplayHistories` yields them and does not throw. */
async function collectReplayFailures(code, selectedHistories = histories) {
  const failures = {};
  let replayedCount = 0;
  for await (const result of Worker.runReplayHistories(
    { workflowBundle: { code }, sinks: { ledger: { verifyProgress: { fn() {} } } } },
    selectedHistories,
  )) {
    if (result.error) failures[selectedHistories[replayedCount].file] = result.error;
    replayedCount += 1;
  }
  expect(replayedCount).toBe(selectedHistories.length);
  return failures;
}

test("every recorded history replays on the current workflows", async () => {
  expect(await collectReplayFailures(code)).toEqual({});
});

test("the histories cover every workflow and every way that a step ends", () => {
  const listTypeNames = (kind, type) => events.flatMap((event) => event[kind]?.[type].name ?? []);
  expect(new Set(listTypeNames("workflowExecutionStartedEventAttributes", "workflowType"))).toEqual(
    new Set(Object.keys(workflows)),
  );
  expect(listTypeNames("activityTaskScheduledEventAttributes", "activityType")).toEqual(
    expect.arrayContaining(["publish", "reconcile", "reply", "tellWatchers", "wakeOverdue"]),
  );
  const terminalEventTypes = ["TIMER_FIRED", "TIMER_CANCELED", "ACTIVITY_TASK_TIMED_OUT"].concat(
    ["CONTINUED_AS_NEW", "CANCELED", "FAILED"].map((suffix) => `WORKFLOW_EXECUTION_${suffix}`),
  );
  expect(events.map(({ eventType }) => eventType.replace("EVENT_TYPE_", ""))).toEqual(
    expect.arrayContaining(terminalEventTypes),
  );
});

test.for([
  ["another activity instead of publish", /\)\.publish,/g, ").reconcile,"],
  [
    "a timer before the first step",
    /async function reviewWorkflow\(.*\) \{/g,
    "$& await new Promise((done) => setTimeout(done, 1));",
  ],
] as const)("%s is detected", async ([, pattern, replacement]) => {
  const published = histories.filter(({ file }) => file.endsWith("publish.json"));
  const failures = await collectReplayFailures(code.replace(pattern, replacement), published);
  expect(Object.values(failures)).toContainEqual(expect.any(DeterminismViolationError));
});
