import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { assertPortFree, findFreePort } from "../../cli/dev/ports.ts";
import { Countersign } from "../../client/index.ts";
import { runCli, startCli } from "../support/cli.ts";

async function createProject() {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-dev-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  await runCli(["init"], { cwd });
  const ports = [await findFreePort(), await findFreePort(), await findFreePort()];
  const flags = ["--port", "--temporal-port", "--temporal-ui-port"];
  const args = ["dev", ...flags.flatMap((flag, index) => [flag, `${ports[index]}`])];
  return {
    cwd,
    ports,
    url: `http://127.0.0.1:${ports[0]}`,
    startDev(env = {}) {
      const dev = startCli(args, { cwd, env });
      onTestFinished(async () => {
        dev.child.kill();
        await dev.ended;
      });
      return dev;
    },
    areAllPortsFree: () =>
      Promise.all(ports.map((port) => assertPortFree(port, "", ""))).then(
        () => true,
        () => false,
      ),
  };
}

test("after init and dev, the printed steps gate a command, and a restart retains its review", async () => {
  const { cwd, url, startDev, areAllPortsFree } = await createProject();
  const dev = startDev({
    DATABASE_URL: "sqlite:not-ours.db",
    TEMPORAL_NAMESPACE: "other",
    TEMPORAL_ADDRESS: `127.0.0.1:${await findFreePort()}`,
    npm_command: undefined,
  });
  const [startupMessage] = await dev.waitForOutput(/^[\s\S]*and decide\./);
  expect(startupMessage).toContain(`${url}/sign-in#`);
  expect(startupMessage).toContain("export COUNTERSIGN_TOKEN=$(cat .countersign/admin-token)");

  const token = readFileSync(join(cwd, ".countersign/admin-token"), "utf8");
  const buildCliOptions = (clientToken) => ({
    cwd,
    env: { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: clientToken },
  });
  for (const [, commandLine] of startupMessage.matchAll(/^ {2}countersign (.*)$/gm))
    expect((await runCli(commandLine.split(" "), buildCliOptions(token))).code).toBe(0);
  const issueToken = async (id) =>
    (await runCli(["token", "issue", id], buildCliOptions(token))).stdout;
  const runResult = runCli(
    ["run", "--id", "first", "--", "echo", "hello"],
    buildCliOptions(await issueToken("script")),
  );
  const admin = new Countersign({ url, token });
  await expect.poll(async () => (await admin.list()).reviews.length).toBe(1);
  await runCli(["approve", "first", "--round", "1"], buildCliOptions(await issueToken("me")));
  expect(await runResult).toMatchObject({ code: 0, stdout: "hello\n" });

  dev.child.kill("SIGINT");
  expect(await dev.ended).toMatchObject({ code: 0, stderr: "" });
  expect(await areAllPortsFree()).toBe(true);
  expect(existsSync(join(cwd, "not-ours.db"))).toBe(false);

  await startDev().waitForOutput(/is ready/);
  expect((await admin.get("first")).execution.status).toBe("succeeded");
});

test.for(["SIGTERM", "SIGKILL"] as const)(
  "dev leaves no process behind after %s",
  async (signal) => {
    const { startDev, areAllPortsFree } = await createProject();
    const dev = startDev();
    await dev.waitForOutput(/is ready/);
    dev.child.kill(signal);
    await dev.ended;
    await expect.poll(areAllPortsFree).toBe(true);
  },
);

test("a start that fails after Temporal is up leaves no process behind", async () => {
  const { startDev, areAllPortsFree } = await createProject();
  const { code, stderr } = await startDev({ COUNTERSIGN_LOG_LEVEL: "loud" }).ended;
  expect({ code, stderr }).toEqual({
    code: 2,
    stderr: expect.stringContaining("COUNTERSIGN_LOG_LEVEL"),
  });
  expect(await areAllPortsFree()).toBe(true);
});

test("dev ends when Temporal dies before the worker has connected", async () => {
  const dev = (await createProject()).startDev();
  await dev.waitForOutput(/Countersign is ready/);
  const { pid } = dev.child;
  const processes = execFileSync("ps", ["-A", "-o", "pid=,ppid=,comm="], { encoding: "utf8" });
  process.kill(Number(processes.match(`(\\d+) +${pid} .*temporal`)[1]), "SIGKILL");
  expect(await dev.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Temporal stopped"),
  });
});

test("dev names a port that is in use, and a missing configuration file", async () => {
  const { cwd, ports, startDev } = await createProject();
  const conflictingServer = createServer().listen(ports[1], "127.0.0.1");
  onTestFinished(() => void conflictingServer.close());
  await once(conflictingServer, "listening");
  expect(await startDev().ended).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(`Port ${ports[1]}, for Temporal, is in use.*--temporal-port`),
  });
  rmSync(join(cwd, "countersign.yaml"));
  expect((await startDev().ended).stderr).toContain("`countersign init` writes one");
});

test("without a terminal, dev refuses a configuration that drops unsent events", async () => {
  const { cwd, url, startDev } = await createProject();
  const file = join(cwd, "countersign.yaml");
  const original = readFileSync(file, "utf8");
  const channel = `{ type: webhook, url: "http://127.0.0.1:${await findFreePort()}/", signingSecret: "\${KEY}" }`;
  writeFileSync(file, `${original}notifications:\n  channels:\n    audit: ${channel}\n`);
  const env = { COUNTERSIGN_ADMIN_TOKEN: "chosen", KEY: `whsec_${"A".repeat(32)}` };
  const dev = startDev(env);
  await dev.waitForOutput(/is ready/);
  const { admin } = new Countersign({ url, token: "chosen" });
  await admin.putPrincipal("bot", { kind: "agent", proposes: ["run"] });
  const bot = new Countersign({ url, token: (await admin.issueToken("bot")).token });
  await bot.propose({ id: "r", operation: "run", target: "t", payload: {} });
  dev.child.kill();
  await dev.ended;

  writeFileSync(file, original);
  expect(await startDev(env).ended).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("removes a channel with unsent events"),
  });
});

test("under dev, a source's ${DATABASE_URL} is the user's and not the ledger", async () => {
  const { cwd, url, startDev } = await createProject();
  const file = join(cwd, "countersign.yaml");
  const headers = '{ x-seen: "${DATABASE_URL}" }';
  const receivedHeaders: unknown[] = [];
  const source = createServer((socket) =>
    socket.once("data", (request) => {
      receivedHeaders.push(/x-seen: (\S+)/.exec(String(request))?.[1]);
      socket.end(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}",
      );
    }),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void source.close());
  await once(source, "listening");
  const address = `http://127.0.0.1:${(source.address() as AddressInfo).port}/{id}`;
  writeFileSync(
    file,
    `${readFileSync(file)}    requires: [fact]\nsources:\n  fact: { type: http, url: "${address}", headers: ${headers} }\n`,
  );
  await startDev({
    DATABASE_URL: "the-users-own",
    COUNTERSIGN_ADMIN_TOKEN: "chosen",
  }).waitForOutput(/is ready/);

  const { admin } = new Countersign({ url, token: "chosen" });
  await admin.putPrincipal("bot", { kind: "agent", proposes: ["run"] });
  const bot = new Countersign({ url, token: (await admin.issueToken("bot")).token });
  await bot.propose({ id: "r", operation: "run", target: "t", payload: {} });
  expect(receivedHeaders).toContain("the-users-own");
});
