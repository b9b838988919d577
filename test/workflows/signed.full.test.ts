import { generateKeyPairSync } from "node:crypto";
import { mkdtemp, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { signalDecision, signDecision } from "../../client/signals.ts";
import { signalReview } from "../../workflows/dispatch.ts";
import { runCommand, runTemporalCli, startListingFixture } from "./signing-fixture.ts";

let keyDirectory;
let site;
let stack;
let bot;
let fay;
let cal;

beforeAll(async () => {
  keyDirectory = await mkdtemp(join(tmpdir(), "countersign-keys-"));
  ({ site, stack, bot, fay, cal } = await startListingFixture());
});
afterAll(() => Promise.all([stack.stop(), site.stop(), rm(keyDirectory, { recursive: true })]));

const payload = { room: "East Room", start: "14:00", capacity: 24 };
const proposeReview = (id) => bot.propose({ id, operation: "publish", target: id, payload });
const runCountersign = (args, env = {}) =>
  runCommand(process.execPath, ["dist/cli/main.js", ...args], { env: { ...process.env, ...env } });

async function createKeyFile(principal) {
  const file = join(await mkdtemp(join(keyDirectory, "key-")), "key.pem");
  const { stdout } = await runCountersign(["keygen", file]);
  await stack.admin.admin.revokeKey(principal, "file");
  await stack.admin.admin.putKey(principal, "file", JSON.parse(stdout));
  return file;
}

test("the listing is published with only the temporal CLI sending the decisions", async () => {
  const { digest } = await proposeReview("E17");
  const sign = ["sign", "E17", "--digest", digest, "--verdict", "approve"];
  const online = await runCountersign(
    [...sign, "--role", "facts", "--key", await createKeyFile("fay")],
    {
      COUNTERSIGN_URL: stack.url,
      COUNTERSIGN_TOKEN: fay.countersign.token,
    },
  );
  const offline = await runCountersign([
    ...[
      ...sign,
      "--role",
      "copy",
      "--key",
      await createKeyFile("cal"),
      "--provenance",
      "ai-assisted",
    ],
    ...["--principal", "cal", "--key-id", "file", "--ledger", cal.ledger],
  ]);
  const signal = ["workflow", "signal", "--workflow-id", "review/E17", "--name", "decision"];
  for (const { stdout } of [online, offline])
    await runTemporalCli(stack, ...signal, "--input", stdout);

  const { execution, explanation } = await bot.wait("E17");
  expect(explanation.counted).toMatchObject([
    { principal: "fay", provenance: "human" },
    { principal: "cal", provenance: "ai-assisted" },
  ]);
  expect(site.listEffects("E17")).toEqual([
    { target: "E17", operationId: execution.operationId, payload },
  ]);
});

test("keygen keeps a key private, and never overwrites one", async () => {
  const file = await createKeyFile("fay");
  const before = await readFile(file, "utf8");
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  await expect(runCountersign(["keygen", file])).rejects.toMatchObject({
    code: 2,
    stderr: `countersign: ${file} already exists.\n`,
  });
  expect(await readFile(file, "utf8")).toBe(before);
});

test("sign names a key file that is missing", async () => {
  const decision = ["--digest", "sha256:0", "--role", "facts", "--verdict", "approve"];
  await expect(
    runCountersign(["sign", "E17", "--key", "absent.pem", ...decision]),
  ).rejects.toMatchObject({
    code: 2,
    stderr: "countersign: absent.pem: there is no such file\n",
  });
});

test("the manual's shell script makes a decision that counts", async () => {
  const manual = await readFile("docs/signals.md", "utf8");
  const script = /```sh\n(b64\(\).*?)```/s.exec(manual)![1];
  const { digest, packet } = await proposeReview("shell");
  await runCommand("sh", ["-ec", `temporal() { "$CLI" "$@"; }\n${script}`], {
    env: {
      ...process.env,
      CLI: stack.temporal.cliPath,
      TEMPORAL_ADDRESS: stack.temporal.address,
      ...{ KEY_FILE: await createKeyFile("fay"), KEY_ID: "file", PRINCIPAL: "fay", ROLE: "facts" },
      ...{ LEDGER: packet.ledger, REVIEW: "shell", DIGEST: digest, DECISION_ID: "d-1" },
    },
  });
  await expect.poll(() => bot.decision("shell", "d-1")).toMatchObject({ counted: true });
});

/** Sends forged and replayed signals, eight at a time, until `shouldStop` returns true. */
async function sendSignalFlood({ id, digest }, replayed, shouldStop) {
  const unregisteredSigner = { ...fay, key: generateKeyPairSync("ed25519").privateKey };
  let count = 0;
  const runSender = async () => {
    while (!shouldStop(count)) {
      const decision = { id: `f${++count}`, digest, role: "facts", verdict: "approve" };
      const message =
        count % 4 === 0 ? replayed : await signDecision(unregisteredSigner, id, decision);
      await signalReview(stack.services.temporal, id, "decision", message);
    }
  };
  await Promise.all(Array.from({ length: 8 }, runSender));
}

test("a rejection in the middle of a flood stops the publish, and the record does not grow", async () => {
  const review = await proposeReview("flooded");
  const { digest } = review;
  const decision = { id: "yes", digest, role: "facts", verdict: "approve" };
  const approval = await signDecision(fay, "flooded", decision);
  const rejection = { id: "no", digest, role: "copy", verdict: "reject" };
  await stack.stopWorker();
  await fay.countersign.decide("flooded", decision);
  await cal.countersign.decide("flooded", { digest, role: "copy", verdict: "approve" });
  const before = (await bot.timeline("flooded")).events.length;

  await sendSignalFlood(review, approval, (count) => count >= 300);
  const message = await signDecision(cal, "flooded", rejection);
  await signalReview(stack.services.temporal, "flooded", "decision", message);
  await sendSignalFlood(review, approval, (count) => count >= 300);
  await stack.startWorker();
  await stack.services.temporal.workflow.getHandle("review/flooded").result();

  expect((await bot.get("flooded")).status).toBe("rejected");
  expect(site.listEffects("flooded")).toEqual([]);
  const added = (await bot.timeline("flooded")).events.slice(before).map(({ event }) => event);
  expect(added.filter(({ type }) => type === "decided")).toMatchObject([{ id: "no" }]);
  expect(added.length).toBeLessThanOrEqual(2);
});

test("a flood that never stops does not stall the review", async () => {
  const review = await proposeReview("endless");
  const decision = { id: "yes", digest: review.digest, role: "facts", verdict: "approve" };
  await signalDecision(fay, "endless", decision);
  let sentCount = 0;
  let isStopped = false;
  const flooding = sendSignalFlood(
    review,
    await signDecision(fay, "endless", decision),
    (count) => {
      sentCount = count;
      return isStopped;
    },
  );
  try {
    await expect.poll(() => sentCount).toBeGreaterThan(1000);
    await signalDecision(cal, "endless", { ...decision, id: "too", role: "copy" });
    expect((await bot.wait("endless")).execution.status).toBe("succeeded");
  } finally {
    isStopped = true;
    await flooding;
  }
  // At 10,000 Temporal itself would have stopped the flood.
  expect(sentCount).toBeLessThan(10_000);
  expect(site.listEffects("endless")).toHaveLength(1);
  const { events } = await bot.timeline("endless");
  expect(events.filter(({ event }) => event.type === "decided")).toHaveLength(2);
});

test("a decision whose run is terminated before reading it is sent again", async () => {
  const { digest } = await proposeReview("lost");
  const handle = stack.services.temporal.workflow.getHandle("review/lost");
  await stack.stopWorker();
  const receipt = signalDecision(fay, "lost", { digest, role: "facts", verdict: "reject" });
  const isDecisionSignal = ({ workflowExecutionSignaledEventAttributes: event }) =>
    event?.signalName === "decision";
  await expect
    .poll(async () => (await handle.fetchHistory()).events.some(isDecisionSignal))
    .toBe(true);
  await handle.terminate();
  await stack.startWorker();
  expect(await receipt).toMatchObject({ counted: true, verdict: "reject" });
});

test("a decision for a review that does not exist is reported as such", async () => {
  const decision = { digest: `sha256:${"0".repeat(64)}`, role: "facts", verdict: "approve" };
  await expect(signalDecision(fay, "never", decision)).rejects.toMatchObject({ code: "not-found" });
});
