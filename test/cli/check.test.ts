import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { runCli } from "../support/cli.ts";

const cwd = mkdtempSync(join(tmpdir(), "countersign-check-"));
let requestCount = 0;
const shopServer = createServer((_, response) => response.end(`${++requestCount}`)).listen(
  0,
  "127.0.0.1",
);
await once(shopServer, "listening");
const env = { SHOP: `http://127.0.0.1:${(shopServer.address() as AddressInfo).port}` };
afterAll(() => {
  shopServer.close();
  rmSync(cwd, { recursive: true });
});

writeFileSync(
  join(cwd, "refunds.yaml"),
  `
policies:
  unreviewed: { rule: none }
  refund:
    stages:
      - { rule: first, roles: [support] }
      - { rule: quorum, need: 2, roles: [finance] }
destinations:
  shop: { type: http, url: "\${SHOP}/refunds" }
sources:
  "order:*": { type: http, url: "\${SHOP}/orders/{id}" }
operations:
  refund:
    destination: shop
    requires: [{ key: "order:{target}", fields: [/total/cents] }]
    policy:
      - { when: { /amount: { atMost: 500 } }, use: unreviewed }
      - { use: refund }
`,
);
const runCommandLine = (commandLine: string, extraEnv = {}) =>
  runCli(commandLine.split(" "), { cwd, env: { ...env, ...extraEnv } });

test("a dry run reports the policy and the missing seats, and sends no request", async () => {
  const commandPrefix = "check refunds.yaml --json --operation refund --payload";
  const decisions = ["proposer,support,approve", "sue,support,approve", "fin,finance,approve"];
  const [small, large] = await Promise.all([
    runCommandLine(`${commandPrefix} {"amount":5}`),
    runCommandLine(`${commandPrefix} {"amount":900} --decision ${decisions.join(" --decision ")}`),
  ]);
  expect(JSON.parse(small.stdout)).toMatchObject({
    policy: { name: "unreviewed" },
    status: "approved",
  });
  const result = JSON.parse(large.stdout);
  expect(result).toMatchObject({
    policy: { name: "refund" },
    contexts: ["order:sample"],
    status: "pending",
    stage: { number: 2, of: 2 },
    missing: [{ roles: ["finance"], count: 1 }],
    warnings: [],
  });
  expect(result.decisions.map(({ notCounted }) => Boolean(notCounted))).toEqual([
    true,
    false,
    false,
  ]);
  expect(requestCount).toBe(0);
});

test("a dry run applies routes, budgets and preconditions to the given facts", async () => {
  writeFileSync(
    join(cwd, "deploy.yaml"),
    `
policies: { unreviewed: { rule: none } }
destinations: { agent: { type: caller } }
operations:
  deploy:
    destination: agent
    targetPattern: "{service}@{commit}"
    requires: ["service:{service}"]
    preconditions: [{ context: "freeze:all", expression: "!facts.freeze.active", message: Frozen. }]
    policy:
      - { when: facts.service.tier > 1, budget: { limit: 5, period: 1h }, use: unreviewed }
      - { deny: Tier 1 is deployed by hand. }
`,
  );
  const commandPrefix =
    'check deploy.yaml --operation deploy --facts freeze:all={"active":true} --facts';
  const [held, denied] = await Promise.all([
    runCommandLine(`${commandPrefix} service={"tier":2}`),
    runCommandLine(`${commandPrefix} service={"tier":1}`),
  ]);
  expect(held.stdout).toContain("Route 1: facts.service.tier > 1; reserves 1 of 5 in 1h");
  expect(held.stdout).toMatch(/precondition +unmet: !facts.freeze.active on freeze:all\s+Frozen/);
  expect(denied.stderr).toContain("route 2 denies it (Tier 1 is deployed by hand)");
});

test("check reports the line number of an error", async () => {
  writeFileSync(
    join(cwd, "wrong.yaml"),
    "destinations: {}\noperations: {}\npolicies:\n  p: { rule: first, roles: [] }\n",
  );
  expect(await runCommandLine("check wrong.yaml")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("wrong.yaml:4: policies.p.roles"),
  });
});

test("init never overwrites", async () => {
  writeFileSync(join(cwd, "countersign.yaml"), "mine");
  expect((await runCommandLine("init")).code).toBe(2);
  expect(readFileSync(join(cwd, "countersign.yaml"), "utf8")).toBe("mine");
});

test("apply uses DATABASE_URL when it is set, without a server", async () => {
  const runApply = async () =>
    JSON.parse(
      (await runCommandLine("apply refunds.yaml --json", { DATABASE_URL: "sqlite:ledger.db" }))
        .stdout,
    );
  expect(await runApply()).toMatchObject({ version: 1, changed: true, reopens: 0 });
  expect(await runApply()).toMatchObject({ version: 1, changed: false, reopens: 0 });
});
