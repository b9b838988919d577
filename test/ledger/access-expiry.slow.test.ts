import { generateKeyPairSync } from "node:crypto";
import { afterEach, expect, test } from "vitest";
import { recordSignedDecisions } from "../../activities/signed-decisions.ts";
import { signDecision } from "../../client/signing.ts";
import { connectAccount, issueToken, provisionPrincipal } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";
import { getCookieSettings } from "../../server/sign-in/sessions.ts";
import { setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal } from "../support/scenario.ts";

const fixture = setUpReviewers();
const { clients, clock, resources, createPerson, delegate, getServices, proposeChange } = fixture;
afterEach(fixture.deleteDelegations);

const issuer = "https://id.example/";
const single = { rule: "first", roles: ["facts"], delegateRoles: ["legal"] };
const expiryMessage = /access of \w+ expired at 20.*must sign in/;
const signIn = (id: string) =>
  provisionPrincipal(resources.ledger, { issuer, subject: id, isEmailVerified: false, roles: [] });

/** Creates a person with a token and a provider's account, whose last sign-in is now. */
async function createConnectedPerson(id: string, grants: object = { roles: ["facts"] }) {
  await createPerson(id, grants);
  await connectAccount(resources.ledger, "admin", id, { issuer, subject: id });
  clock.advance("1d");
  await signIn(id);
}

async function startServerWith(settings: Record<string, string>) {
  const environment = {
    COUNTERSIGN_OIDC_ISSUER: issuer,
    COUNTERSIGN_OIDC_CLIENT_ID: "countersign",
    ...settings,
  };
  const publicUrl = "https://approvals.example";
  await (await createServer({ ...getServices(), environment, publicUrl })).close();
}

test("a token stops 30 days after the last sign-in, and works again after the next", async () => {
  await createConnectedPerson("ada");
  clock.advance("29d");
  // Neither using the token nor a change of grants renews the access.
  await clients.admin.admin.putPrincipal("ada", { kind: "human", name: "Ada", roles: ["facts"] });
  await clients.ada.me();
  clock.advance("1d");
  const review = await proposeChange(single);
  await expectRefusal(clients.ada.get(review.id), "unauthenticated", expiryMessage);
  expect(await review.runSteps(["ada approve facts"])).toEqual(["unauthenticated"]);
  expect((await clients.fay.me()).principal.providerAccess).toBeUndefined();

  await signIn("ada");
  expect(await review.runSteps(["ada approve facts"])).toEqual(["approved"]);
});

test("a session and a one-time link stop too, and using a link renews nothing", async () => {
  await createConnectedPerson("bea");
  clock.advance("29d");
  const { ledger, server } = resources;
  const postLink = async () => {
    const { token } = await issueToken(ledger, "admin", "bea", { purpose: "link" });
    return server.inject({ method: "POST", url: "/auth/link", body: { token } });
  };
  const { name } = getCookieSettings(getServices(), "session");
  const cookies = { [name]: (await postLink()).cookies[0].value };
  const readIdentity = () =>
    server.inject({ url: "/v1/me", cookies, headers: { "x-countersign-inbox": "1" } });
  expect((await readIdentity()).statusCode).toBe(200);

  clock.advance("1d");
  const responses = [await readIdentity(), await postLink()];
  expect(responses.map(({ statusCode }) => statusCode)).toEqual([401, 403]);
  for (const { body } of responses) expect(body).toMatch(expiryMessage);
});

test("a key stops, and the result says why", async () => {
  await createConnectedPerson("cy");
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  await clients.admin.admin.putKey("cy", "k1", publicKey.export({ format: "jwk" }));
  clock.advance("30d");
  const review = await proposeChange(single);
  const { jws } = await signDecision(
    { principal: "cy", keyId: "k1", key: privateKey, ledger: resources.ledger.id },
    review.id,
    { id: "d1", digest: (await review.read()).digest, role: "facts", verdict: "approve" },
    { lasts: "3650d" },
  );
  const sendDecision = () => recordSignedDecisions(getServices(), review.id, [jws]);
  expect(await sendDecision()).toEqual([
    { counted: false, code: "unauthenticated", why: expect.stringMatching(expiryMessage) },
  ]);
  expect(await review.listEvents("decided")).toEqual([]);
  await signIn("cy");
  expect(await sendDecision()).toEqual([{ counted: true }]);
});

test("a relay can no longer decide, propose or read for the person", async () => {
  await createConnectedPerson("dee", { roles: ["facts"], proposes: ["*"] });
  clock.advance("30d");
  const review = await proposeChange(single);
  const onBehalfOf = "dee";
  for (const sendRequest of [
    () => review.decide("ci", "approve", { onBehalfOf }),
    () => review.propose({ id: "relayed", contexts: [], onBehalfOf }, "ci"),
    () => clients.ci.transport.request("GET", `/v1/reviews/${review.id}?onBehalfOf=dee`),
  ])
    await expectRefusal(sendRequest(), "forbidden", expiryMessage);
  expect(await review.getStatus()).toBe("pending");
});

test("a delegation stops with the delegator's access, as its creation warned", async () => {
  await createConnectedPerson("eli");
  expect((await delegate("eli", "lee")).warnings).toEqual([]);
  const expiresAt = clock.getTimeAfter("30d");
  const { warnings } = await delegate("eli", "lee", { until: clock.getTimeAfter("60d") });
  expect(warnings).toEqual([expect.stringContaining(`stops at ${expiresAt}`)]);
  const review = await proposeChange(single);
  expect(await review.getAccess("lee")).toEqual([true, true, true]);

  clock.advance("30d");
  expect(await review.getAccess("lee")).toEqual([false, false, false]);
  const decision = review.decide("lee", "approve", { role: "facts" });
  await expectRefusal(decision, "forbidden", expiryMessage);
  await expectRefusal(review.decide("lee", "approve", { role: "copy" }), "forbidden", "not hold");
  await expectRefusal(delegate("eli", "lee", {}, "admin"), "forbidden", expiryMessage);
  await signIn("eli");
  expect(await review.runSteps(["lee approve facts"])).toEqual(["approved"]);
});

test("an approval from before the expiry stands", async () => {
  await createConnectedPerson("flo");
  const review = await proposeChange(single);
  await review.runSteps(["flo approve facts"]);
  clock.advance("30d");
  await review.claim();
  expect(await review.getExecutionStatus()).toBe("running");
  await review.exportRecord();
});

test("an account that never signs in expires, and disconnecting it ends the expiry", async () => {
  await createPerson("gus", { administrator: true });
  await connectAccount(resources.ledger, "admin", "gus", { issuer, subject: "gus" });
  clock.advance("30d");
  await expectRefusal(clients.gus.me(), "unauthenticated", expiryMessage);
  await expectRefusal(clients.fay.admin.disconnectAccount("gus"), "forbidden");
  await clients.admin.admin.disconnectAccount("gus");
  await startServerWith({});
  expect((await clients.gus.me()).principal.providerAccess).toBeUndefined();
  await expectRefusal(clients.admin.admin.disconnectAccount("gus"), "not-found");
});

test("a changed ACCESS_LASTS applies to earlier sign-ins", async () => {
  await createConnectedPerson("hal");
  clock.advance("8d");
  await startServerWith({ COUNTERSIGN_OIDC_ACCESS_LASTS: "1w" });
  await expectRefusal(clients.hal.me(), "unauthenticated", expiryMessage);
  await startServerWith({ COUNTERSIGN_OIDC_ACCESS_LASTS: "90d" });
  expect((await clients.hal.me()).principal.providerAccess.expiresAt).toBe(
    clock.getTimeAfter("82d"),
  );
});

test("for an account that 0.1.0 connected, the period begins at the first start", async () => {
  await createPerson("ivy");
  const identity = { principal: "ivy", issuer, subject: "ivy", given: '{"roles":{}}' };
  await resources.ledger.db.insertInto("identities").values(identity).execute();
  clock.advance("400d");
  await startServerWith({});
  clock.advance("29d");
  await startServerWith({});
  expect((await clients.ivy.me()).principal.version).toBe(1);
  clock.advance("1d");
  await expectRefusal(clients.ivy.me(), "unauthenticated", expiryMessage);
});
