import { execFile, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../cli/dev/ports.ts";
import { startDestination } from "./support/destination.ts";
import { superviseProcess, waitForOutput } from "./support/programs.ts";

const timeoutMs = 600_000;
const root = dirname(import.meta.dirname);
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const subpaths = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path) => path.replace(".", "countersign"));
let temporaryDirectory: string;
let tarball: { filename: string; files: { path: string }[] };
let site;

async function runProgram(program: string, args: string[], options = {}): Promise<string> {
  return (await promisify(execFile)(program, args, { maxBuffer: Infinity, ...options })).stdout;
}

beforeAll(async () => {
  temporaryDirectory = await mkdtemp(join(tmpdir(), "countersign-package-"));
  site = await startDestination();
  await writeFile(join(root, "dist/domain/orphan.js"), "");
  const packed = await runProgram(
    "npm",
    ["pack", "--json", "--pack-destination", temporaryDirectory],
    { cwd: root },
  );
  [tarball] = Object.values(JSON.parse(packed));
});
afterAll(() =>
  Promise.all([site.stop(), rm(temporaryDirectory, { recursive: true, force: true })]),
);

/** The environment of a user who has this Node and no compiler. */
function createUserEnvironment() {
  // The variables that `npm run` and vitest add refer to the checkout.
  const inheritedVariables = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|NODE_(ENV|PATH))/.test(name),
  );
  const path = process.env.PATH.split(delimiter).filter(
    (directory) => !directory.includes("node_modules"),
  );
  return {
    ...Object.fromEntries(inheritedVariables),
    PATH: [dirname(process.execPath), ...path].join(delimiter),
    CC: "false",
    CXX: "false",
  };
}

async function installPackage(source: string, ...flags: string[]) {
  const project = {
    cwd: await mkdtemp(join(temporaryDirectory, "project-")),
    env: createUserEnvironment(),
  };
  expect(await runProgram("node", ["--version"], project)).toMatch(process.version);
  await writeFile(join(project.cwd, "package.json"), '{ "private": true, "type": "module" }');
  await runProgram("npm", ["install", "--prefer-offline", ...flags, source], project);
  for (const peer of Object.keys(manifest.peerDependenciesMeta))
    expect(existsSync(join(project.cwd, "node_modules", peer))).toBe(false);
  return project;
}

/** Creates a repository from the working tree, including uncommitted files, and returns its URL. */
async function createGitRepository(): Promise<string> {
  const cwd = join(temporaryDirectory, "repository");
  await mkdir(cwd);
  const files = await runProgram("git", ["ls-files", "-zco", "--exclude-standard"], { cwd: root });
  for (const file of files.split("\0").filter((name) => name && existsSync(join(root, name))))
    await cp(join(root, file), join(cwd, file));
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Copy"]])
    await runProgram("git", args, { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

const clientScript = `
  import { Countersign } from "countersign";
  const [, id, url] = process.argv;
  const admin = new Countersign();
  const configuration = await admin.admin.getConfiguration();
  configuration.destinations.site = { type: "http", url };
  configuration.operations.publish = { policy: "one-reviewer", destination: "site" };
  await admin.admin.applyConfiguration(configuration);
  const createClient = async (name, grants) => {
    await admin.admin.putPrincipal(name, grants);
    return new Countersign({ token: (await admin.admin.issueToken(name)).token });
  };
  const bot = await createClient("bot", { kind: "agent", proposes: ["publish"] });
  const ann = await createClient("ann", { kind: "human", roles: ["reviewer"] });
  const { digest } = await bot.propose({ id, operation: "publish", target: id, payload: "Hello" });
  await ann.decide(id, { digest, role: "reviewer", verdict: "approve" });
  await bot.wait(id, { timeout: 60000 });`;

/** Runs from `init` to the verified record of an action that was approved and sent. */
async function expectReviewToPublish({ cwd, env: inheritedEnv }, id: string) {
  const bin = join(cwd, "node_modules/.bin/countersign");
  const [port, temporalPort] = [await findFreePort(), await findFreePort()];
  const url = `http://127.0.0.1:${port}`;
  const token = "the-test-administrator";
  const env = { ...inheritedEnv, COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token };
  await runProgram(bin, ["init"], { cwd, env });
  const dev = spawn(bin, ["dev", "--port", `${port}`, "--temporal-port", `${temporalPort}`], {
    cwd,
    env: { ...env, COUNTERSIGN_ADMIN_TOKEN: token },
  });
  const stop = superviseProcess(dev, "SIGTERM");
  onTestFinished(() => stop());
  await waitForOutput(dev, url);

  const script = (await (await fetch(url)).text()).match(/src="(\/assets\/.+?\.js)"/)[1];
  expect((await fetch(url + script)).headers.get("content-type")).toContain("javascript");
  const target = `${site.url}/listings/{target}`;
  await runProgram("node", ["--input-type=module", "--eval", clientScript, id, target], {
    cwd,
    env,
  });
  expect(site.listEffects(id)).toMatchObject([{ payload: "Hello" }]);
  await runProgram(bin, ["export", id, "-o", "record.json"], { cwd, env });
  expect(await runProgram(bin, ["verify", "record.json"], { cwd, env })).toContain(
    "execution succeeded",
  );
  return { ...env, TEMPORAL_ADDRESS: `127.0.0.1:${temporalPort}` };
}

async function expectSubpathsToResolve(project) {
  const imports = subpaths.map((path, index) => `export * as path${index} from "${path}";`);
  await writeFile(join(project.cwd, "imports.ts"), imports.join("\n"));
  const flags = "--noEmit --strict --module nodenext --types node --typeRoots".split(" ");
  const tsc = join(root, "node_modules/.bin/tsc");
  const errors = await runProgram(
    tsc,
    [...flags, join(root, "node_modules/@types"), "imports.ts"],
    project,
  ).catch(({ stdout }) => stdout);
  // The LangChain adapter's types import its peers. Type errors in other packages are ignored.
  const ownErrorPattern =
    /^(error|imports\.ts|node_modules\/countersign\/(?!dist\/client\/langchain))/;
  expect(errors.split("\n").filter((line) => ownErrorPattern.test(line))).toEqual([]);

  const withoutPeers = imports.filter((line) => !line.includes("langchain")).join("\n");
  await runProgram("node", ["--input-type=module", "--eval", withoutPeers], project);
}

test("the package contains the build of the current sources, and the manual", () => {
  const paths = tarball.files.map(({ path }) => path);
  expect(paths).toEqual(
    expect.arrayContaining([
      "dist/workflow-bundle.js",
      "dist/inbox/index.html",
      "docs/production.md",
      "countersign.schema.json",
    ]),
  );
  expect(paths.filter((path) => /orphan|tsbuildinfo|^test\//.test(path))).toEqual([]);
  expect(readFileSync(join(root, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});

test("from npm pack, it runs with no install script", { timeout: timeoutMs }, async () => {
  const project = await installPackage(
    join(temporaryDirectory, tarball.filename),
    "--ignore-scripts",
  );
  await expectReviewToPublish(project, "tarball");
  await expectSubpathsToResolve(project);
});

const userWorkerScript = `
  import { Client, Connection } from "@temporalio/client";
  import { NativeConnection, Worker } from "@temporalio/worker";
  import { Countersign } from "countersign";
  import { countersignActivities } from "countersign/activities";
  const admin = new Countersign();
  const configuration = await admin.admin.getConfiguration();
  configuration.policies.free = { rule: "none" };
  configuration.operations.pay = { policy: "free", destination: "proposer", replyTo: ["*"] };
  configuration.nexus = { endpoints: { shop: { principal: "shop" } } };
  await admin.admin.applyConfiguration(configuration);
  await admin.admin.putPrincipal("shop", { kind: "service", proposes: ["pay"] });
  const client = new Countersign({ token: (await admin.admin.issueToken("shop")).token });
  const address = process.env.TEMPORAL_ADDRESS;
  const connection = await Connection.connect({ address });
  const target = { worker: { namespace: "default", taskQueue: "countersign-nexus-shop" } };
  await connection.operatorService.createNexusEndpoint({ spec: { name: "shop", target } });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue: "shop",
    workflowsPath: process.cwd() + "/workflows.js",
    activities: countersignActivities({ client, runners: { pay: async ({ target }) => target } }),
  });
  const options = { workflowId: "payments", taskQueue: "shop" };
  const results = await worker.runUntil(new Client({ connection }).workflow.execute("pay", options));
  console.log(JSON.stringify(results));
  process.exit();`;

const userWorkflowScript = `
  import { awaitReview } from "countersign/workflow";
  export async function pay() {
    const propose = (id, options) => awaitReview({ id, operation: "pay", target: id, payload: 1 }, options);
    const results = [await propose("signal"), await propose("nexus", { endpoint: "shop" })];
    return results.map(({ execution }) => execution.receipt.result);
  }`;

// The other tests run on the newest SDK of the range.
test("awaitReview runs on the oldest supported SDK", { timeout: timeoutMs }, async () => {
  const version = manifest.peerDependencies["@temporalio/workflow"].replace("^", "");
  const project = await installPackage(
    join(temporaryDirectory, tarball.filename),
    "--ignore-scripts",
    ...["activity", "client", "worker", "workflow"].map((name) => `@temporalio/${name}@${version}`),
  );
  const env = await expectReviewToPublish(project, "old-sdk");
  await writeFile(join(project.cwd, "workflows.js"), userWorkflowScript);
  await writeFile(join(project.cwd, "worker.js"), userWorkerScript);
  const output = await runProgram("node", ["worker.js"], { ...project, env, timeout: 120_000 });
  expect(output).toContain('["signal","nexus"]');
});

test("from a git URL, it runs with no compiler", { timeout: timeoutMs }, async () => {
  const project = await installPackage(await createGitRepository());
  await expectReviewToPublish(project, "git");
  await expectSubpathsToResolve(project);
});
