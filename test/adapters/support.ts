import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { Countersign, type Json, type Review, type Verdict } from "../../client/index.ts";
import { type Stack, startStack } from "../support/stack.ts";

process.env.LANGSMITH_TRACING = "false";
process.env.LANGSMITH_TRACING_V2 = "false";
process.env.LANGCHAIN_TRACING = "false";
process.env.LANGCHAIN_TRACING_V2 = "false";

export const cliPath = resolve("dist/cli/main.js");

export let stack: Stack;
let proposerCount = 0;
export let rita: Countersign;
export let admin: Countersign;

export function startStackForFile() {
  beforeAll(async () => {
    stack = await startStack({
      policies: {
        one: { rule: "first", roles: ["reviewer"], editorMayApprove: true },
        strict: { rule: "first", roles: ["reviewer"] },
        none: { rule: "none" },
      },
      destinations: {
        agent: { type: "caller" },
        brief: { type: "caller", lease: "3s" },
        site: { type: "http", url: `http://127.0.0.1:${await findFreePort()}/` },
      },
      operations: {
        run: { policy: "one", destination: "agent", contexts: ["*"] },
        other: { policy: "one", destination: "agent" },
        strict: { policy: "strict", destination: "agent" },
        free: { policy: "none", destination: "agent" },
        brief: { policy: "none", destination: "brief" },
        sent: { policy: "one", destination: "site" },
        typed: { policy: "one", destination: "agent", schema: { required: ["subject"] } },
      },
    });
    ({ admin } = stack);
    rita = await stack.createPrincipal("rita", { kind: "human", roles: ["reviewer"] });
  });
  afterAll(() => stack.stop());
}

/** Creates a proposer for one test, so that it sees no other test's reviews. */
export async function createProposer() {
  const name = `bot${++proposerCount}`;
  const client = await stack.createPrincipal(name, { kind: "agent", proposes: ["*"] });
  const listReviews = async () => (await client.list()).reviews;
  return {
    name,
    client,
    listReviews,
    env: { COUNTERSIGN_URL: stack.url, COUNTERSIGN_TOKEN: client.token },
    /** Creates a client for the same proposer that uses `customFetch` and never retries. */
    createClientWithFetch: (customFetch: typeof fetch) =>
      new Countersign({ url: stack.url, token: client.token, retries: 0, fetch: customFetch }),
    async waitForPendingReview(predicate = (_: Review) => true) {
      const findPendingReview = async () =>
        (await listReviews()).find((review) => review.status === "pending" && predicate(review));
      await expect.poll(findPendingReview).toBeDefined();
      return (await findPendingReview())!;
    },
  };
}

type ReviewRef = { id: string; digest: string };

export function submitDecision(
  { id, digest }: ReviewRef,
  verdict: Verdict = "approve",
  reason?: string,
) {
  return rita.decide(id, { digest, role: "reviewer", verdict, reason });
}

export async function editAndApprove(
  { id, digest }: ReviewRef,
  edit: {
    payload?: Json;
    target?: string;
    operation?: string;
    attachments?: { name: string; text: string }[];
  },
  reason?: string,
) {
  return submitDecision(await rita.revise(id, { digest, ...edit }), "approve", reason);
}

export function createTempDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "countersign-adapters-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function startProcess(
  [program, ...args]: string[],
  env: Record<string, string>,
  cwd?: string,
) {
  const child = spawn(program!, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const)
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, output, exited: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export function startScript(file: string, env: Record<string, string>, ...args: string[]) {
  return startProcess([process.execPath, file, ...args], env);
}
