import { describe, expect, onTestFinished, test } from "vitest";
import { applyGrants, Grants } from "../../domain/principal.ts";
import { migrateSchema, migrations } from "../../ledger/database/migrations.ts";
import { connectDatabase, provisionPrincipal, readHead } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, configureAndPropose, resources, updateGrants } = setUpLedger();

const quorum = { rule: "quorum", roles: ["facts"], need: 2 };

test.each([
  ["dana@example.com", "Dana@Example.com", {}],
  ["eve", "EVE@example.com", { aliases: ["Eve@example.com"] }],
  ["gil", "Gil@example.com", { email: "gil@example.com" }],
])("a relay can name %s as %s", async (id, onBehalfOf, grants) => {
  await clients.admin.admin.putPrincipal(id, { kind: "human", roles: ["facts"], ...grants });
  const review = await configureAndPropose({ policy: quorum });
  await review.decide("ci", "approve", { onBehalfOf });
  await review.decide("ci", "approve", { onBehalfOf: id });
  expect(await review.listCountedPrincipals()).toEqual([id]);
  expect(await review.getStatus()).toBe("pending");
});

test("an alias that is not an email address stays case-sensitive", async () => {
  const review = await configureAndPropose();
  await expectRefusal(review.decide("ci", "approve", { onBehalfOf: "chat:FAY" }), "forbidden");
});

test("an address is one person's until they give it up", async () => {
  await updateGrants("fay", { email: "shared@example.com" });
  for (const grants of [{ email: "Shared@example.com" }, { aliases: ["SHARED@example.com"] }])
    await expectRefusal(updateGrants("fred", grants), "conflict", /shared@example\.com.* fay/);
  await updateGrants("fay", {});
  await updateGrants("fred", { email: "shared@example.com" });
  const review = await configureAndPropose();
  await review.decide("ci", "approve", { onBehalfOf: "shared@example.com" });
  expect(await review.listCountedPrincipals()).toEqual(["fred"]);
});

test("a revoked principal's ID reserves no address", async () => {
  await clients.admin.admin.putPrincipal("old@example.com", { kind: "human", roles: ["facts"] });
  await clients.admin.admin.revokePrincipal("old@example.com");
  expect(await updateGrants("fay", { email: "old@example.com" })).toMatchObject({ id: "fay" });
});

test("only one of several concurrent requests gets an address", async () => {
  const results = await Promise.allSettled(
    ["a", "b", "c", "d"].map((id) =>
      clients.admin.admin.putPrincipal(id, { kind: "human", email: "raced@example.com" }),
    ),
  );
  expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
});

test("a person's agent and administrator principal may share their address", async () => {
  const email = "owner@example.com";
  await updateGrants("fay", { email });
  await updateGrants("bot", { email });
  await clients.admin.admin.putPrincipal("fay-admin", {
    kind: "human",
    administrator: true,
    email,
  });
  const review = await configureAndPropose();
  await review.decide("ci", "approve", { onBehalfOf: email });
  expect(await review.listCountedPrincipals()).toEqual(["fay"]);
});

describe("two principals that came to share an address", () => {
  const email = "twice@example.com";
  /** An OpenID provider can report any address, and the sign-in succeeds. */
  async function shareAddressWithFred(id: "fay" | "pat") {
    const account = { issuer: "https://idp.example", subject: "fred", roles: [] };
    await updateGrants(id, { email });
    await updateGrants("fred", { email: "fred@example.com" });
    const signIn = (address: string) =>
      provisionPrincipal(resources.ledger, { ...account, email: address, isEmailVerified: true });
    await signIn("fred@example.com");
    await updateGrants("fred", {});
    expect(await signIn(email)).toMatchObject({ id: "fred", email });
  }

  test("fill one seat of a quorum", async () => {
    await shareAddressWithFred("fay");
    const review = await configureAndPropose({ policy: quorum });
    await review.approve("fay");
    await expectRefusal(review.approve("fred"), "forbidden", "fay");
    await expectRefusal(review.decide("ci", "approve", { onBehalfOf: email }), "forbidden");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([]);
    await review.approve("bo");
    await review.runWorkflow();
    expect(review.listEffects()).toHaveLength(1);
  });

  test("cannot approve each other's proposal", async () => {
    await shareAddressWithFred("pat");
    const review = await configureAndPropose({ proposer: "pat" });
    await expectRefusal(review.approve("fred"), "forbidden", "pat");
  });

  test("cannot approve each other's edit", async () => {
    await shareAddressWithFred("fay");
    const review = await configureAndPropose();
    await review.revise({ payload: { text: "Edited" } }, "fay");
    await expectRefusal(review.approve("fred"), "forbidden", "fay");
  });

  test("can still have their other grants changed", async () => {
    await shareAddressWithFred("fay");
    expect(await updateGrants("fay", { email, name: "Fay" })).toMatchObject({ name: "Fay" });
  });
});

test("an upgrade indexes every address across batches, duplicates included", async () => {
  const { db, engine } = await connectDatabase(await resources.databases.create());
  onTestFinished(() => db.destroy());
  await migrateSchema(db, engine, migrations.slice(0, 1));
  const grantsById = {
    ...Object.fromEntries(
      Array.from({ length: 600 }, (_, index) => [`p${index}`, { email: `P${index}@example.com` }]),
    ),
    "Zed@example.com": { email: "zed@example.com", aliases: ["p0@example.com", "chat:zed"] },
    agent: { kind: "agent", email: "p0@example.com" },
    boss: { administrator: true, email: "p0@example.com" },
  };
  const rows = Object.entries(grantsById).map(([id, grants]) => ({
    subject: `principal/${id}`,
    value: JSON.stringify(applyGrants(id, undefined, Grants.parse({ kind: "human", ...grants }))),
  }));
  await db.insertInto("heads").values(rows).execute();
  await migrateSchema(db, engine);
  const readOwners = async (name: string) =>
    (await readHead(db, "address", `${name}@example.com`))?.principals.toSorted();
  expect(await readOwners("p0")).toEqual(["Zed@example.com", "p0"]);
  expect(await readOwners("zed")).toEqual(["Zed@example.com"]);
  for (let index = 1; index < 600; index += 1)
    expect(await readOwners(`p${index}`)).toEqual([`p${index}`]);
});
