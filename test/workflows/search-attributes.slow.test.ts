import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client, Connection } from "@temporalio/client";
import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { SearchAttributeRegistry } from "../../worker/search-attributes.ts";
import { startWorker } from "../../worker/worker.ts";
import { signalReview } from "../../workflows/dispatch.ts";
import { superviseProcess } from "../support/programs.ts";
import { createCallerNamespace } from "./nexus-fixture.ts";
import { startListingFixture } from "./signing-fixture.ts";

const types = { int: 3, keyword: 2, keywordList: 7 };

let site;
let stack;
let bot;

beforeAll(async () => {
  ({ site, stack, bot } = await startListingFixture());
  await stack.stopWorker();
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

async function createNamespace(namespace, searchAttributes) {
  const { temporal } = stack.services;
  await createCallerNamespace(temporal, namespace, []);
  const request = { namespace, searchAttributes };
  await vi.waitFor(() => temporal.connection.operatorService.addSearchAttributes(request), 45_000);
  return new Client({ connection: temporal.connection, namespace });
}

function createWarningLog() {
  const warnings = [];
  return {
    warnings,
    log: pino({ level: "warn" }, { write: (line) => warnings.push(JSON.parse(line)) }),
  };
}

test("a worker runs without the attributes that have no free field or another type, and says so", async () => {
  const temporal = await createNamespace("crowded", {
    Teams: types.keywordList,
    Regions: types.keywordList,
    CountersignStatus: types.int,
  });
  const { warnings, log } = createWarningLog();
  const worker = await startWorker({ ...stack.services, temporal, log });
  onTestFinished(() => worker.stop());
  await bot.propose({ id: "E17", operation: "publish", target: "E17", payload: "14:00" });
  await signalReview(temporal, "E17", "updated");

  const handle = temporal.workflow.getHandle("review/E17");
  await expect
    .poll(async () => (await handle.describe()).searchAttributes)
    .toMatchObject({ CountersignExecution: ["none"], CountersignAwaiting: ["facts", "copy"] });
  expect(warnings.filter(({ attribute }) => attribute)).toMatchObject([
    { attribute: "CountersignStatus", cause: "it is registered with another type" },
    { attribute: "CountersignContexts", cause: expect.stringContaining("KeywordList") },
  ]);
  await bot.withdraw("E17");
  await signalReview(temporal, "E17", "updated");
  expect(await handle.result()).toMatchObject({ status: "withdrawn" });
});

test("without access to the operator service, it uses those that exist, and later those that are added", async () => {
  const { connection } = await createNamespace("restricted", {
    CountersignStatus: types.keyword,
    CountersignAwaiting: types.keyword,
  });
  const restrictedConnection = Connection.lazy({ address: stack.temporal.address });
  onTestFinished(() => restrictedConnection.close());
  const refuseCall = () => Promise.reject(Object.assign(new Error("Unauthorized"), { code: 7 }));
  Object.assign(restrictedConnection.operatorService, {
    listSearchAttributes: refuseCall,
    addSearchAttributes: refuseCall,
  });
  const registry = new SearchAttributeRegistry(
    new Client({ connection: restrictedConnection, namespace: "restricted" }),
    createWarningLog().log,
  );
  const listUnusableNames = () => registry.refresh().then(() => [...registry.unusableNames]);
  const stillUnusable = ["CountersignNeedsOperator", "CountersignAwaiting", "CountersignContexts"];
  await expect
    .poll(listUnusableNames)
    .toEqual(["CountersignExecution", "CountersignOperation", ...stillUnusable]);

  await connection.operatorService.addSearchAttributes({
    namespace: "restricted",
    searchAttributes: { CountersignExecution: types.keyword, CountersignOperation: types.keyword },
  });
  await expect.poll(listUnusableNames).toEqual(stillUnusable);
});

test("a worker exits if its start fails after Temporal's runtime is installed", async () => {
  const breakStart = `import { Worker } from "${import.meta.resolve("@temporalio/worker")}";
    Worker.create = () => Promise.reject(new Error("No worker today"));`;
  const child = spawn(
    process.execPath,
    [
      "--import",
      `data:text/javascript,${encodeURIComponent(breakStart)}`,
      "dist/cli/main.js",
      "worker",
    ],
    { env: { ...process.env, ...stack.environment } },
  );
  const killProcess = superviseProcess(child, "SIGKILL");
  onTestFinished(() => killProcess());
  const [[exitCode], output] = await Promise.all([once(child, "exit"), child.stderr.toArray()]);
  expect(output.join("")).toContain("No worker today");
  expect(exitCode).toBeGreaterThan(0);
});
