import { execFile, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { findFreePort } from "../cli/dev/ports.ts";
import { Countersign } from "../client/index.ts";
import { startPostgres } from "./support/postgres.ts";
import { superviseProcess } from "./support/programs.ts";
import { startTestTemporal } from "./support/temporal.ts";

const runProgram = promisify(execFile);
/** Set TEST_IMAGE_ROOT to a directory that contains what the Dockerfile puts in /app. */
const cliPath = resolve(process.env.TEST_IMAGE_ROOT ?? ".", "dist/cli/main.js");
const { PATH, HOME, XDG_STATE_HOME } = process.env;
const secrets = {
  POSTGRES_PASSWORD: "unused",
  COUNTERSIGN_DB_PASSWORD: "it's/a@pass#word",
  TEMPORAL_DB_PASSWORD: "another",
  COUNTERSIGN_ADMIN_TOKEN: "the-compose-administrator",
};

let postgres;
let temporal;
const stopCallbacks = [];

beforeAll(async () => {
  [postgres, temporal] = await Promise.all([startPostgres(), startTestTemporal()]);
});
afterAll(async () => {
  await Promise.all(stopCallbacks.map((stop) => stop("SIGKILL")));
  await Promise.all([postgres.stop(), temporal.stop()]);
});

test("the services' own commands, settings and health checks make a working installation", async () => {
  const [serverPort, workerPort] = [await findFreePort(), await findFreePort()];
  const { host } = new URL(postgres.url);
  const { services } = parse(
    readFileSync("docker-compose.yml", "utf8")
      .replace(/\$\{(\w+):\?[^}]*\}/g, (_, name) => JSON.stringify(secrets[name]))
      .replace(/\$\{\w+:-(\d+)\}/g, "$1")
      .replace(/\$\{\w+:-([^}]*)\}/g, "$1")
      .replace(/postgres:5432|temporal:7233|0\.0\.0\.0|742[01]/g, (address) => {
        const localAddresses = { "postgres:5432": host, "temporal:7233": temporal.address };
        return { ...localAddresses, "0.0.0.0": "127.0.0.1", 7420: serverPort, 7421: workerPort }[
          address
        ];
      }),
    { merge: true },
  );
  // The dev server already has "default", and the test must observe the job creating a namespace.
  const getSpawnOptions = (name) => ({
    cwd: "compose/config",
    env: { PATH, HOME, XDG_STATE_HOME, ...services[name].environment, TEMPORAL_NAMESPACE: "fresh" },
  });

  const runPsql = (...args) =>
    runProgram("psql", ["-v", "ON_ERROR_STOP=1", ...args], { env: { ...process.env, ...secrets } });
  await runPsql(postgres.url, "--file", "compose/databases.sql");
  await expect(
    runPsql(`postgres://temporal:another@${host}/countersign`, "--command", "SELECT 1"),
  ).rejects.toThrow("permission denied");

  const namespaceScript = `temporal() { "${temporal.cliPath}" "$@"; }; . ..${services["temporal-namespace"].command[1]}`;
  for (const _attempt of [1, 2]) {
    await runProgram("sh", ["-c", namespaceScript], getSpawnOptions("temporal-namespace"));
    await runProgram("node", [cliPath, ...services.apply.command], getSpawnOptions("apply"));
  }
  for (const name of ["server", "worker"]) {
    const options = { ...getSpawnOptions(name), stdio: "ignore" as const };
    stopCallbacks.push(
      superviseProcess(spawn("node", [cliPath, ...services[name].command], options), "SIGTERM"),
    );
  }
  for (const name of ["server", "worker"]) {
    const [, program, ...args] = services[name].healthcheck.test;
    await expect.poll(() => runProgram(program, args), { interval: 500 }).toBeDefined();
  }

  const url = services.server.environment.COUNTERSIGN_PUBLIC_URL;
  const { admin } = new Countersign({ url, token: secrets.COUNTERSIGN_ADMIN_TOKEN });
  await admin.putPrincipal("ci", { kind: "service", proposes: ["deploy"] });
  const ci = new Countersign({ url, token: (await admin.issueToken("ci")).token });
  await ci.propose({ id: "v1", operation: "deploy", target: "production", payload: {} });
  const listArguments = ["workflow", "list", "--query", 'CountersignAwaiting = "release"'];
  const listAwaitingWorkflows = async () =>
    (await runProgram(temporal.cliPath, listArguments, getSpawnOptions("worker"))).stdout;
  await expect.poll(listAwaitingWorkflows, { interval: 500 }).toContain("review/v1");
  expect(await (await fetch(url)).text()).toContain("<html");
});
