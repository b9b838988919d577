import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { startStack } from "../support/stack.ts";

const configuration = {
  policies: {
    change: {
      rule: "everyone",
      roles: ["owner", "security"],
      editorMayApprove: true,
      editableFields: ["/strategy", "/replicas"],
    },
  },
  destinations: { own: { type: "caller" } },
  operations: {
    deploy: {
      policy: "change",
      destination: "own",
      schema: { type: "object", properties: { strategy: { enum: ["rolling", "canary"] } } },
    },
  },
};
const payload = { service: "api", strategy: "rolling", replicas: 3 };
const cwd = mkdtempSync(join(tmpdir(), "countersign-edit-"));
afterAll(() => rmSync(cwd, { recursive: true }));

test("approve --set edits and approves, and show lists the choices and the editor", async () => {
  const stack = await startStack(configuration);
  onTestFinished(() => stack.stop());
  const bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["*"] });
  const { token } = await stack.createPrincipal("dana", { kind: "human", roles: ["owner"] });
  const env = { COUNTERSIGN_URL: stack.url, COUNTERSIGN_TOKEN: token };
  const runCommandLine = (commandLine: string) => runCli(commandLine.split(" "), { cwd, env });
  await bot.propose({ id: "D1", operation: "deploy", target: "api", payload });

  const refused = await runCommandLine("approve D1 --round 1 --set /service=web");
  expect(refused.stderr).toContain("/payload/service: only the proposer may change it");
  await runCommandLine("approve D1 --round 1 --set /strategy=canary --set /replicas=5");
  expect(await bot.get("D1")).toMatchObject({
    round: 2,
    packet: { action: { payload: { ...payload, strategy: "canary", replicas: 5 } } },
    explanation: { counted: [{ principal: "dana", round: 2 }] },
  });
  const { stdout } = await runCommandLine("show D1");
  expect(stdout).toMatch(/choice +\/strategy: rolling, canary/);
  expect(stdout).toMatch(/edited by +dana/);
});

test("a dry run edits and approves, which drops the earlier approval", async () => {
  writeFileSync(join(cwd, "countersign.yaml"), JSON.stringify(configuration));
  const decisions = [
    "sam,security,approve",
    `dana,owner,approve,${JSON.stringify({ ...payload, service: "web" })}`,
    `dana,owner,approve,${JSON.stringify({ ...payload, strategy: "canary" })}`,
    "sam,security,approve",
  ];
  const { stdout } = await runCli(
    [
      ...["check", "--json", "--operation", "deploy", "--payload", JSON.stringify(payload)],
      ...decisions.flatMap((decision) => ["--decision", decision]),
    ],
    { cwd, env: {} },
  );
  const result = JSON.parse(stdout);
  expect(result.decisions.map(({ notCounted }) => notCounted)).toEqual([
    undefined,
    expect.stringContaining("/payload/service"),
    undefined,
    undefined,
  ]);
  expect(result).toMatchObject({ status: "approved", choices: [{ field: "/strategy" }] });
});
