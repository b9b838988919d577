import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  admin,
  cliPath,
  createProposer,
  createTempDirectory,
  editAndApprove,
  startProcess,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

const applyArgs = ["--file", "plan", "--", "sh", "-c", "cat plan >> applied"];
const noReviewFlags = ["--operation", "free"];

async function createFixture() {
  const agent = await createProposer();
  const directory = createTempDirectory();
  const writePlan = (text: string) => writeFileSync(join(directory, "plan"), text);
  writePlan("one");
  const startCommand = (args: string[], env = {}) =>
    startProcess([process.execPath, cliPath, "run", ...args], { ...agent.env, ...env }, directory);
  const appliedPath = join(directory, "applied");
  const readApplied = () => (existsSync(appliedPath) ? readFileSync(appliedPath, "utf8") : "");
  return {
    ...agent,
    directory,
    writePlan,
    startCommand,
    readApplied,
    runCommand: (...args: string[]) => startCommand(args).exited,
  };
}

test("reviewers see the exact command, stdio passes through, and no secret is recorded", async () => {
  const { startCommand, waitForPendingReview, directory, client } = await createFixture();
  const command = [
    "sh",
    "-c",
    'cat; echo "$SECRET $1"; echo warned >&2',
    "--json",
    "a b; $(false)",
  ];
  const { child, exited } = startCommand(["--file", "plan", "--", ...command], {
    SECRET: "hunter2",
  });
  child.stdin.end("typed\n");
  const review = await waitForPendingReview();
  const hash = `sha256:${createHash("sha256").update("one").digest("hex")}`;
  expect(review.packet!.action.payload).toEqual({
    command,
    directory,
    files: { plan: hash },
    input: `sha256:${createHash("sha256").update("typed\n").digest("hex")}`,
  });
  await submitDecision(review);
  expect(await exited).toEqual({
    code: 0,
    stdout: "typed\nhunter2 a b; $(false)\n",
    stderr: expect.stringMatching(/\/reviews\/.*warned/s),
  });
  expect(JSON.stringify(await client.record(review.id))).not.toMatch(/hunter2/);
});

test("a file that changes during the wait runs nothing, and a new plan revises the same review", async () => {
  const { startCommand, waitForPendingReview, writePlan, readApplied, listReviews } =
    await createFixture();
  const first = startCommand(applyArgs);
  const review = await waitForPendingReview();
  writePlan("two");
  await submitDecision(review);
  expect(await first.exited).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("plan has changed"),
  });

  const second = startCommand(applyArgs);
  const revised = await waitForPendingReview();
  expect([revised.id, revised.revision, readApplied()]).toEqual([review.id, 2, ""]);
  await submitDecision(revised);
  expect([(await second.exited).code, readApplied(), (await listReviews()).length]).toEqual([
    0,
    "two",
    1,
  ]);
});

test("the same command runs again only with --again or a new plan", async () => {
  const { runCommand, readApplied, writePlan } = await createFixture();
  await runCommand(...noReviewFlags, ...applyArgs);
  expect(await runCommand(...noReviewFlags, ...applyArgs)).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/already ran.*--again/s),
  });
  expect((await runCommand(...noReviewFlags, "--again", ...applyArgs)).code).toBe(0);
  writePlan("two");
  expect([(await runCommand(...noReviewFlags, ...applyArgs)).code, readApplied()]).toEqual([
    0,
    "oneonetwo",
  ]);
});

test("with --id a finished step succeeds without running, unless its plan differs", async () => {
  const { runCommand, readApplied, writePlan } = await createFixture();
  const runStep = async () =>
    (await runCommand(...noReviewFlags, "--id", "job-7", ...applyArgs)).code;
  expect([await runStep(), await runStep()]).toEqual([0, 0]);
  writePlan("two");
  expect([await runStep(), readApplied()]).toEqual([3, "one"]);
});

test("a run whose plan a later run has replaced does not exit with success", async () => {
  const { startCommand, waitForPendingReview, writePlan, readApplied } = await createFixture();
  const stepArgs = ["--id", "job-8", ...applyArgs];
  const earlier = startCommand(stepArgs);
  await waitForPendingReview();
  earlier.child.kill("SIGSTOP");
  writePlan("two");
  const later = startCommand(stepArgs);
  await submitDecision(await waitForPendingReview(({ revision }) => revision === 2));
  expect((await later.exited).code).toBe(0);
  earlier.child.kill("SIGCONT");
  expect([(await earlier.exited).code, readApplied()]).toEqual([3, "two"]);
});

test.each([
  ["a non-zero exit", ["--", "sh", "-c", "exit 2"], 17, "incomplete"],
  ["a harmless exit", ["--harmless", "2", "--", "sh", "-c", "exit 2"], 14, "failed"],
  ["a missing program", ["--", "./absent"], 14, "failed"],
])("%s exits with its outcome's code", async (_, args, code, status) => {
  const { runCommand, listReviews } = await createFixture();
  expect((await runCommand(...noReviewFlags, ...args)).code).toBe(code);
  expect(await listReviews()).toMatchObject([{ execution: { status } }]);
});

test("a command that was settled as incomplete exits with 17, and is not run again", async () => {
  const { runCommand, listReviews, readApplied } = await createFixture();
  const args = [...noReviewFlags, "--", "sh", "-c", "echo half >> applied; kill -9 $$"];
  await runCommand(...args);
  const [review] = await listReviews();
  await admin.settle(review!.id, { status: "incomplete", evidence: "Half of it is there." });
  expect(await runCommand(...args)).toMatchObject({
    code: 17,
    stderr: expect.stringContaining("some effects may remain"),
  });
  expect(readApplied()).toBe("half\n");
});

test.each([
  ["arguments, by default", [], { command: ["echo", "edited"] }, 3, ""],
  [
    "arguments, with --allow-edits",
    ["--allow-edits"],
    { command: ["echo", "edited"] },
    0,
    "edited\n",
  ],
  [
    "the program, even with --allow-edits",
    ["--allow-edits"],
    { command: ["printf", "edited"] },
    3,
    "",
  ],
  ["the directory, even with --allow-edits", ["--allow-edits"], { directory: "/" }, 3, ""],
])("an edit of %s", async (_, flags, edit, code, stdout) => {
  const { startCommand, waitForPendingReview } = await createFixture();
  const { exited } = startCommand([...flags, "--", "echo", "offered"]);
  const review = await waitForPendingReview();
  await editAndApprove(review, {
    payload: { ...(review.packet!.action.payload as object), ...edit },
  });
  expect(await exited).toMatchObject({
    code,
    stdout,
    stderr: expect.stringContaining("rita edited"),
  });
});

test("a timeout and a rejection have distinct exit codes", async () => {
  const { runCommand, waitForPendingReview, readApplied } = await createFixture();
  expect((await runCommand("--timeout", "0", ...applyArgs)).code).toBe(16);
  await submitDecision(await waitForPendingReview(), "reject", "Freeze \u001b[2J\u202e");
  const { code, stderr } = await runCommand(...applyArgs);
  expect([code, readApplied()]).toEqual([10, ""]);
  expect(stderr).toContain("Freeze \\u001b[2J⟦U+202E⟧");
});

test("a signal ends the wait, or reaches the command, whose exit is then reported", async () => {
  const { startCommand, waitForPendingReview, listReviews } = await createFixture();
  const args = [
    "--",
    "sh",
    "-c",
    "trap 'echo trapped; exit 1' TERM; echo started; while :; do sleep 0.1; done",
  ];
  const waiting = startCommand(args);
  const review = await waitForPendingReview();
  const isUnattended = async () => Boolean((await admin.get(review.id)).isUnattended);
  await expect.poll(isUnattended).toBe(false);
  waiting.child.kill("SIGTERM");
  expect((await waiting.exited).code).toBe(143);
  await expect.poll(isUnattended).toBe(true);

  await submitDecision(review);
  const running = startCommand(args);
  await expect.poll(() => running.output.stdout).toBe("started\n");
  running.child.kill("SIGTERM");
  expect(await running.exited).toMatchObject({ code: 17, stdout: "started\ntrapped\n" });
  expect(await listReviews()).toMatchObject([
    { execution: { receipt: { error: "The command exited with 1." } } },
  ]);
});

test.each([
  [["--file", "absent"], "--file absent cannot be read"],
  [["--attach", process.execPath], "not UTF-8 text of at most 512 KiB. Use --file"],
  [["--timeout", "soon"], "--timeout must be"],
])("%j is refused before anything is proposed", async (flags, expectedMessage) => {
  const { runCommand, listReviews } = await createFixture();
  expect(await runCommand(...flags, "--", "true")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(expectedMessage),
  });
  expect(await listReviews()).toEqual([]);
});

test("piped input and attached files are shown, and other input needs another approval", async () => {
  const { startCommand, waitForPendingReview, readApplied } = await createFixture();
  const runWithInput = (text: string) => {
    const { child, exited } = startCommand([
      "--timeout",
      "0",
      "--attach",
      "plan",
      "--",
      "sh",
      "-c",
      "cat >> applied",
    ]);
    child.stdin.end(text);
    return exited;
  };
  await runWithInput("create table");
  const review = await waitForPendingReview();
  expect(review.packet!.action.attachments).toEqual([
    { name: "plan", text: "one" },
    { name: "Standard input", text: "create table" },
  ]);
  await submitDecision(review);
  expect([(await runWithInput("drop table")).code, readApplied()]).toEqual([16, ""]);
  await submitDecision(await waitForPendingReview());
  expect([(await runWithInput("drop table")).code, readApplied()]).toEqual([0, "drop table"]);
});

test("an approval of an edited attachment does not run the original input", async () => {
  const { startCommand, waitForPendingReview, readApplied } = await createFixture();
  const { child, exited } = startCommand(["--allow-edits", "--", "sh", "-c", "cat >> applied"]);
  child.stdin.end("drop table");
  const attachments = [{ name: "Standard input", text: "select 1" }];
  await editAndApprove(await waitForPendingReview(), { attachments });
  const { stderr } = await exited;
  expect(readApplied()).toBe("");
  expect(stderr).toContain("Its attachments are not those of this run.");
});

test("piped input waits in no file that another process could change", async () => {
  const { startCommand, waitForPendingReview, readApplied } = await createFixture();
  const TMPDIR = createTempDirectory();
  const { child, exited } = startCommand(["--", "sh", "-c", "cat >> applied"], { TMPDIR });
  child.stdin.end("select 1\0");
  const review = await waitForPendingReview();
  for (const name of readdirSync(TMPDIR).filter((name) => name.startsWith("countersign-run-")))
    writeFileSync(join(TMPDIR, name, "stdin"), "drop table");
  await submitDecision(review);
  expect([(await exited).code, readApplied()]).toEqual([0, "select 1\0"]);
});

test("piped input whose JSON would exceed a request is bound by its hash", async () => {
  const { startCommand, readApplied } = await createFixture();
  const { child, exited } = startCommand([...noReviewFlags, "--", "sh", "-c", "wc -c >> applied"]);
  child.stdin.end(Buffer.alloc(200_000));
  expect([(await exited).code, readApplied().trim()]).toEqual([0, "200000"]);
});

test("input that arrives on an idle pipe never reaches the command", async () => {
  const { startCommand, waitForPendingReview, readApplied } = await createFixture();
  const command = ["--", "sh", "-c", "echo started; cat >> applied"];
  const waiting = startCommand(command);
  const review = await waitForPendingReview();
  waiting.child.stdin.end("drop table");
  expect(await waiting.exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nobody reviewed it"),
  });

  await submitDecision(review);
  const running = startCommand(command);
  await expect.poll(() => running.output.stdout).toBe("started\n");
  running.child.stdin.end("drop table");
  expect(await running.exited).toMatchObject({
    code: 15,
    stderr: expect.stringContaining("nobody reviewed it"),
  });
  expect(readApplied()).toBe("");
});

test("SIGTERM ends the command's children before the outcome is reported", async () => {
  const { startCommand, readApplied } = await createFixture();
  const child =
    "trap 'sleep 0.5; printf cleaned >> applied; exit' TERM; echo started; exec >&- 2>&-; sleep 60 & wait";
  const running = startCommand([...noReviewFlags, "--", "sh", "-c", 'sh -c "$0"; true', child]);
  await expect.poll(() => running.output.stdout).toBe("started\n");
  running.child.kill("SIGTERM");
  await running.exited;
  expect(readApplied()).toBe("cleaned");
});

test.each([
  ["the same command", () => []],
  ["a fixed plan", () => ["--file", "plan"]],
  ["the next night's step", (night: number) => ["--id", `nightly-${night}`]],
])("after a non-zero exit, %s gets a new review, and needs no operator", async (_, buildFlags) => {
  const { startCommand, waitForPendingReview, writePlan, readApplied } = await createFixture();
  const exitCodes = [];
  for (const [night, plan] of ["exit 1", "printf fixed >> applied"].entries()) {
    writePlan(plan);
    const { exited } = startCommand([...buildFlags(night), "--", "sh", "plan"]);
    await submitDecision(await waitForPendingReview());
    exitCodes.push((await exited).code);
  }
  expect([exitCodes, readApplied()]).toEqual([[17, 0], "fixed"]);
});

test("a command that exits with 0 after its input was withheld is incomplete", async () => {
  const { startCommand } = await createFixture();
  const script = "trap 'exit 0' TERM; echo started; while :; do sleep 0.1; done";
  const running = startCommand([...noReviewFlags, "--", "sh", "-c", script]);
  await expect.poll(() => running.output.stdout).toBe("started\n");
  running.child.stdin.end("late");
  expect((await running.exited).code).toBe(17);
});

test("on a terminal too, SIGTERM ends the command's children before the outcome is reported", async () => {
  const { env, directory, readApplied, writePlan } = await createFixture();
  writePlan(
    "test -t 0 || exit; trap '' HUP; trap 'sleep 0.5; printf cleaned >> applied; exit' TERM; echo started $1; sleep 60 & wait",
  );
  const command = `${process.execPath} ${cliPath} run --operation free -- sh -c 'sh plan $PPID; true'; cat applied`;
  const { output, exited } = startProcess(["script", "-qec", command, "/dev/null"], env, directory);
  await expect.poll(() => output.stdout).toMatch(/started \d+\s/);
  process.kill(Number(/started (\d+)/.exec(output.stdout)![1]), "SIGTERM");
  expect([(await exited).stdout, readApplied()]).toEqual([
    expect.stringMatching(/ended by SIGTERM.*cleaned$/s),
    "cleaned",
  ]);
});

/** Creates a Git checkout, and returns its subdirectory `infra`. */
function createCheckout(origin: string) {
  const root = createTempDirectory();
  execFileSync("git", ["init", "--quiet", root]);
  execFileSync("git", ["-C", root, "remote", "add", "origin", origin]);
  mkdirSync(join(root, "infra"));
  return join(root, "infra");
}

function runStepIn(directory: string, id: string, env: Record<string, string>) {
  const args = ["run", "--id", id, "--timeout", "0", "--", "mkdir", "applied"];
  return startProcess([process.execPath, cliPath, ...args], env, directory).exited;
}

test("with --id, the same path in another checkout of the repository is the same step", async () => {
  const { env, waitForPendingReview } = await createProposer();
  const first = createCheckout("https://ci:secret@git.example:8443/acme/shop.git");
  const second = createCheckout("git@git.example:acme/shop");
  await runStepIn(first, "job-9", env);
  const review = await submitDecision(await waitForPendingReview());
  expect(review.packet!.action.payload).toEqual({
    command: ["mkdir", "applied"],
    directory: "./infra",
    repository: "git.example/acme/shop",
    files: {},
  });
  expect((await runStepIn(second, "job-9", env)).code).toBe(0);
  expect((await runStepIn(first, "job-9", env)).code).toBe(0);
  expect([readdirSync(first), readdirSync(second)]).toEqual([[], ["applied"]]);
  for (const other of [join(first, ".."), createCheckout("git@git.example:acme/blog.git")])
    expect(await runStepIn(other, "job-9", env)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("is for the directory ./infra of git.example/acme/shop"),
    });
});

test("a review of an absolute directory keeps its approval there, and is not dropped silently elsewhere", async () => {
  const { env, waitForPendingReview } = await createProposer();
  const [first, second] = [createCheckout("../shop"), createCheckout("../shop")];
  for (const id of ["job-10", "job-11"]) {
    await runStepIn(first, id, { ...env, GIT_DIR: "absent" });
    const review = await submitDecision(await waitForPendingReview());
    expect(review.packet!.action.payload).toMatchObject({ directory: first });
  }
  expect((await runStepIn(first, "job-10", env)).code).toBe(0);
  expect(await runStepIn(second, "job-11", env)).toMatchObject({
    code: 16,
    stderr: expect.stringContaining(`${first}, so its approvals do not count for ./infra.`),
  });
  expect([readdirSync(first), readdirSync(second)]).toEqual([["applied"], []]);
});
