import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { ensureInstalled } from "../support/programs.ts";
import {
  cliPath,
  createProposer,
  createTempDirectory,
  editAndApprove,
  startProcess,
  startScript,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

/** Returns an environment with a PATH on which `countersign` and the filesystem server are installed. */
function createPathEnvironment(...extraDirectories: string[]) {
  const binDirectory = createTempDirectory();
  symlinkSync(cliPath, join(binDirectory, "countersign"));
  return {
    PATH: [binDirectory, ...extraDirectories, resolve("node_modules/.bin"), process.env.PATH].join(
      delimiter,
    ),
  };
}

test.each([
  ["guard/refund.ts", { order: "A17", cents: 3000 }, /Refunded 3000 cents/],
  ["langchain/agent.ts", { to: "lee@example.com", text: "Hi" }, /rita edited.*Sent to lee@/s],
  ["langchain/graph.ts", { text: "We open at ten." }, /Published "We open at ten."/],
  ["openai-agents/agent.ts", { order: "B5" }, /Cancelled B5.*rita edited/],
])("examples/%s runs what was approved", async (file, payload: any, expectedOutput) => {
  const { env, waitForPendingReview } = await createProposer();
  const { exited } = startScript(`examples/${file}`, env);
  await editAndApprove(await waitForPendingReview(), {
    payload,
    target: payload.order === "B5" ? "cancel/B5" : undefined,
  });
  expect(await exited).toMatchObject({ code: 0, stdout: expect.stringMatching(expectedOutput) });
});

test("examples/run/deploy.sh applies the approved plan", async () => {
  const { env, waitForPendingReview } = await createProposer();
  const { exited } = startProcess(
    [resolve("examples/run/deploy.sh")],
    { ...env, ...createPathEnvironment() },
    createTempDirectory(),
  );
  await submitDecision(await waitForPendingReview());
  expect(await exited).toMatchObject({ code: 0, stdout: "Deployed: replicas = 3\n" });
});

test("examples/opentofu applies only the plan that was approved, once", async () => {
  const { env, waitForPendingReview } = await createProposer();
  const directory = createTempDirectory();
  cpSync("examples/opentofu", directory, { recursive: true });
  const prefix = await ensureInstalled("tofu", "opentofu", "opentofu");
  const pathEnvironment = createPathEnvironment(join(prefix, "bin"));
  const runShell = async (script: string) =>
    (await startProcess(["sh", "-ec", script], { ...env, ...pathEnvironment }, directory).exited)
      .code;
  const approvePlan = async (replicas: number) => {
    const review = await waitForPendingReview();
    expect(review.packet!.action.attachments).toEqual([
      { name: "plan.txt", text: expect.stringMatching(`replicas = ${replicas}.*\\n[^]*1 to add`) },
    ]);
    await submitDecision(review);
  };
  const apply = "./apply.sh --timeout 0";

  expect(await runShell(`tofu init; tofu plan -out tfplan; ${apply}`)).toBe(16);
  await approvePlan(3);
  expect(await runShell(`tofu plan -out tfplan -var replicas=50; ${apply}`)).toBe(16);
  await approvePlan(50);
  expect([await runShell(apply), await runShell(apply)]).toEqual([0, 3]);
  expect(readFileSync(join(directory, "deployments.log"), "utf8")).toBe("50\n");
});

test("examples/mcp/mcp.json gates the filesystem server", async () => {
  const { env, waitForPendingReview } = await createProposer();
  const { notes } = JSON.parse(readFileSync("examples/mcp/mcp.json", "utf8")).mcpServers;
  const cwd = createTempDirectory();
  const client = new Client({ name: "test", version: "1.0.0" });
  await client.connect(
    new StdioClientTransport({
      ...notes,
      cwd,
      env: { ...env, ...createPathEnvironment() },
      stderr: "ignore",
    }),
  );
  onTestFinished(() => client.close());
  await client.listTools();
  const path = join(cwd, "note");
  const writePromise = client.callTool({
    name: "write_file",
    arguments: { path, content: "Hello" },
  });
  await submitDecision(await waitForPendingReview());
  await writePromise;
  expect(readFileSync(path, "utf8")).toBe("Hello");
});
