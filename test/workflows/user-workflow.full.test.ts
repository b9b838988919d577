import { spawn } from "node:child_process";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadConfiguration } from "../../cli/configuration-file.ts";
import { superviseProcess, waitForOutput } from "../support/programs.ts";
import { startStack } from "../support/stack.ts";

let stack;
const killFunctions = [];

beforeAll(async () => {
  stack = await startStack(await loadConfiguration("examples/user-workflow/countersign.yaml", {}));
  await stack.stopWorker();
});
afterAll(async () => {
  await Promise.all(killFunctions.map((kill) => kill()));
  await stack.stop();
});

test("the example survives kill -9 of both workers while it waits, and pays once", async () => {
  const shop = await stack.createPrincipal("shop", { kind: "service", proposes: ["refund"] });
  const fin = await stack.createPrincipal("fin", { kind: "human", roles: ["finance"] });
  const env = {
    ...process.env,
    ...stack.environment,
    COUNTERSIGN_URL: stack.url,
    COUNTERSIGN_TOKEN: shop.token,
  };
  let stdout = "";
  const startWorkers = () =>
    [["dist/cli/main.js", "worker"], ["examples/user-workflow/worker.ts"]].map((args) => {
      const child = spawn(process.execPath, args, { env });
      killFunctions.push(superviseProcess(child, "SIGKILL"));
      child.stdout.on("data", (chunk) => (stdout += chunk));
      return child;
    })[1]!;

  await waitForOutput(startWorkers(), "RUNNING");
  const { workflow } = stack.services.temporal;
  const options = { workflowId: "return-1042", taskQueue: "shop", args: ["1042", 5000] };
  const handle = await workflow.start("handleReturn", options);
  await expect
    .poll(() => workflow.getHandle("review/refund-1042").query("review"))
    .toMatchObject({ status: "pending" });
  const listCompletedActivities = async () =>
    (await handle.fetchHistory()).events.filter(
      (event) => event.activityTaskCompletedEventAttributes,
    );
  await expect.poll(listCompletedActivities).toHaveLength(2);
  await Promise.all(killFunctions.splice(0).map((kill) => kill()));

  const first = await fin.get("refund-1042");
  const { digest } = await fin.revise(first.id, {
    digest: first.digest,
    payload: { amount: 4000 },
  });
  await fin.decide(first.id, { digest, role: "finance", verdict: "approve" });
  startWorkers();

  expect(await handle.result()).toBe('Refunded {"amount":4000} on order 1042.');
  expect(stdout.match(/^Paying .*/gm)).toEqual(['Paying {"amount":4000} back on order 1042']);
});
