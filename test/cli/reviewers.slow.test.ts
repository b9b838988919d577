import { mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { adminToken } from "../support/ledger.ts";
import { setUpReviewers } from "../support/reviewers.ts";

const { buildConfiguration, clients, clock, proposeChange, resources } = setUpReviewers();

let url: string;
beforeAll(async () => {
  url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
});

async function runCommand(principalId: string, command: string) {
  const { token } = await clients.admin.admin.issueToken(principalId);
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token };
  const { code, stdout, stderr } = await runCli(command.split(" "), { env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

const policy = {
  rule: "first",
  roles: ["owner"],
  assignees: { owner: "facts.service.owners" },
  delegateRoles: ["copy"],
  override: { roles: ["legal"] },
};

test("an assignee delegates, the delegate approves, and undelegate voids that", async () => {
  const review = await proposeChange(policy, { owners: "sam" });
  await runCommand("sam", `delegate cal --id away --until ${clock.getTimeAfter("1d")}`);
  expect(await runCommand("cal", "whoami")).toContain("away: cal decides for sam");
  await runCommand("cal", `approve ${review.id} --round 1`);
  const details = await runCommand("sam", `show ${review.id}`);
  expect(details).toMatch(/assignees +owner: sam/);
  expect(details).toContain("cal as owner, for sam");
  await runCommand("sam", "undelegate away");
  expect(await review.getStatus()).toBe("pending");
});

test("an override is marked in lists, details and the report, and gets its follow-up", async () => {
  const review = await proposeChange(policy, { owners: "sam" });
  const status = await runCommand("lee", `override ${review.id} --round 1 --reason Outage`);
  expect(status).toContain("Overridden by lee.");
  await review.claim();
  expect(await runCommand("sam", "list")).toContain("approved (overridden)");
  await runCommand("sam", `reject ${review.id} --round 1 --reason Risky`);
  expect(await runCommand("sam", `show ${review.id}`)).toMatch(
    /Emergency override.*Outage.*reject by sam as owner.*Risky/s,
  );
  using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-"));
  const file = join(directory.path, "record.json");
  writeFileSync(file, JSON.stringify(await clients.admin.record(review.id)));
  const { stdout } = await runCli(["verify", file, "--report"]);
  expect(stdout).toMatch(/lee OVERRODE round 1.*Outage.*follow-up to the override, sam rejected/s);
});

test.each([
  ["--decision dana,owner,approve", "approved"],
  ["--decision omar,owner,approve", "pending"],
  ["--decision dana,owner,approve --proposer dana", "pending"],
  ["--decision omar,owner,approve --delegation dana,omar", "approved"],
  ["--decision omar,oncall,override", "approved"],
  ["--decision dana,oncall,override", "pending"],
])("a dry run of the manual's example with %s is %s", async (options, status) => {
  using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-"));
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync("docs/reviewers.md", "utf8"));
  writeFileSync(join(directory.path, "countersign.yaml"), example);
  const facts = '--facts service={"owners":["dana@example.com"]} --facts commit={"authors":[]}';
  const command = `check --json --operation deploy ${facts} ${options}`;
  const { stdout, stderr } = await runCli(command.split(" "), { cwd: directory.path });
  expect(JSON.parse(stdout || stderr)).toMatchObject({
    status,
    assignees: { owner: ["dana@example.com"] },
  });
});

test("show and the report have the route, its budget, the preconditions and the excluded", async () => {
  const budget = { sum: "payload.amount", limit: 100, period: "1h" };
  const operation = {
    policy: [{ budget, use: "listing" }, { deny: "The budget is spent." }],
    preconditions: [{ context: "freeze", expression: "!facts.freeze.active", message: "Frozen." }],
  };
  await clients.admin.putContext("freeze", { active: true });
  const review = await proposeChange(
    { ...policy, excludedReviewers: "facts.service.authors" },
    { owners: "sam", authors: ["cal"] },
    { operation, proposal: { payload: { amount: 70 } } },
  );
  await review.runSteps(["sam approve owner"]);
  const details = await runCommand("sam", `show ${review.id}`);
  expect(details).toMatch(/route +Route 1: reserves 70 of 100 in 1h/);
  expect(details).toMatch(/excluded +cal/);
  expect(details).toMatch(/precondition +unmet: !facts.freeze.active on freeze\s+Frozen\./);

  await clients.admin.putContext("freeze", { active: false });
  await review.claim({ payload: { amount: 70 } });
  using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-"));
  const file = join(directory.path, "record.json");
  writeFileSync(file, JSON.stringify(await clients.admin.record(review.id)));
  const { stdout } = await runCli(["verify", file, "--report"]);
  expect(stdout).toMatch(
    /reserves 70 of 100.*assignees:.*sam.*excludedReviewers:.*cal.*preconditions saw:.*false/s,
  );
});

test("apply revokes a removed principal only once that is confirmed", async () => {
  const configuration = buildConfiguration();
  const principals = { uma: { kind: "human", roles: ["facts"] } };
  await clients.admin.admin.applyConfiguration({ ...configuration, principals });
  using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-"));
  const file = join(directory.path, "countersign.yaml");
  writeFileSync(file, JSON.stringify(configuration));
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: adminToken };
  const getRoles = async () => (await clients.admin.admin.getPrincipal("uma")).roles;
  expect((await runCli(["apply", file], { env })).stderr).toContain(
    "reopens 0 open rounds. It revokes uma. Add --yes",
  );
  expect(await getRoles()).toEqual(["facts"]);
  await runCommand("admin", `apply ${file} --yes`);
  expect(await getRoles()).toEqual([]);
});

test("queue shows whose turn it is, and list searches and filters by decider", async () => {
  const review = await proposeChange(policy, { owners: "fred", team: "Lindqvist" });
  expect(await runCommand("fred", "queue")).toMatch(new RegExp(`${review.id} +decide`));
  await runCommand("fred", `approve ${review.id} --round 1`);
  const filters = "--search lindq --decided-by fred --since 2030-05-01";
  expect(await runCommand("fred", `list ${filters}`)).toContain(review.id);
  expect(await runCommand("fred", `list ${filters} --flag overridden`)).toBe("No reviews.\n");
});
