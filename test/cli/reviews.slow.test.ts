import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { runCli, startCli } from "../support/cli.ts";
import { startStack } from "../support/stack.ts";

const cwd = mkdtempSync(join(tmpdir(), "countersign-cli-"));
const configuration = {
  policies: {
    listing: { rule: "everyone", roles: ["facts", "copy"] },
    unreviewed: { rule: "none" },
    other: { rule: "first", roles: ["facts"] },
    "all-respond": { rule: "all-respond", roles: ["facts", "copy"] },
  },
  destinations: { own: { type: "caller" } },
  operations: {
    publish: { policy: "listing", destination: "own", contexts: ["schedule:*"] },
    job: { policy: "unreviewed", destination: "own" },
    poll: { policy: "all-respond", destination: "own", contexts: ["schedule:*"] },
    rerouted: { policy: "other", destination: "own" },
  },
};
let stack;
const clients: Record<string, any> = {};

beforeAll(async () => {
  stack = await startStack(configuration);
  clients.admin = { token: stack.environment.COUNTERSIGN_ADMIN_TOKEN };
  clients.bot = await stack.createPrincipal("bot", {
    kind: "agent",
    proposes: ["*"],
    writesContexts: ["*"],
  });
  clients.fay = await stack.createPrincipal("fay", { kind: "human", roles: ["facts"] });
  clients.cal = await stack.createPrincipal("cal", { kind: "human", roles: ["copy"] });
  clients.relay = await stack.createPrincipal("relay", { kind: "service", relaysFor: ["fay"] });
});
afterAll(async () => {
  await stack.stop();
  rmSync(cwd, { recursive: true });
});

const buildEnv = (principalId) => ({
  COUNTERSIGN_URL: stack.url,
  COUNTERSIGN_TOKEN: clients[principalId].token,
});
const runCliAs = (principalId, commandLine, ...extraArgs) =>
  runCli([...commandLine.split(" "), ...extraArgs], { cwd, env: buildEnv(principalId) });
const runJsonCliAs = async (principalId, commandLine, ...extraArgs) => {
  const { stdout, stderr } = await runCliAs(principalId, commandLine, ...extraArgs, "--json");
  expect(stderr).toBe("");
  return JSON.parse(stdout);
};
const proposeReview = (id, fields = {}) =>
  clients.bot.propose({ id, operation: "publish", target: id, payload: "text", ...fields });
const writeInputFile = (name, text) => {
  writeFileSync(join(cwd, name), text);
  return name;
};

describe.concurrent("decisions", () => {
  test("approve never defaults to the current round without a TTY", async () => {
    await proposeReview("unseen");
    expect(await runCliAs("fay", "approve unseen")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--digest"),
    });
    expect((await clients.bot.get("unseen")).explanation.counted).toEqual([]);
  });

  test("a decision that is recorded but not counted exits 3", async () => {
    await proposeReview("automated");
    expect(
      await runCliAs("fay", "reject automated --round 1 --provenance automated"),
    ).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/does not count.*not open to automated checks/),
    });
  });

  test("a rejection recorded on a stale round is shown as counted", async () => {
    const [id, key] = ["stale-round", "schedule:stale-round"];
    await clients.bot.putContext(key, { room: "East" });
    const contexts = [{ key, reason: "The room" }];
    await clients.bot.propose({ id, operation: "poll", target: id, payload: {}, contexts });
    await clients.bot.deleteContext(key);
    expect((await runCliAs("fay", "reject stale-round --round 1")).code).toBe(0);
    expect(await clients.bot.get(id)).toMatchObject({
      status: "stale",
      explanation: { counted: [{ principal: "fay", verdict: "reject" }], notCounted: [] },
    });
  });

  test("a decision applies to the digest that show printed, even after an edit", async () => {
    await proposeReview("edited");
    const reviewedDigest = (await runCliAs("fay", "show edited")).stdout.match(
      /--digest (\w+)/,
    )![1];
    await runJsonCliAs("bot", `revise edited --digest ${reviewedDigest} --payload`, '"other text"');

    const staleApproval = await runCliAs("fay", `approve edited --digest ${reviewedDigest}`);
    expect(staleApproval).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("does not count"),
    });
    const { stdout } = await runCliAs("fay", "show edited");
    expect(stdout).toMatch(/not counted +approve in round 1 by fay/);
    expect(stdout).toMatch(/changed +│ payload\n +was +│ "text"\n +now +│ "other text"/);
    expect((await runCliAs("fay", "show edited --round 1")).stdout).toMatch(/payload +│ "text"/);
  });

  test("approvals by round and by relay complete the policy, and wait exits 0", async () => {
    const { digest } = await proposeReview("agreed");
    const waitResult = runCliAs("bot", "wait agreed");
    await runJsonCliAs(
      "relay",
      `approve agreed --digest ${digest} --role facts --on-behalf-of fay`,
    );
    const { explanation } = await runJsonCliAs("cal", "approve agreed --round 1");
    expect(explanation.counted).toMatchObject([
      { principal: "fay", via: "relay" },
      { principal: "cal" },
    ]);
    expect((await waitResult).code).toBe(0);
  });

  test.for([
    ["fay", "reject", "--round 1", 10],
    ["fay", "answer", "--round 1 --reason No", 11],
    ["bot", "withdraw", "--reason Obsolete", 13],
    ["fay", "ask", "--round 1 --reason Why?", 16],
  ] as const)(
    "after %s's %s, wait returns a distinct exit code",
    async ([principalId, command, flags, code]) => {
      await proposeReview(command);
      await runJsonCliAs(principalId, `${command} ${command} ${flags}`);
      expect((await runCliAs("bot", `wait ${command} --timeout 50ms`)).code).toBe(code);
      expect((await runCliAs("bot", `wait ${command} --timeout 0`)).code).toBe(code);
    },
  );

  test("an outcome that is settled as incomplete has its own exit code", async () => {
    const { packet } = await proposeReview("half", { operation: "job", payload: "half" });
    const { operationId } = await clients.bot.claim("half", packet.action);
    await clients.bot.report("half", { operationId, status: "unknown" });
    await runJsonCliAs("admin", "settle half incomplete --evidence", "Two of four rows.");
    expect(await runCliAs("bot", "wait half")).toMatchObject({
      code: 17,
      stdout: expect.stringContaining("incomplete"),
    });
  });

  test("an operator settles an unknown outcome, and an administrator erases it only with --yes", async () => {
    const { packet } = await proposeReview("lost", { operation: "job", payload: "private" });
    const { operationId } = await clients.bot.claim("lost", packet.action);
    await clients.bot.report("lost", { operationId, status: "unknown" });
    expect((await runCliAs("bot", "wait lost")).code).toBe(15);
    const settled = await runJsonCliAs(
      "admin",
      "settle lost succeeded --evidence",
      "It is in the log.",
    );
    expect(settled.execution).toMatchObject({ status: "succeeded", settledBy: "admin" });

    expect((await runCliAs("admin", "erase lost")).code).toBe(2);
    expect((await clients.bot.get("lost")).packet).not.toBeNull();
    expect((await runCliAs("admin", "erase lost --yes")).stdout).toBe(
      "The content of lost is erased.\n",
    );
    expect((await runCliAs("admin", "show lost")).stdout).toContain("has been erased");
  });
});

describe.concurrent("output", () => {
  test("show truncates nothing, escapes hidden characters, and prints user text behind a gutter", async () => {
    const spoofingText = "ok\n\nDecisions\n  approve      fay as facts\r\u001b[2K\u202e";
    const payload = {
      [spoofingText]: spoofingText,
      long: `${"x".repeat(20_000)}${"\n".repeat(500)}trailing text`,
    };
    await proposeReview("spoofed", {
      title: spoofingText,
      target: spoofingText,
      description: spoofingText,
      payload,
    });
    await runJsonCliAs("bot", "comment spoofed", spoofingText);

    const [showOutput, listOutput, jsonOutput] = await Promise.all(
      ["show spoofed", "list", "show spoofed --json"].map(
        async (commandLine) => (await runCliAs("fay", commandLine)).stdout,
      ),
    );
    expect(showOutput).toContain("x".repeat(20_000));
    expect(showOutput).toContain("trailing text");
    expect(showOutput).toContain("⟦U+000D⟧⟦U+001B⟧[2K⟦U+202E⟧");
    expect(showOutput.match(/^Decisions/gm)).toHaveLength(1);
    expect(showOutput + listOutput).not.toMatch(/^ *approve/m);
    for (const hiddenCharacter of "\r\u001b\u202e")
      expect(showOutput + listOutput + jsonOutput).not.toContain(hiddenCharacter);
    expect(JSON.parse(jsonOutput).packet.action.payload).toEqual(payload);
  });

  test("list filters, and paginates with --after", async () => {
    for (const id of ["page1", "page2", "page3"])
      await proposeReview(id, { labels: { set: "pages" } });
    const firstPage = await runJsonCliAs("fay", "list --label set=pages --limit 2");
    const secondPage = await runJsonCliAs(
      "fay",
      `list --label set=pages --after ${firstPage.next}`,
    );
    expect([...firstPage.reviews, ...secondPage.reviews].map(({ id }) => id)).toEqual([
      "page3",
      "page2",
      "page1",
    ]);
  });

  test("events --follow exits 0 when its reader closes the pipe", async () => {
    const follower = startCli(["events", "--follow"], { env: buildEnv("bot") });
    await proposeReview("followed");
    await follower.waitForOutput(/review\/followed +proposed/);
    follower.child.stdout.destroy();
    await proposeReview("after-close");
    expect(await follower.ended).toMatchObject({ code: 0, stderr: "" });
  });
});

describe.concurrent("input", () => {
  test("a proposal with a byte-order mark and CRLF is parsed correctly", async () => {
    await runJsonCliAs(
      "bot",
      "context put schedule:saved",
      `@${writeInputFile("facts.json", '\uFEFF{"start": "14:00"}\r\n')}`,
    );
    const proposal = { id: "saved", operation: "publish", target: "é", payload: { amount: 0.1 } };
    const file = writeInputFile(
      "saved.json",
      `\uFEFF${JSON.stringify(proposal, null, 2).replaceAll("\n", "\r\n")}`,
    );
    const { packet } = await runJsonCliAs("bot", `propose ${file} --context schedule:saved=Time`);
    expect(packet).toMatchObject({
      action: { target: "é", payload: { amount: 0.1 } },
      contexts: [{ reason: "Time", facts: { start: "14:00" } }],
    });
  });

  test.for([
    ['{"n": 9007199254740993}', "/n is a number whose digits would change"],
    ['{"a": 1, "a": 2}', "/a is a duplicate key"],
    [`"${"x".repeat(1024 * 1024)}"`, "larger than 1 MiB"],
  ])("lossy, ambiguous or oversized JSON is rejected (%#)", async ([input, cause]) => {
    const args = "propose --id bad --operation publish --target t --payload @-".split(" ");
    expect(await runCli(args, { env: buildEnv("bot"), input })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
    await expect(clients.bot.get("bad")).rejects.toMatchObject({ code: "not-found" });
  });

  test("a failure is one line, or one JSON object, with its exit code", async () => {
    expect(await runCliAs("fay", "show absent")).toEqual({
      code: 3,
      stdout: "",
      stderr: "countersign: There is no review absent that you may see.\n",
    });
    const env = { COUNTERSIGN_URL: `http://127.0.0.1:${await findFreePort()}` };
    const { code, stderr } = await runCli(["list", "--json"], { env });
    expect(code).toBe(4);
    expect(JSON.parse(stderr).error).toEqual({
      code: "unreachable",
      detail: expect.stringContaining("ECONNREFUSED"),
    });
  });
});

describe.concurrent("administration", () => {
  test("a token works until it is revoked", async () => {
    await runJsonCliAs(
      "admin",
      "principal put ada --kind human --role copy --reads pub* --reads job",
    );
    clients.ada = await runJsonCliAs("admin", "token issue ada");
    expect((await runJsonCliAs("ada", "whoami")).principal).toMatchObject({
      id: "ada",
      roles: ["copy"],
      reads: ["pub*", "job"],
    });
    await runJsonCliAs("admin", `token revoke ada ${clients.ada.id}`);
    expect((await runCliAs("ada", "whoami")).code).toBe(3);
  });

  test("a public key is registered from PEM, and a private one is refused", async () => {
    const { publicKey, privateKey } = generateKeyPairSync("ed25519");
    writeInputFile("public.pem", publicKey.export({ type: "spki", format: "pem" }));
    writeInputFile("private.json", JSON.stringify(privateKey.export({ format: "jwk" })));
    expect((await runCliAs("admin", "key add relay wrong private.json")).code).toBe(2);
    expect((await runJsonCliAs("admin", "key add relay first public.pem")).keys).toEqual({
      first: publicKey.export({ format: "jwk" }),
    });
  });

  test("apply reports how many rounds it would reopen, and requires confirmation", async () => {
    await proposeReview("rerouted", { operation: "rerouted" });
    const policies = { ...configuration.policies, other: { rule: "first", roles: ["copy"] } };
    writeInputFile("countersign.yaml", JSON.stringify({ ...configuration, policies }));
    expect(await runJsonCliAs("admin", "apply --dry-run")).toMatchObject({
      changed: true,
      reopens: 1,
    });
    expect(await runCliAs("admin", "apply")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("reopens 1 open round"),
    });
    expect(await clients.bot.get("rerouted")).toMatchObject({ round: 1, status: "pending" });

    await runJsonCliAs("admin", "apply --yes");
    const { packet } = await clients.bot.wait("rerouted", { until: ({ round }) => round === 2 });
    expect(packet.policy.roles).toEqual(["copy"]);
  });
});
