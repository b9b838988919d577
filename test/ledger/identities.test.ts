import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { extractGrants, Grants } from "../../domain/principal.ts";
import {
  connectAccount,
  findTokenHolder,
  getPrincipal,
  issueToken,
  listAllPrincipals,
  openLedger,
  provisionPrincipal,
  putPrincipal,
  readFeed,
  revokePrincipal,
} from "../../ledger/index.ts";
import { startDatabases } from "../support/database.ts";

let databases;
let ledger;

beforeAll(async () => {
  databases = await startDatabases();
});
beforeEach(async () => {
  ledger = await openLedger(await databases.create());
});
afterEach(() => ledger.close());
afterAll(() => databases.stop());

const issuer = "https://id.example/";
const email = "fay@example.com";
const signIn = (account = {}) =>
  provisionPrincipal(ledger, {
    issuer,
    subject: "1",
    email,
    isEmailVerified: true,
    roles: ["facts"],
    ...account,
  });
const putTestPrincipal = (id, grants) =>
  putPrincipal(ledger, "admin", id, Grants.parse({ kind: "human", ...grants }));
const expectSignInRefusal = (account, code) =>
  expect(signIn(account)).rejects.toMatchObject({ code });
const listPrincipalIds = async () => (await listAllPrincipals(ledger)).map(({ id }) => id);
const listAccountEvents = async () =>
  (await readFeed(ledger, await getPrincipal(ledger, "admin"), 0, 1000)).events
    .filter(({ event }) => event.type.startsWith("account-"))
    .map(({ chain, event }) => ({ chain, ...event }));

test("a new user's ID is their verified address, and stays the same when the address changes", async () => {
  expect(await signIn({ name: "Fay" })).toMatchObject({ id: email, name: "Fay", roles: ["facts"] });
  await putTestPrincipal("cal", { email: "cal@example.com", roles: ["copy"] });
  expect(await signIn({ email: "cal@example.com" })).toMatchObject({ id: email, roles: ["facts"] });
});

test("an address that is not a valid ID becomes an alias, for relays", async () => {
  expect(await signIn({ email: "o'hara@example.com" })).toMatchObject({
    id: expect.stringMatching(/^oidc-/),
    aliases: ["o'hara@example.com"],
  });
});

test("an unverified address becomes neither ID, alias nor email", async () => {
  expect(JSON.stringify(await signIn({ isEmailVerified: false }))).not.toContain(email);
});

test("an unknown user whose groups grant no role creates no principal", async () => {
  await expectSignInRefusal({ roles: [] }, "no-access");
  expect(await listPrincipalIds()).toEqual(["admin"]);
});

test.each([
  ["fay", { email: "Fay@Example.com" }],
  ["fay", { aliases: [email] }],
  [email, { name: "Fay" }],
])("a verified address finds the person %s, who has %j", async (id, grants) => {
  await putTestPrincipal(id, grants);
  await expectSignInRefusal({ isEmailVerified: false }, "conflict");
  expect(await signIn()).toMatchObject({ id, roles: ["facts"], ...grants });
  expect(await listPrincipalIds()).toEqual(["admin", id]);
});

test.each([{ administrator: true }, { kind: "service" }, { kind: "agent" }])(
  "no address signs in as a principal with %j",
  async (grants) => {
    await putTestPrincipal("boss", { email, ...grants });
    await expectSignInRefusal({}, "conflict");
  },
);

test("an address that two principals share signs in as neither", async () => {
  await putTestPrincipal("fay", { email });
  await putTestPrincipal("faye", { email, administrator: true });
  await expectSignInRefusal({}, "conflict");
});

test("an address that is reassigned to another account does not transfer the principal", async () => {
  await signIn();
  await expectSignInRefusal({ subject: "2" }, "conflict");
});

test("another issuer's subject of the same name is a different account", async () => {
  await signIn();
  const otherIssuer = { issuer: "https://other.example/" };
  expect((await signIn({ ...otherIssuer, email: "cal@example.com" })).id).toBe("cal@example.com");
  expect(await signIn({ ...otherIssuer, subject: "9", roles: [] })).toMatchObject({
    id: email,
    roles: [],
  });
});

test("an administrator can connect any person, and groups give an administrator no seat", async () => {
  await putTestPrincipal("boss", { administrator: true });
  await connectAccount(ledger, "admin", "boss", { issuer, subject: "1" });
  expect(await signIn()).toMatchObject({ id: "boss", administrator: true, roles: [] });
  await expect(connectAccount(ledger, "admin", "admin", { issuer, subject: "2" })).rejects.toThrow(
    "human",
  );
});

test("an account moves to another principal only once the first is revoked", async () => {
  await signIn();
  await putTestPrincipal("fay", { name: "Fay" });
  const moveAccount = () => connectAccount(ledger, "admin", "fay", { issuer, subject: "1" });
  await expect(moveAccount()).rejects.toThrow("Revoke that first");
  await revokePrincipal(ledger, "admin", email);
  await moveAccount();
  expect((await signIn()).id).toBe("fay");
});

test("each change of account is on the principal's chain once, with who made it", async () => {
  await putTestPrincipal("cal", { email: "cal@example.com" });
  const calAccount = { subject: "2", email: "cal@example.com" };
  await Promise.all([signIn(), signIn()]);
  await Promise.all([signIn(calAccount), signIn(calAccount)]);
  await revokePrincipal(ledger, "admin", email);
  await connectAccount(ledger, "admin", "cal", { issuer, subject: "1" });
  await connectAccount(ledger, "admin", "cal", { issuer, subject: "1" });

  const buildAccountEvent = (id, type, subject, principal?) => {
    return { chain: `principal/${id}`, type: `account-${type}`, issuer, subject, principal };
  };
  expect(await listAccountEvents()).toEqual([
    buildAccountEvent(email, "connected", "1"),
    buildAccountEvent("cal", "connected", "2"),
    buildAccountEvent(email, "disconnected", "1", "admin"),
    buildAccountEvent("cal", "disconnected", "2", "admin"),
    buildAccountEvent("cal", "connected", "1", "admin"),
  ]);
});

test("replacing a principal's account ends its sessions, and leaves its tokens", async () => {
  await signIn();
  const sessionToken = await issueToken(ledger, email, email, { purpose: "session" });
  const apiToken = await issueToken(ledger, "admin", email);
  await connectAccount(ledger, "admin", email, { issuer, subject: "1" });
  expect(await findTokenHolder(ledger, sessionToken.token, "session")).toBeDefined();
  await connectAccount(ledger, "admin", email, { issuer, subject: "2" });
  expect(await findTokenHolder(ledger, sessionToken.token, "session")).toBeUndefined();
  expect(await findTokenHolder(ledger, apiToken.token)).toBeDefined();
});

test("losing a group removes its role, and keeps manual grants", async () => {
  const manualGrants = {
    name: "Fay (desk)",
    email,
    roles: ["copy"],
    operates: ["*"],
    aliases: ["U1"],
  };
  await putTestPrincipal("fay", manualGrants);
  expect((await signIn({ roles: ["facts", "copy"] })).roles).toEqual(["copy", "facts"]);
  expect(await signIn({ name: "F", roles: [] })).toMatchObject(manualGrants);
});

test("a role stays group-derived through an edit, and becomes manual once removed and granted again", async () => {
  const initialPrincipal = await signIn({ roles: ["facts", "copy"] });
  await putTestPrincipal(email, { ...extractGrants(initialPrincipal), roles: ["facts"] });
  await putTestPrincipal(email, extractGrants(initialPrincipal));
  expect((await signIn({ roles: [] })).roles).toEqual(["copy"]);
});

test("a sign-in that changes nothing creates no new version, so approvals stay valid", async () => {
  const initialPrincipal = await signIn({ roles: ["facts", "copy"] });
  expect(await signIn({ roles: ["copy", "facts"] })).toEqual({
    ...initialPrincipal,
    providerAccess: expect.any(Object),
  });
});

test("a revoked person cannot sign in until an administrator restores them", async () => {
  await signIn();
  await revokePrincipal(ledger, "admin", email);
  await expectSignInRefusal({}, "revoked");
  await putTestPrincipal(email, { name: "Fay" });
  expect((await signIn()).roles).toEqual(["facts"]);
});

test("someone revoked before their first sign-in is not provisioned as a new user", async () => {
  await putTestPrincipal("fay", { email, roles: ["facts"] });
  await revokePrincipal(ledger, "admin", "fay");
  await expectSignInRefusal({}, "revoked");
});

test("concurrent first sign-ins create one principal", async () => {
  const principals = await Promise.all(Array.from({ length: 6 }, () => signIn()));
  expect(principals.map(({ id }) => id)).toEqual(Array(6).fill(email));
  expect(await listPrincipalIds()).toEqual(["admin", email]);
});

test("a sign-in that races a revocation does not undo it", async () => {
  await signIn();
  await Promise.allSettled([
    signIn({ roles: ["copy"] }),
    revokePrincipal(ledger, "admin", email),
    signIn({ roles: ["legal"] }),
  ]);
  expect((await getPrincipal(ledger, email)).roles).toEqual([]);
});
