import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { findFreePort } from "../../cli/dev/ports.ts";
import { Countersign } from "../../client/index.ts";
import { cliPath, runCli, startCli, startNode } from "../support/cli.ts";
import { listSnippets } from "./snippets.ts";

const [initAndDev, proposeFirst, proposeSecond, changeFacts, verifyRecord] = listSnippets(
  "docs/first-approval.md",
  "sh",
);
const exportTokens = proposeFirst.split("\n").slice(0, 2).join("\n");

/** Runs `setupScript`, whose last line starts `countersign dev`, in a new project directory. */
async function startProject(setupScript) {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-tutorial-"));
  mkdirSync(join(cwd, "node_modules/.bin"), { recursive: true });
  symlinkSync(resolve("."), join(cwd, "node_modules/countersign"));
  symlinkSync(cliPath, join(cwd, "node_modules/.bin/countersign"));
  symlinkSync(resolve("examples"), join(cwd, "examples"));
  const commands = setupScript
    .trim()
    .split("\n")
    .map((line) => line.split(" ").slice(1));
  for (const args of commands.slice(0, -1)) expect((await runCli(args, { cwd })).code).toBe(0);

  const [port, temporalPort, uiPort] = [
    await findFreePort(),
    await findFreePort(),
    await findFreePort(),
  ];
  const ports = `--port ${port} --temporal-port ${temporalPort} --temporal-ui-port ${uiPort}`;
  const dev = startCli([...commands.at(-1), ...ports.split(" ")], { cwd });
  onTestFinished(async () => {
    dev.child.kill();
    await dev.ended;
    rmSync(cwd, { recursive: true });
  });
  await dev.waitForOutput(/sign-in#/);

  const url = `http://127.0.0.1:${port}`;
  const { admin } = new Countersign({
    url,
    token: readFileSync(join(cwd, ".countersign/admin-token"), "utf8"),
  });
  const env = {
    PATH: `${join(cwd, "node_modules/.bin")}:${process.env.PATH}`,
    COUNTERSIGN_URL: url,
    TEMPORAL_ADDRESS: `127.0.0.1:${temporalPort}`,
  };
  return {
    cwd,
    env,
    admin,
    async runShell(script) {
      const shell = spawn("bash", ["-ec", script], {
        cwd,
        env: { ...process.env, ...env },
        stdio: ["ignore", "pipe", "pipe"],
      });
      const [stdout, stderr, [code]] = await Promise.all([
        text(shell.stdout),
        text(shell.stderr),
        once(shell, "close"),
      ]);
      return { code, stdout, stderr };
    },
    async decideNextReview(reviewerId, decision) {
      const reviewer = new Countersign({ url, token: (await admin.issueToken(reviewerId)).token });
      const listWaiting = async () => (await reviewer.list({ waitingForMe: true })).reviews;
      await expect.poll(listWaiting, { interval: 250 }).toHaveLength(1);
      const [{ id, digest }] = await listWaiting();
      return reviewer.decide(id, { digest, role: "reviewer", verdict: "approve", ...decision });
    },
    mergeConfiguration(snippet) {
      const path = join(cwd, "countersign.yaml");
      const configuration = parse(readFileSync(path, "utf8"));
      for (const [key, entries] of Object.entries(parse(snippet)))
        Object.assign(configuration[key], entries);
      writeFileSync(path, stringify(configuration));
    },
  };
}

test("the first approval runs once, and changed facts stop the second", async () => {
  const project = await startProject(initAndDev);
  const runStep = (script) => project.runShell(`${exportTokens}\n${script}`);

  const first = project.runShell(proposeFirst);
  await project.decideNextReview("me");
  expect(await first).toMatchObject({ code: 0, stdout: "deployed\n" });
  expect(await project.runShell(proposeFirst)).toMatchObject({ code: 0, stdout: "" });

  project.mergeConfiguration(listSnippets("docs/first-approval.md", "yaml")[0]);
  expect((await runStep(proposeSecond)).code).toBe(16);
  expect(await project.decideNextReview("me")).toMatchObject({ round: 1, status: "approved" });
  const second = runStep(changeFacts);
  expect(await project.decideNextReview("me", { verdict: "reject" })).toMatchObject({ round: 2 });
  expect(await second).toMatchObject({ code: 10, stdout: expect.not.stringContaining("deployed") });

  expect(await runStep(verifyRecord)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("intact"),
  });
});

test("the first tool runs once, and then small refunds need no review", async () => {
  const project = await startProject(initAndDev);
  const [program] = listSnippets("docs/first-tool.md", "js");
  const env = {
    ...project.env,
    COUNTERSIGN_TOKEN: (await project.admin.issueToken("script")).token,
  };
  const runProgram = (source) => {
    writeFileSync(join(project.cwd, "refund.mjs"), source);
    return startNode(["refund.mjs"], { cwd: project.cwd, env }).ended;
  };

  const first = runProgram(program);
  await project.decideNextReview("me");
  expect(await first).toMatchObject({ code: 0, stdout: "refunded 4200 on A17\n" });
  expect((await runProgram(program)).stdout).toMatch(/already ran/);

  project.mergeConfiguration(listSnippets("docs/first-tool.md", "yaml")[0]);
  const [, applyCommand] = listSnippets("docs/first-tool.md", "sh");
  expect((await project.runShell(`${exportTokens}\n${applyCommand}`)).code).toBe(0);
  expect((await runProgram(program.replace("A17", "A18"))).stdout).toBe("refunded 4200 on A18\n");
});

test("the first workflow pays the amount that the reviewer approved", async () => {
  const [startDev, startShop] = listSnippets("docs/first-workflow.md", "sh");
  const project = await startProject(startDev);
  const shop = project.runShell(`trap 'kill $!' EXIT\n${startShop}`);
  await project.decideNextReview("fin", { role: "finance", payload: { amount: 4000 } });
  const { code, stdout } = await shop;
  expect(code).toBe(0);
  expect(stdout.match(/^(Paying|Refunded) .*/gm)).toEqual([
    'Paying {"amount":4000} back on order 1042',
    'Refunded {"amount":4000} on order 1042.',
  ]);
});
