import { generateKeyPairSync } from "node:crypto";
import { Client } from "@temporalio/client";
import { SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { signalDecision, signDecision } from "../../client/signals.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { signalReview } from "../../workflows/dispatch.ts";
import { createSigningPrincipal, startListingFixture } from "./signing-fixture.ts";

let site;
let stack;
let bot;
let fay;
let cal;

beforeAll(async () => {
  ({ site, stack, bot, fay, cal } = await startListingFixture());
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

const proposeReview = (id) =>
  bot.propose({ id, operation: "publish", target: id, payload: "14:00" });
const buildApproval = ({ digest }, role = "facts") => ({
  id: role,
  digest,
  role,
  verdict: "approve",
});
const sendDecisionSignal = (id, message) =>
  signalReview(stack.services.temporal, id, "decision", message);
const listDecisions = async (id) =>
  (await bot.timeline(id)).events
    .map(({ event }) => event)
    .filter(({ type }) => type === "decided");

/** Signals are recorded in order, so once this one is read back, all earlier ones have been processed. */
const flushSignals = ({ id, digest }) =>
  signalDecision(cal, id, { digest, role: "copy", verdict: "ask" });

test("signed decisions approve and publish, with either kind of key", async () => {
  const review = await proposeReview("both");
  expect(await signalDecision(fay, "both", buildApproval(review))).toMatchObject({ counted: true });
  expect(await signalDecision(cal, "both", buildApproval(review, "copy"))).toMatchObject({
    counted: true,
  });
  expect((await bot.wait("both")).execution.status).toBe("succeeded");
  expect(site.listEffects("both")).toHaveLength(1);

  const late = { ...buildApproval(review), id: "late", verdict: "reject" };
  expect(await signalDecision(fay, "both", late)).toMatchObject({
    counted: false,
    code: "already-used",
  });
});

test("an unauthenticated signal is not counted and writes nothing to the ledger", async () => {
  const [review, other] = await Promise.all([proposeReview("forged"), proposeReview("other")]);
  const decision = buildApproval(review);
  const exp = Math.floor(Date.now() / 1000) + 600;
  const claims = { iss: "fay", aud: fay.ledger, sub: "forged", exp, decision };
  const signJwt = (changes, key = fay.key, alg = "EdDSA") =>
    new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg, kid: "k1" }).sign(key);
  const [header, , signature] = (
    await signJwt({ decision: { ...decision, verdict: "ask" } })
  ).split(".");
  const [, payload] = (await signJwt({})).split(".");
  const revokedSigner = await createSigningPrincipal(stack, "gone", {
    kind: "human",
    roles: ["facts"],
  });
  await stack.admin.admin.revokeKey("gone", "k1");
  const { keys } = await stack.admin.admin.getPrincipal("fay");

  const invalidSignals = {
    unsigned: { ...decision, principal: "fay" },
    "alg none": new UnsecuredJWT(claims).encode(),
    "an unregistered key": await signJwt({}, generateKeyPairSync("ed25519").privateKey),
    "another principal's key": await signJwt({}, cal.key, "ES256"),
    "the public key as a secret": await signJwt({}, Buffer.from(keys.k1.x, "base64url"), "HS256"),
    "a changed verdict": `${header}.${payload}.${signature}`,
    expired: await signJwt({ exp: exp - 601 }),
    "no expiry": await signJwt({ exp: undefined }),
    "an expiry in milliseconds": await signJwt({ exp: exp * 1000 }),
    "another ledger": await signJwt({ aud: "elsewhere" }),
    "another review": await signDecision(fay, "other", buildApproval(other)),
    "another review's name on this digest": await signJwt({ sub: "other" }),
    "a revoked key": await signDecision(revokedSigner, "forged", decision),
    "no such principal": await signJwt({ iss: "constructor" }),
    "no object": null,
    "no string": { jws: { length: 1 } },
  };
  for (const message of Object.values(invalidSignals)) await sendDecisionSignal("forged", message);
  await stack.services.temporal.workflowService.signalWorkflowExecution({
    namespace: "default",
    workflowExecution: { workflowId: "review/forged" },
    signalName: "decision",
    input: { payloads: [{ metadata: { encoding: Buffer.from("json/protobuf") } }] },
  });
  await flushSignals(review);

  expect(await listDecisions("forged")).toMatchObject([{ principal: "cal", verdict: "ask" }]);
  await expect(bot.decision("forged", "facts")).rejects.toMatchObject({ code: "not-found" });

  // The same claims, correctly signed, do count: each signal above failed for its own defect.
  await sendDecisionSignal("forged", await signJwt({}));
  await expect.poll(() => bot.decision("forged", "facts")).toMatchObject({ counted: true });
});

test("a rejection still counts after its signature has expired", async () => {
  const review = await proposeReview("outage");
  const decision = { ...buildApproval(review), verdict: "reject" };
  const claims = { iss: "fay", aud: fay.ledger, sub: "outage", exp: 1_000_000_000, decision };
  const jws = await new SignJWT(claims)
    .setProtectedHeader({ alg: "EdDSA", kid: "k1" })
    .sign(fay.key);
  await sendDecisionSignal("outage", jws);
  await expect.poll(async () => (await bot.get("outage")).status).toBe("rejected");
  const record = JSON.parse(JSON.stringify(await bot.record("outage")));
  expect((await verifyRecord(record)).signedDecisions).toBe(1);
});

test("a signal replayed onto the next round does not count there", async () => {
  const first = await proposeReview("replayed");
  const recordedApproval = await signDecision(fay, "replayed", buildApproval(first));
  const delayedApproval = await signDecision(cal, "replayed", buildApproval(first, "copy"));
  await sendDecisionSignal("replayed", recordedApproval);
  await flushSignals(first);
  const second = await bot.revise("replayed", { digest: first.digest, payload: "15:00" });

  for (const message of [recordedApproval, delayedApproval, recordedApproval, delayedApproval])
    await sendDecisionSignal("replayed", message);
  await flushSignals(second);

  const approvals = (await listDecisions("replayed")).filter(
    ({ verdict }) => verdict === "approve",
  );
  expect(approvals.map(({ principal, round }) => [principal, round])).toEqual([
    ["fay", 1],
    ["cal", 1],
  ]);
  expect(await bot.decision("replayed", "copy")).toMatchObject({ counted: false, code: "stale" });
  expect((await bot.get("replayed")).explanation.missing).toHaveLength(2);
});

test("a replayed approval does not undo its retraction", async () => {
  const review = await proposeReview("retracted");
  const message = await signDecision(fay, "retracted", buildApproval(review));
  await sendDecisionSignal("retracted", message);
  await signalDecision(fay, "retracted", {
    ...buildApproval(review),
    id: "back",
    verdict: "retract",
  });
  await sendDecisionSignal("retracted", message);
  await flushSignals(review);
  expect((await bot.get("retracted")).explanation.missing).toHaveLength(2);
});

test("a refused signal stays refused when it is replayed after the role is granted", async () => {
  const review = await proposeReview("early");
  const eve = await createSigningPrincipal(stack, "eve", { kind: "human" });
  const refused = { counted: false, code: "forbidden" };
  expect(await signalDecision(eve, "early", buildApproval(review))).toMatchObject(refused);
  await stack.admin.admin.putPrincipal("eve", { kind: "human", roles: ["facts"] });
  await sendDecisionSignal("early", await signDecision(eve, "early", buildApproval(review)));
  await flushSignals(review);
  expect(await listDecisions("early")).toMatchObject([{ verdict: "ask" }]);
});

test("contextChanged from outside changes nothing by itself", async () => {
  const review = await proposeReview("nudged");
  await signalReview(stack.services.temporal, "nudged", "contextChanged", { facts: "invented" });
  await flushSignals(review);
  expect(await bot.get("nudged")).toMatchObject({ round: 1, digest: review.digest });
});

describe("the sender gets an error", () => {
  test.for([
    ["a misspelled verdict", { verdict: "aprove" }, "invalid", "/decision/verdict"],
    ["a reason too long to signal", { reason: "x".repeat(30_000) }, "too-large", "Shorten"],
  ])("for %s", async ([, changes, code, expectedText]) => {
    const decision = { ...buildApproval(await proposeReview("told")), ...changes };
    await expect(signalDecision(fay, "told", decision)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(expectedText),
    });
  });

  test("for a key that is not theirs", async () => {
    const sent = signalDecision(
      { ...fay, key: cal.key },
      "told",
      buildApproval(await proposeReview("told")),
    );
    await expect(sent).rejects.toMatchObject({ code: "unauthenticated" });
  });

  test("for a namespace that Temporal does not have", async () => {
    const temporal = new Client({ connection: fay.temporal.connection, namespace: "typo" });
    const decision = buildApproval(await proposeReview("told"));
    await expect(
      signalDecision({ ...fay, temporal }, "told", decision, { timeout: 100 }),
    ).rejects.toMatchObject({ code: "unreachable", message: expect.stringContaining("typo") });
  });

  test("for an ID that another decision has used", async () => {
    const decision = buildApproval(await proposeReview("taken"));
    await signalDecision(fay, "taken", decision);
    await expect(
      signalDecision(fay, "taken", { ...decision, verdict: "reject" }),
    ).rejects.toMatchObject({ code: "conflict" });
  });
});
