import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadConfiguration } from "../../cli/configuration-file.ts";
import { Countersign } from "../../client/index.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { findPythonProgram } from "../support/python.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { createTempDirectory, startProcess } from "./support.ts";

const examplePath = "examples/python/gate.py";
const agentPath = "test/adapters/python_agent.py";

let stack: Stack;
let python: string;
let dana: Countersign;
let agent: Countersign;
let env: Record<string, string>;

beforeAll(async () => {
  const configuration = await loadConfiguration("examples/python/countersign.yaml");
  const destinations = { agent: { type: "caller", lease: "3s" } } as const;
  [stack, python] = await Promise.all([
    startStack({ ...configuration, destinations }),
    findPythonProgram("python"),
  ]);
  const { url, admin } = stack;
  const { token } = await admin.admin.issueToken("support-agent");
  agent = new Countersign({ url, token });
  dana = new Countersign({ url, token: (await admin.admin.issueToken("dana")).token });
  env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token, PYTHONPATH: resolve("examples/python") };
});
afterAll(() => stack.stop());

const findReview = async (order: string) =>
  (await agent.list()).reviews.find(({ target }) => target === order);

async function approveEdit(id: string, payload: { order: string; cents: number }) {
  const { digest } = await dana.revise(id, { digest: (await dana.get(id)).digest, payload });
  await dana.decide(id, { digest, role: "finance", verdict: "approve" });
}

/** Forwards each request to the server, and drops the reply if `shouldDropReply`. Returns its URL. */
async function startProxy(shouldDropReply: (path: string) => boolean) {
  return startTestHttpServer(async (request, response) => {
    const {
      url = "",
      headers: { authorization = "" },
    } = request;
    const reply = await fetch(stack.url + url, {
      method: "POST",
      headers: { authorization, "content-type": "application/json" },
      body: await buffer(request),
    });
    if (shouldDropReply(url)) response.destroy();
    else response.writeHead(reply.status).end(await reply.text());
  });
}

test.each([
  ["ruff", ["check", "--no-cache", "--config", "examples/python/ruff.toml"]],
  ["ruff", ["format", "--no-cache", "--diff", "--config", "examples/python/ruff.toml"]],
  ["mypy", ["--strict"]],
])("%s %j passes", { timeout: 240_000 }, async (program, args) => {
  const paths = program === "ruff" ? ["examples/python", "test/adapters"] : [examplePath];
  const { exited } = startProcess([await findPythonProgram(program), ...args, ...paths], {
    MYPY_CACHE_DIR: createTempDirectory(),
  });
  const { code, stdout, stderr } = await exited;
  expect(code, stdout + stderr).toBe(0);
});

test.each([
  ["A1", "A1", 0, /dana edited.*it ran/, ["Refunded 3000 cents of order A1."]],
  ["A2", "B2", 1, /no effect/, null],
])(
  "a call for %s, edited to %s, runs only on its target",
  async (order, editedOrder, code, message, effects) => {
    const { exited } = startProcess([python, examplePath, order, "4200"], env);
    await expect.poll(() => findReview(order)).toBeDefined();
    await approveEdit((await findReview(order))!.id, { order: editedOrder, cents: 3000 });
    const result = await exited;
    expect(result).toMatchObject({ code, stdout: expect.stringMatching(message) });
    expect(result.stdout.match(/^Refunded.*/gm)).toEqual(effects);
  },
);

test("a lost reply to the claim and to the report still gives one effect and its record", async () => {
  const paths: string[] = [];
  const COUNTERSIGN_URL = await startProxy((path) => {
    paths.push(path);
    return paths.indexOf(path) === paths.length - 1;
  });
  const command = [python, examplePath, "A3", "300"];
  expect(await startProcess(command, { ...env, COUNTERSIGN_URL }).exited).toMatchObject({
    code: 0,
    stdout: "Refunded 300 cents of order A3.\nIt was approved, and it ran.\n",
  });
  expect((await findReview("A3"))!.execution.receipt).toEqual({
    result: expect.stringMatching(/^re_/),
  });
  expect(paths.filter((path) => !path.endsWith("/heartbeat"))).toHaveLength(4);
});

test("each outcome is recorded, and heartbeats renew the lease", async () => {
  const expectedStatuses = {
    refuses: "failed",
    raises: "unknown",
    "returns-long-id": "succeeded",
    "returns-object": "succeeded",
    blocks: "succeeded",
  };
  const orders = Object.keys(expectedStatuses);
  let heartbeatCount = 0;
  const COUNTERSIGN_URL = await startProxy((path) => {
    if (path.endsWith("/heartbeat")) heartbeatCount += 1;
    return false;
  });
  const { child, exited } = startProcess([python, agentPath, ...orders, "raises", "blocks"], {
    ...env,
    COUNTERSIGN_URL,
  });
  // There are three heartbeats to a lease, so the first lease has ended by the fifth.
  await expect.poll(() => heartbeatCount).toBeGreaterThanOrEqual(5);
  expect((await findReview("blocks"))!.execution.status).toBe("running");
  child.stdin.end("done\n");
  const statuses = Object.values(expectedStatuses);
  expect((await exited).stdout.trim().split("\n")).toEqual([...statuses, "unknown", "already-ran"]);
  const reviews = await Promise.all(orders.map(findReview));
  expect(reviews.map((review) => review!.execution.status)).toEqual(statuses);
});

test("a LangGraph tool interrupts until its review is approved, and each call runs once", async () => {
  const { child, output, exited } = startProcess([python, agentPath, "graph"], env);
  const listInterrupts = () => output.stdout.match(/^\{.*\}$/gm) ?? [];
  for (const [index, resumeValue] of ["", "approve"].entries()) {
    await expect.poll(listInterrupts).toHaveLength(index + 1);
    child.stdin.write(`${resumeValue}\n`);
  }
  await expect.poll(listInterrupts).toHaveLength(3);
  expect(new Set(listInterrupts()).size).toBe(1);
  await approveEdit(JSON.parse(listInterrupts()[0]!).id, { order: "G1", cents: 3000 });
  child.stdin.end("\n");
  const { code, stdout } = await exited;
  expect([code, stdout.match(/^Refunded \d+/gm)]).toEqual([0, ["Refunded 100", "Refunded 3000"]]);
  expect(JSON.parse(stdout.trim().split("\n").at(-1)!)).toEqual([
    expect.stringMatching(/already ran.*Result: re_/),
    expect.stringMatching(/dana edited.*3000.*it ran\. Result: re_/),
  ]);
});
