import pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { runCli } from "../support/cli.ts";
import { startDestination } from "../support/destination.ts";
import { startPostgres } from "../support/postgres.ts";
import { startTestTemporal } from "../support/temporal.ts";
import { adminToken, buildUnreviewedConfiguration, startProcess } from "./support.ts";

let postgres;
let temporal;
let site;

beforeAll(async () => {
  [postgres, temporal, site] = await Promise.all([
    startPostgres(),
    startTestTemporal(),
    startDestination(),
  ]);
});
afterAll(() => Promise.all([postgres.stop(), temporal.stop(), site.stop()]));

async function createEnvironment() {
  return { DATABASE_URL: await postgres.createDatabase(), TEMPORAL_ADDRESS: temporal.address };
}

async function configureServer(url: string) {
  const admin = new Countersign({ url, token: adminToken });
  await admin.admin.applyConfiguration(buildUnreviewedConfiguration(site.definition));
  await admin.admin.putPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  return (await admin.admin.issueToken("bot")).token;
}

function proposePublication(client: Countersign, id: string) {
  return client.propose({ id, operation: "publish", target: id, payload: "confidential words" });
}

test("servers and workers that start concurrently on an empty database share one ledger", async () => {
  const env = await createEnvironment();
  const commands = ["server", "server", "server", "worker", "worker"] as const;
  const processes = await Promise.all(commands.map((command) => startProcess(command, env)));
  const token = await configureServer(processes[0].url);
  const clients = processes.slice(0, 3).map(({ url }) => new Countersign({ url, token }));

  const ids = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(ids.flatMap((id) => clients.map((client) => proposePublication(client, id))));
  for (const id of ids) {
    expect((await clients[0].wait(id)).execution.status).toBe("succeeded");
    expect(site.listEffects(id)).toHaveLength(1);
  }
  const records = await Promise.all(clients.map((client) => client.record("a")));
  expect(new Set(records.map(({ ledger, signer }) => ledger + signer)).size).toBe(1);

  const exitResults = await Promise.all(processes.map(({ stop }) => stop()));
  expect(exitResults.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
  const log = exitResults.map(({ stderr }) => stderr).join("");
  const lines = log
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ review: "a", principal: "bot", route: "/v1/reviews", status: 200 }),
  );
  expect(lines).toContainEqual(expect.objectContaining({ review: "a", result: "applied" }));
  for (const secret of [token, adminToken, "confidential"]) expect(log).not.toContain(secret);
});

test("on SIGTERM, a worker finishes its send and a server finishes its requests", {
  timeout: 60_000,
}, async () => {
  const env = await createEnvironment();
  const [server, worker] = await Promise.all([
    startProcess("server", env),
    startProcess("worker", env),
  ]);
  const bot = new Countersign({
    url: server.url,
    token: await configureServer(server.url),
    retries: 0,
  });
  const sendReceived = new Promise((resolve) => site.onNextSend("slow", resolve));
  await proposePublication(bot, "slow");
  const { apply, response } = await sendReceived;

  const stopped = worker.stop();
  await worker.waitForOutput(/is stopping/);
  expect([await worker.getStatus("/healthz"), await worker.getStatus("/readyz")]).toEqual([
    200, 503,
  ]);
  apply();
  response.end("{}");
  expect((await stopped).code).toBe(0);

  const poll = bot.transport.request("GET", "/v1/reviews/slow", { query: { wait: "60s" } });
  const { events } = await bot.timeline("slow");
  expect(events.at(-1).event).toMatchObject({
    status: "succeeded",
    why: { code: "confirmed", reporter: "destination" },
  });
  expect((await server.stop()).code).toBe(0);
  expect(await poll).toMatchObject({ execution: { status: "succeeded" } });
});

test("readiness follows the database and Temporal, and the sweep's repairs are counted", async () => {
  const env = await createEnvironment();
  const worker = await startProcess("worker", env);
  // This server's signals go to a Temporal that has stopped, so only the sweep can start a review.
  const stoppedTemporal = await startTestTemporal();
  await stoppedTemporal.stop();
  const server = await startProcess("server", {
    ...env,
    TEMPORAL_ADDRESS: stoppedTemporal.address,
  });
  await server.waitForOutput(/"warn".*Temporal cannot be reached/);
  const bot = new Countersign({ url: server.url, token: await configureServer(server.url) });
  await proposePublication(bot, "swept");
  expect((await bot.wait("swept")).execution.status).toBe("succeeded");
  const fetchMetrics = async () => (await fetch(`${worker.url}/metrics`)).text();
  await expect.poll(fetchMetrics).toMatch(/^countersign_sweep_repairs_total [1-9]/m);

  const getReadinessStatuses = () =>
    Promise.all([server.getStatus("/readyz"), worker.getStatus("/readyz")]);
  expect(await getReadinessStatuses()).toEqual([200, 200]);
  await postgres.kill();
  await expect.poll(getReadinessStatuses).toEqual([503, 503]);
  await postgres.restart();
  await expect.poll(getReadinessStatuses).toEqual([200, 200]);
  await temporal.kill();
  expect(await getReadinessStatuses()).toEqual([200, 503]);
  await temporal.restart();
  await expect.poll(getReadinessStatuses).toEqual([200, 200]);
});

test.each(["server", "worker"])("a %s that cannot start names the cause", async (command) => {
  const env = await createEnvironment();
  const runUntilFailure = async (overrides, port = "0") => {
    const { code, stderr } = await runCli([command, "--port", port], {
      env: { ...env, ...overrides },
    });
    return `${code} ${stderr}`;
  };
  const wrongPasswordUrl = env.DATABASE_URL.replace("postgres@", "nobody:hunter2@");
  const failures = await Promise.all([
    runUntilFailure({}, new URL(site.url).port),
    runUntilFailure({ TEMPORAL_NAMESPACE: "absent" }),
    runUntilFailure({ DATABASE_URL: wrongPasswordUrl }),
    runUntilFailure({ DATABASE_URL: "" }),
  ]);
  expect(failures).toEqual([
    expect.stringMatching(/^2 countersign: Port \d+ on 127.0.0.1 is in use by another program/m),
    expect.stringMatching(/^2 countersign: Temporal has no namespace absent/),
    expect.stringMatching(/^4 countersign: The database .* password authentication failed/),
    expect.stringMatching(/^2 countersign: DATABASE_URL is required/),
  ]);
  expect(failures.join()).not.toContain("hunter2");

  const client = new pg.Client(env.DATABASE_URL);
  await client.connect();
  await client.query("insert into migrations select max(version) + 1 from migrations");
  await client.end();
  expect(await runUntilFailure({})).toContain("The ledger is newer than this program");
});

test("a worker does not start without its database or Temporal", async () => {
  const env = await createEnvironment();
  await temporal.kill();
  const withoutTemporal = await runCli(["worker"], { env });
  expect(withoutTemporal.code).toBe(4);
  expect(withoutTemporal.stderr).toMatch(/Temporal cannot be reached at .*ECONNREFUSED/);
  await postgres.kill();
  const withoutDatabase = await runCli(["worker"], { env });
  expect(withoutDatabase.code).toBe(4);
  expect(withoutDatabase.stderr).toMatch(/DATABASE_URL cannot be opened: .*ECONNREFUSED/);
});
