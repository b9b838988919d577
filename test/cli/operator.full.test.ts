import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";

let destination;
let stack;
let bot;

beforeAll(async () => {
  destination = await startDestination();
  stack = await startStack({
    policies: { none: { rule: "none" }, one: { rule: "first", roles: ["copy"] } },
    destinations: { site: { ...destination.definition, backoff: "1h" }, own: { type: "caller" } },
    operations: {
      publish: { policy: "none", destination: "site" },
      job: { policy: "one", destination: "own", contexts: ["*"] },
    },
  });
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["*"] });
});
afterAll(() => Promise.all([stack.stop(), destination.stop()]));

async function runJsonCli(commandLine: string, token = stack.environment.COUNTERSIGN_ADMIN_TOKEN) {
  const env = { COUNTERSIGN_URL: stack.url, COUNTERSIGN_TOKEN: token };
  const { code, stdout, stderr } = await runCli([...commandLine.split(" "), "--json"], { env });
  return { code, ...JSON.parse(stdout || stderr) };
}

test("a refused action exits 14, and retry runs it once", async () => {
  destination.onNextSend("refused", ({ response }) => response.writeHead(422).end());
  const proposal = "propose --id refused --operation publish --target refused --payload 1 --wait";
  expect(await runJsonCli(proposal, bot.token)).toMatchObject({ code: 14 });
  const env = {
    COUNTERSIGN_URL: stack.url,
    COUNTERSIGN_TOKEN: stack.environment.COUNTERSIGN_ADMIN_TOKEN,
  };
  expect((await runCli(["operations"], { env })).stdout).toMatch(
    /1 failed.*HTTP 422.*countersign retry refused/s,
  );
  await runJsonCli("retry refused");
  expect(await runJsonCli("wait refused")).toMatchObject({
    code: 0,
    execution: { status: "succeeded" },
  });
  expect(destination.listEffects("refused")).toHaveLength(1);
});

test("pause stops every send until resume", async () => {
  await runJsonCli("pause --reason Migration");
  await bot.propose({ id: "paused", operation: "publish", target: "paused", payload: 1 });
  expect(await runJsonCli("operations")).toMatchObject({
    pauses: [{ operation: "*", principal: "admin", reason: "Migration" }],
  });
  expect(destination.listEffects("paused")).toEqual([]);
  expect(await runJsonCli("resume")).toEqual({ code: 0, pauses: [] });
  await bot.wait("paused");
  expect(destination.listEffects("paused")).toHaveLength(1);
});

test("reconcile queries the destination immediately, rather than after the backoff", async () => {
  let applyEffect;
  destination.onNextSend("slow", ({ apply, response }) => {
    applyEffect = apply;
    response.destroy();
  });
  await bot.propose({ id: "slow", operation: "publish", target: "slow", payload: 1 });
  await bot.wait("slow", { until: ({ execution }) => execution.status === "unknown" });
  expect(await runJsonCli("wait slow --timeout 1ms")).toMatchObject({ code: 15 });
  applyEffect();
  await runJsonCli("reconcile slow");
  expect(await runJsonCli("wait slow")).toMatchObject({ code: 0 });
  expect(destination.listEffects("slow")).toHaveLength(1);
});

test("a retraction, a revocation and a deleted context each invalidate an approval", async () => {
  const { token } = await stack.createPrincipal("cal", { kind: "human", roles: ["copy"] });
  await runJsonCli("context put room 1");
  await runJsonCli("context put room 2");
  expect(await runJsonCli("context erase room --yes")).toEqual({ code: 0, erased: 1 });
  await runJsonCli(
    "propose --id job --operation job --target t --payload 1 --context room=Why",
    bot.token,
  );

  expect((await runJsonCli("approve job --round 1", token)).status).toBe("approved");
  expect((await runJsonCli("retract job --round 1", token)).status).toBe("pending");
  expect((await runJsonCli("approve job --round 1", token)).status).toBe("approved");
  await runJsonCli("principal revoke cal");
  expect((await runJsonCli("show job")).status).toBe("pending");
  await runJsonCli("context delete room");
  expect((await runJsonCli("show job")).status).toBe("stale");
});
